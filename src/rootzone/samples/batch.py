"""What a model sees of some samples. It holds no labels, so a prediction cannot use them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from rootzone.samples.arrays import Bools, Floats, Ints
from rootzone.samples.layout import Layout


@dataclass(frozen=True)
class Block:
    """One sensor's snapshots. Samples point at rows, so many can share one."""

    names: tuple[str, ...]
    rows: Floats
    """[row, name]"""
    index: Ints
    """The row of each sample; -1 where the sensor has nothing for it."""

    @property
    def present(self) -> Bools:
        return self.index >= 0

    @property
    def values(self) -> Floats:
        """[sample, ..., name]; NaN where absent."""
        values = np.full((*self.index.shape, len(self.names)), np.nan, dtype=np.float32)
        values[self.present] = self.rows[self.index[self.present]]
        return values

    def take(self, index: Ints | slice) -> Self:
        return replace(self, index=self.index[index])


@dataclass(frozen=True)
class Earlier(Block):
    """Earlier observations of the same site. `index` is [sample, how many back], the latest first."""

    times: Ints
    """[row]"""


@dataclass(frozen=True)
class Batch:
    """Values are float32 in working units, and NaN where missing."""

    layout: Layout
    time: Ints
    """[n] the moment of prediction."""
    past: Floats
    """[n, history, series], oldest first; the last step is the moment itself. Short gaps are interpolated."""
    future: Floats
    """[n, horizon, known ahead]"""
    stuck: Bools
    """[n, series] the probe looks stuck at the moment. Its stuck readings are NaN, but a target keeps its last."""
    snapshots: Mapping[str, Block] = field(default_factory=dict)
    earlier: Earlier | None = None

    def __len__(self) -> int:
        return len(self.time)

    def take(self, index: Ints | slice) -> "Batch":
        return Batch(
            self.layout,
            self.time[index],
            self.past[index],
            self.future[index],
            self.stuck[index],
            {name: block.take(index) for name, block in self.snapshots.items()},
            self.earlier and self.earlier.take(index),
        )

    @cached_property
    def anchor(self) -> Floats:
        """[n, target] the last known value of each target; NaN where there is none."""
        targets = self.layout.targets
        if self.layout.kind == "forecast":
            newest_first = self.past[:, ::-1, : len(targets)]
        elif self.earlier and {t.name for t in targets} <= set(self.earlier.names):
            newest_first = self.earlier.values[..., [self.earlier.names.index(t.name) for t in targets]]
        else:
            return np.full((len(self), len(targets)), np.nan, dtype=np.float32)
        return np.take_along_axis(newest_first, np.isnan(newest_first).argmin(axis=1)[:, None], axis=1)[:, 0]

    @cached_property
    def local_time(self) -> Ints:
        """[n] wall-clock time, in microseconds since 1970."""
        return self.layout.clock.local(self.time)

    def without_future(self) -> "Batch":
        return replace(self, future=np.full_like(self.future, np.nan))
