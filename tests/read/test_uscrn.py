from datetime import UTC, datetime

import pytest

from rootzone.errors import RootzoneError
from rootzone.read import Reading, read_log

ROWS = (
    "01234 20240630 2300 20240630 1600  2.622  -99.00   34.00    31.0    30.5    32.0    29.0     1.2    650 0"
    "    700 0    600 0 C    40.0 0    41.0 0    39.0 0    15 0   0.101   0.102   0.103   0.104   0.105"
    "    35.0    33.0    30.0    27.0    24.0\n"
    "01234 20240701 0000 20240630 1700  2.622  -99.00   34.00 -9999.0 -9999.0 -9999.0 -9999.0 -9999.0   1900 3"
    " -99999 0    400 0 C    38.0 0    39.0 0    37.0 0 -9999 0 -99.000   0.102   0.103   0.104   0.105"
    " -9999.0    33.0    30.0    27.0    24.0\n"
)
WITH_COMMAS = "".join(",".join(row.split()) + "\n" for row in ROWS.splitlines())
FROM_A_SPREADSHEET = WITH_COMMAS.replace("01234", "1234").replace(",0000,", ",0,").replace(",", ";").replace(".", ",")


@pytest.mark.parametrize("text", [ROWS, WITH_COMMAS, FROM_A_SPREADSHEET])
def test_hourly_rows(write, text):
    expected = {
        "soil_moisture_5": [0.101, None],
        "SOIL_TEMP_100": [24, 24],
        "P_CALC": [1.2, None],
        "SOLARAD": [650, None],
        "SOLARAD_MAX": [700, None],
        "LONGITUDE": [-99, -99],
    }
    log = read_log(write(text), Reading(timezone="America/Denver"), expected)
    assert log.time.to_list() == [datetime(2024, 6, 30, 23, tzinfo=UTC), datetime(2024, 7, 1, tzinfo=UTC)]
    assert log.values.to_dict(as_series=False) == expected
    assert log.counts == {"readings flagged as wrong": 1}
    assert (log.units["soil_moisture_5"], log.units["P_CALC"]) == ("m^3/m^3", "mm")
    assert log.depths == {"soil_moisture_5": "5 cm", "SOIL_TEMP_100": "100 cm"}


def test_the_station_number_can_be_the_site(write):
    assert read_log(write(ROWS), Reading(site="WBANNO")).site.to_list() == ["01234", "01234"]


def test_a_wrong_format(write):
    path = write("time,wc\n2025-03-01,1\n")
    with pytest.raises(RootzoneError, match="not an hourly USCRN file"):
        read_log(path, Reading(format="uscrn"))
    with pytest.raises(RootzoneError, match="Did you mean 'uscrn'"):
        read_log(path, Reading(format="ucsrn"))
