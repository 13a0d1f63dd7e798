"""`Samples`: one grid plus indices, for all three kinds of task. Windows are gathered batch by batch."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rootzone.samples.arrays import Bools, Floats, Ints, bridge
from rootzone.samples.batch import Batch, Block, Earlier
from rootzone.samples.grid import Grid
from rootzone.samples.layout import HISTORY, NEIGHBOURS, Layout
from rootzone.samples.neighbours import Neighbours

_BATCH_CELLS = 4_000_000


@dataclass(frozen=True)
class Samples:
    layout: Layout
    grid: Grid
    row: Ints
    """[n] the grid row of each sample's moment. Many samples may share one."""
    site: Ints
    """[n] positions in `grid.sites`."""
    time: Ints
    """[n]"""
    observed: Floats | None = None
    """[n, target] labels of an estimate, or class numbers; NaN where missing. A forecast's labels are on the grid."""
    session: Ints | None = None
    """[n] samples of one imaging session share a number, and no split parts them."""
    snapshots: Mapping[str, Block] = field(default_factory=dict)
    earlier: Earlier | None = None
    source: Ints | None = None
    """[n] the observation that each sample is; -1 for a moment between them."""

    def __len__(self) -> int:
        return len(self.row)

    def take(self, index: Ints | Bools | slice) -> "Samples":
        if not isinstance(index, slice) and index.dtype == bool:
            index = np.flatnonzero(index)
        chosen = index if isinstance(index, slice) else index.astype(np.intp, copy=False)
        return replace(
            self,
            row=self.row[chosen],
            site=self.site[chosen],
            time=self.time[chosen],
            observed=None if self.observed is None else self.observed[chosen],
            session=None if self.session is None else self.session[chosen],
            snapshots={name: block.take(chosen) for name, block in self.snapshots.items()},
            earlier=self.earlier and self.earlier.take(chosen),
            source=None if self.source is None else self.source[chosen],
        )

    def with_history(self, steps: int) -> "Samples":
        """The same samples with a history no longer than the one that the grid was made for."""
        return replace(self, layout=replace(self.layout, history=steps))

    def only(self, sources: Collection[str]) -> "Samples":
        """The same samples with just these of the layout's sources."""
        snapshots = {name: block for name, block in self.snapshots.items() if name in sources}
        fewer = replace(self, layout=self.layout.only(sources), snapshots=snapshots)
        return fewer if HISTORY in sources else replace(fewer, grid=Grid.blank(self.grid.sites), row=0 * self.row)

    def hiding(self, sites: Ints) -> "Samples":
        """With no trace of these sites' probes in other sites' inputs."""
        block = self.snapshots.get(NEIGHBOURS)
        if not isinstance(block, Neighbours) or not len(sites):
            return self
        return replace(self, snapshots={**self.snapshots, NEIGHBOURS: block.hiding(sites)})

    def thinned(self, most: int) -> "Samples":
        """At most `most` samples, spread over sites and time. The draw is fixed, and follows no daily rhythm."""
        if len(self) <= most:
            return self
        edges = np.linspace(0, len(self), most + 1).astype(np.int64)
        return self.take(np.random.default_rng(0).integers(edges[:-1], edges[1:]))

    @property
    def site_names(self) -> pl.Series:
        return pl.Series("site", self.grid.sites, dtype=pl.Enum(self.grid.sites)).gather(self.site)

    def lead_times(self) -> Ints:
        """[n, lead] the moment that each value is for."""
        clock, horizon = self.layout.clock, self.layout.horizon
        return clock.time(clock.cell(self.time)[:, None] + np.arange(1, horizon + 1)) if horizon else self.time[:, None]

    def batch(self) -> Batch:
        """The inputs of all these samples, as a copy. Use `chunks` or `thinned` first where there may be many."""
        layout = self.layout
        past = self._windows(1 - layout.history, layout.history)
        if layout.history:
            past[:, -1] = self.grid.seen(self.row)
        future = self._windows(1, layout.horizon)[..., list(layout.known_ahead)]
        # Interpolating inside each window, never on the grid, keeps later readings out of a gap near the moment.
        bridge(past, layout.max_gap)
        bridge(future, layout.max_gap)
        return Batch(layout, self.time, past, future, self.grid.stuck[self.row], self.snapshots, self.earlier)

    def labels(self) -> Floats:
        """[n, lead, target]; NaN where missing. Labels are never interpolated."""
        if self.observed is not None:
            return self.observed[:, None]
        return self._windows(1, self.layout.horizon)[..., : len(self.layout.targets)]

    def chunks(self) -> Iterator["Samples"]:
        """Consecutive parts whose batches each take a bounded amount of memory."""
        size = self.fitting(_BATCH_CELLS)
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def fitting(self, cells: int) -> int:
        """How many samples make a batch of about this many numbers."""
        layout = self.layout
        width = (layout.history + layout.horizon) * len(layout.series) + sum(
            len(block.names) for block in self.snapshots.values()
        )
        return max(1, cells // max(width, 1))

    def _windows(self, offset: int, length: int) -> Floats:
        if not length:
            return np.empty((len(self), 0, len(self.layout.series)), dtype=np.float32)
        return self.grid.windows(length)[self.row + offset]


def forecast_origins(layout: Layout, grid: Grid) -> Samples:
    """Every moment with a target reading that is followed by another within the horizon."""
    rows: Ints = np.flatnonzero(~np.isnan(grid.values[:, : len(layout.targets)]).all(axis=1))
    followed = np.diff(rows, append=len(grid.values) + layout.horizon) <= layout.horizon
    return at_rows(layout, grid, rows[followed])


def at_rows(layout: Layout, grid: Grid, rows: Ints) -> Samples:
    site, cell = grid.stretches.locate(rows)
    return Samples(layout, grid, rows, site, layout.clock.time(cell))
