"""All sites' logs on one regular clock, in one array."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rootzone.samples.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Stretches:
    """Runs of consecutive cells, each of one site, in order of site and time.

    A long silence ends a stretch, so the grid's size follows the readings and not the span of their stamps. Blank
    rows lie between stretches, enough that no window reaches from one into another.
    """

    site: Ints
    cell: Ints
    """The first cell of each."""
    row: Ints
    """The grid row of that cell."""
    length: Ints

    def locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """The site and cell of grid rows."""
        stretch = np.searchsorted(self.row, rows, side="right") - 1
        return self.site[stretch], self.cell[stretch] + rows - self.row[stretch]

    def rows(self, site: int) -> list[slice]:
        mine = self.site == site
        return [slice(start, start + n) for start, n in zip(self.row[mine], self.length[mine], strict=True)]


@dataclass(frozen=True)
class Grid:
    sites: tuple[str, ...]
    stretches: Stretches
    values: Floats
    """[row, series] screened readings in working units."""
    stuck: Bools
    """[row, series]"""
    revised: Ints
    """The sorted rows that looked different at their own moment, such as a spike before the next reading came."""
    as_seen: Floats
    """[revised, series] those rows as they looked then."""

    def windows(self, length: int) -> Floats:
        """A view [first row, step, series] of every run of `length` rows."""
        return sliding_window_view(self.values, length, axis=0).transpose(0, 2, 1)

    def seen(self, rows: Ints) -> Floats:
        """[n, series] rows as they were known at their own moment."""
        values = self.values[rows]
        if len(self.revised):
            place = np.searchsorted(self.revised, rows).clip(max=len(self.revised) - 1)
            hit = self.revised[place] == rows
            values[hit] = self.as_seen[place[hit]]
        return values

    @classmethod
    def blank(cls, sites: tuple[str, ...]) -> "Grid":
        """That of a task with no history: one row of no columns."""
        none, values = np.zeros(0, dtype=np.int64), np.zeros((1, 0), dtype=np.float32)
        return cls(sites, Stretches(none, none, none, none), values, values > 0, none, values[:0])

    @classmethod
    def of(cls, logs: dict[str, Floats], pad: int, first_cell: int = 0) -> "Grid":
        """A grid of logs [step, series] that are already regular and clean, all starting at one cell."""
        lengths = np.array([len(log) for log in logs.values()])
        blank = np.full((pad, next(iter(logs.values())).shape[1]), np.nan)
        values = np.concatenate([blank, *(part for log in logs.values() for part in (log, blank))], dtype=np.float32)
        rows = np.cumsum(lengths + pad) - lengths
        stretches = Stretches(np.arange(len(logs)), np.full(len(logs), first_cell), rows, lengths)
        return cls(tuple(logs), stretches, values, np.zeros(values.shape, bool), np.zeros(0, int), values[:0])
