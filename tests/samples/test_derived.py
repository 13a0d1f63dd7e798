import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support import AIR, dataset, gridded, log

from rootzone.errors import RootzoneError
from rootzone.study.derived import DERIVATIONS

HOURS = np.arange(73)
VARIABLES = {
    "sun": {"quantity": "solar_radiation", "unit": "W/m^2"},
    "light": {"quantity": "par", "unit": "umol/m^2/s"},
    "air": AIR | {"unit": "degF"},
    "rh": {"quantity": "relative_humidity", "unit": "%"},
    "bulk": {"quantity": "bulk_ec", "unit": "µS/cm"},
    "ka": {"quantity": "permittivity"},
    "soil": {"quantity": "substrate_temperature", "unit": "degC"},
    "given": {"quantity": "irrigation", "unit": "L/m2"},
    "lost": {"quantity": "drain", "unit": "mm"},
}


def frame():
    hour, wobble = HOURS % 24, HOURS % 2 * 1e-4
    day = (hour >= 8) & (hour < 18)
    return log(
        wc=60 - (hour - 12) % 24 * 0.5,
        sun=500 * day,
        light=1000 * day,
        air=77 + wobble,
        rh=60 + wobble,
        bulk=900 + wobble,
        ka=30 + wobble,
        soil=22 + wobble,
        given=2 * np.isin(hour, [10, 12]),
        lost=1 * (hour == 13),
    )


def derived(kind, data=None, **keys):
    variables = VARIABLES | {"x": {"derive": kind, **keys}}
    return gridded(dataset(frame() if data is None else data, variables, inputs=["x"], history="1d"))["x"]


@pytest.mark.parametrize(
    ("kind", "hour", "expected"),
    [
        ("vpd", 30, 1.267),
        ("pore_ec", 30, 2.765),
        ("par", 34, 1030),
        ("radiation_sum", 33, 360),
        ("radiation_sum", 48, 1800),
        ("radiation_sum", 49, 0),
        ("light_integral", 48, 36),
        ("dry_back", 55, 9.5),
        ("dry_back", 56, 0),
        ("relative_dry_back", 48, 10),
        ("drain_share", 48, 25),
        ("irrigation_events", 34, 1),
        ("irrigation_state", 35, 0),
    ],
)
def test_hand_worked_values(kind, hour, expected):
    assert derived(kind)[hour] == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("kind", DERIVATIONS)
def test_later_rows_change_nothing(kind):
    assert_allclose(derived(kind, frame().head(59)), derived(kind)[:59])


def test_a_sum_that_missed_its_morning_is_missing_and_not_small():
    gappy = frame().with_columns(sun=pl.when(~pl.int_range(pl.len()).is_between(31, 36)).then("sun"))
    found = derived("radiation_sum", gappy)
    assert np.isnan(found[48])
    assert found[72] == pytest.approx(1800)


def test_events_are_detected_from_water_content_on_request():
    assert np.flatnonzero(derived("irrigation_events", using="wc") == 1).tolist() == [12, 36, 60]


@pytest.mark.parametrize(
    ("using", "message"),
    [(["air"], "relative_humidity, and there is none"), (["air", "rh", "sun"], "no use for 'sun'")],
)
def test_wrong_ingredients_are_named(using, message):
    with pytest.raises(RootzoneError, match=message):
        derived("vpd", using=using)
