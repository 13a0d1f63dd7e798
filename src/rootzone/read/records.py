"""Sparse rows as labs and people write them: times that may be blank, labels, and results beyond a limit."""

from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from rootzone.read.reading import Reading
from rootzone.read.rows import timed_rows
from rootzone.read.table import Layout, Source, Table, read_table
from rootzone.read.timecolumn import time_columns

_UNDETECTED = r"(?i)^(?:n\.?\s?[dn]\.?|bdl|not detected|traces?|[<≤]\s?(?:lod|loq|dl|mdl|rl))$"
_BELOW, _ABOVE = r"^[<≤＜]=?\s*", r"^[>≥＞]=?\s*"


@dataclass(frozen=True)
class Amounts:
    numbers: pl.Series
    """A limit's own number for `<0.1` and `>50`; null for 'not detected'."""
    below: pl.Series
    above: pl.Series


@dataclass(frozen=True)
class Records:
    table: Table
    time: pl.Series | None
    """Null in a row that has none."""
    time_columns: tuple[str, ...] = ()

    def having(self, column: str, label: str) -> "Records":
        """The rows with this label, in any letter case."""
        keep = (self.table.text(column).str.to_lowercase() == label.strip().lower()).fill_null(False)
        return replace(self, table=self.table.filter(keep), time=None if self.time is None else self.time.filter(keep))

    def amounts(self, column: str) -> Amounts:
        """The numbers of a column, given exactly as in `table.columns`."""
        cells = self.table.cells[column]
        if cells.dtype != pl.String or not cells.str.contains(r"[^-0-9.,eE ]").any():
            neither = pl.repeat(False, len(cells), eager=True)
            return Amounts(self.table.numbers_of(column), neither, neither)
        cells = cells.str.strip_chars()
        undetected, below, above = (cells.str.contains(sign).fill_null(False) for sign in (_UNDETECTED, _BELOW, _ABOVE))
        bare = cells.set(undetected, None).str.replace(f"{_BELOW}|{_ABOVE}", "")
        table = replace(self.table, cells=bare.to_frame())
        return Amounts(table.numbers_of(column), below | undetected, above)


def read_records(source: Source, reading: Reading, *, timed: bool) -> Records:
    """Every row of a table. If `timed`, with its time: from `reading.time`, or from the one obvious column."""
    table = read_table(source, reading)
    if not timed:
        return Records(table, None)
    names = time_columns(table.layout)
    if not len(table):
        return Records(table, pl.Series(dtype=pl.Datetime("us", "UTC")), tuple(names))
    every = pl.int_range(len(table), dtype=pl.UInt32, eager=True) if table.kept is None else table.kept
    found = timed_rows(replace(table, kept=every), names, None, Counter())
    stamped, time = found.table, found.time
    return Records(table, every.replace_strict(stamped.kept, time, default=None, return_dtype=time.dtype), tuple(names))


def names_its_time(layout: Layout) -> bool:
    """Whether a table that may or may not be one of times has a column that plainly says so."""
    return any(map(layout.find, ("time", "date", "datetime", "timestamp", "datum", "tijd", "zeit")))
