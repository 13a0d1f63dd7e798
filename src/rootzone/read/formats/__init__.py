"""Logger formats: each a short description on top of the one table reader."""

from collections.abc import Callable
from dataclasses import dataclass

from rootzone.errors import RootzoneError, suggest
from rootzone.read.cells import Cells
from rootzone.read.formats import (
    campbell,
    davis,
    hobo,
    homeassistant,
    influx,
    ismn,
    phenocam,
    priva,
    thingspeak,
    tomst,
    uscrn,
    zentra,
)
from rootzone.read.header import Header, plain_header
from rootzone.read.reading import Reading


@dataclass(frozen=True)
class Format:
    """How one family of files differs from a plain table."""

    looks: str
    """Completes "This is not ..." with what such a file is known by."""
    recognise: Callable[[Cells], bool]
    header: Callable[[Cells, Reading], Header]
    """Of cells that were recognised: the columns, the first row of data and what else the file or format states."""
    picks_sheets: bool = False
    """Whether `header` knows which sheets of a workbook to read."""


# Recognition goes in this order, so the plain table comes last.
FORMATS: dict[str, Format] = {
    "uscrn": Format(uscrn.LOOKS, uscrn.recognise, uscrn.header),
    "toa5": Format(campbell.LOOKS, campbell.recognise, campbell.header),
    "zentra": Format(zentra.LOOKS, zentra.recognise, zentra.header, picks_sheets=True),
    "hobo": Format(hobo.LOOKS, hobo.recognise, hobo.header, picks_sheets=True),
    "tomst": Format(tomst.LOOKS, tomst.recognise, tomst.header),
    "priva": Format(priva.LOOKS, priva.recognise, priva.header),
    "davis": Format(davis.LOOKS, davis.recognise, davis.header),
    "thingspeak": Format(thingspeak.LOOKS, thingspeak.recognise, thingspeak.header),
    "influxdb": Format(influx.LOOKS, influx.recognise, influx.header),
    "homeassistant": Format(homeassistant.LOOKS, homeassistant.recognise, homeassistant.header),
    "ismn": Format(ismn.LOOKS, ismn.recognise, ismn.header),
    "phenocam": Format(phenocam.LOOKS, phenocam.recognise, phenocam.header),
    "table": Format("a table", lambda cells: True, plain_header),
}


def choose_format(cells: Cells, name: str | None) -> str:
    """The key of the named format, or of the first that recognises the cells."""
    if name is None:
        return next(key for key, known in FORMATS.items() if known.recognise(cells))
    if (key := name.casefold()) not in FORMATS:
        raise RootzoneError(f"{cells.name}: `format` cannot be '{name}'. {suggest(name, FORMATS)}")
    if not FORMATS[key].recognise(cells):
        raise RootzoneError(f"{cells.name} is not {FORMATS[key].looks}. Remove or correct `format`.")
    return key
