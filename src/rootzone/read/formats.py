"""Logger formats: each a short description on top of the one table reader."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rootzone.errors import RootzoneError, suggest
from rootzone.read import uscrn
from rootzone.read.cells import Cells
from rootzone.read.header import Header, plain_header
from rootzone.read.reading import DateOrder, DecimalMark, Reading


@dataclass(frozen=True)
class Format:
    """How one family of files differs from a plain table."""

    recognise: Callable[[Cells], bool]
    header: Callable[[Cells, Reading], Header] = plain_header
    """Finds the column names and the first row of data, with the units, depths and zone that the file states."""
    time: tuple[str, ...] | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    missing: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """By channel, the numbers that the format defines as missing."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """By channel, the column of its quality flag."""
    bad_flag: str = ""
    """A regular expression for the flags that mark a reading as wrong."""


# Recognition goes in this order, so the plain table comes last.
FORMATS: dict[str, Format] = {
    "uscrn": Format(
        uscrn.recognise,
        uscrn.header,
        time=("UTC_DATE", "UTC_TIME"),
        missing=uscrn.MISSING,
        flags=uscrn.FLAGS,
        bad_flag="^[1-9]",
    ),
    "table": Format(lambda cells: True),
}


def choose_format(cells: Cells, name: str | None) -> Format:
    """The named format, or the first that recognises the cells."""
    if name is None:
        return next(known for known in FORMATS.values() if known.recognise(cells))
    if name.casefold() not in FORMATS:
        raise RootzoneError(f"{cells.name}: `format` cannot be '{name}'. {suggest(name, FORMATS)}")
    return FORMATS[name.casefold()]
