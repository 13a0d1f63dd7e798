"""The hourly files of NOAA's US Climate Reference Network (product hourly02): 38 columns and no header."""

import re

from rootzone.errors import RootzoneError
from rootzone.read.cells import Cells
from rootzone.read.header import Header
from rootzone.read.reading import Reading

_AIR = ["T_CALC", "T_HR_AVG", "T_MAX", "T_MIN"]
_SOLAR = ["SOLARAD", "SOLARAD_MAX", "SOLARAD_MIN"]
_SURFACE = ["SUR_TEMP", "SUR_TEMP_MAX", "SUR_TEMP_MIN"]
_MOISTURE = {f"SOIL_MOISTURE_{depth}": f"{depth} cm" for depth in (5, 10, 20, 50, 100)}
_SOIL_TEMPERATURE = {f"SOIL_TEMP_{depth}": f"{depth} cm" for depth in (5, 10, 20, 50, 100)}

FLAGS = {name: f"{name}_FLAG" for name in [*_SOLAR, *_SURFACE, "RH_HR_AVG"]}
NAMES = [
    *("WBANNO", "UTC_DATE", "UTC_TIME", "LST_DATE", "LST_TIME", "CRX_VN", "LONGITUDE", "LATITUDE"),
    *_AIR,
    "P_CALC",
    *(column for name in _SOLAR for column in (name, FLAGS[name])),
    "SUR_TEMP_TYPE",
    *(column for name in [*_SURFACE, "RH_HR_AVG"] for column in (name, FLAGS[name])),
    *_MOISTURE,
    *_SOIL_TEMPERATURE,
]
UNITS = {
    **dict.fromkeys([*_AIR, *_SURFACE, *_SOIL_TEMPERATURE], "degC"),
    **dict.fromkeys(_SOLAR, "W/m^2"),
    **dict.fromkeys(_MOISTURE, "m^3/m^3"),
    "P_CALC": "mm",
    "RH_HR_AVG": "%",
}
# NOAA writes the lowest whole number that fits the field. A longitude of -99 is real, so only readings are listed.
MISSING: dict[str, tuple[float, ...]] = dict.fromkeys(UNITS, (-99.0, -999.0, -9999.0, -99999.0))

# A spreadsheet drops the leading zeros of the station number and the times.
_START = re.compile(r"\d{3,5} (?:(?:19|20)\d{6} \d{1,4} ){2}")


def recognise(cells: Cells) -> bool:
    """Whether the cells are laid out as an hourly USCRN file."""
    return cells.names is None and _first_row(cells) is not None


def header(cells: Cells, reading: Reading) -> Header:
    """NOAA's names, units and depths. Stamps are UTC and mark the end of the hour."""
    if (start := _first_row(cells)) is None:
        raise RootzoneError(
            f"{cells.name} is not an hourly USCRN file, whose rows have {len(NAMES)} cells and start with the "
            "station number, date and time. Remove or correct `format`."
        )
    return Header(NAMES, start, UNITS, _MOISTURE | _SOIL_TEMPERATURE, "UTC")


def _first_row(cells: Cells) -> int | None:
    for number, row in enumerate(cells.head[:20]):
        if len(row) >= len(NAMES) and not any(row[len(NAMES) :]) and _START.match(" ".join(row)):
            return number
    return None
