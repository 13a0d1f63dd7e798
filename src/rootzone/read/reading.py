"""The settings that say how to read a file."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
RepeatedHour = Literal["first", "second", "drop"]


@dataclass(frozen=True)
class Reading:
    """How to read a file. Each field is a study key and an option of `read`, needed where the file leaves it open."""

    format: str | None = None
    """A key of `FORMATS`; by default recognised from the content."""
    time: str | tuple[str, ...] | None = None
    """The time column, or (date, time of day), or (year, month, day, ...); by default the one obvious choice."""
    site: str | None = None
    """The column of site ids, which stay text."""
    variable: str | None = None
    """In a long table, the column that names what each row measures."""
    value: str | None = None
    """In a long table, the column of readings."""
    timezone: str | None = None
    """The zone of stamps that carry no offset: an IANA name, or a fixed offset such as "+01:00"."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    sheet: str | None = None
    header_row: int | None = None
    """The row that names the columns, counted from 1."""
    encoding: str | None = None
    """Python's name of a code page other than cp1252."""
    separator: str | None = None
    """A comma, semicolon, tab or bar, or a space for columns that are lined up."""
    repeated_hour: RepeatedHour | None = None
    """What to do with stamps in autumn's repeated hour when the order of the rows does not place them."""
