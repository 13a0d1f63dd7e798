"""The pieces of a batch that an explanation speaks of: a variable over some lags, a feature, some bands, a photo."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rootzone.models.tabular import bands
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch, Block
from rootzone.samples.clock import spoken
from rootzone.samples.layout import Layout

_BANDS = 20


@dataclass(frozen=True)
class Patch:
    """One variable over one band of lags, past or future; or some of a sensor's numbers."""

    variable: str
    ahead: bool
    column: int
    near: int
    far: int
    sensor: int | None = None

    def of(self, past: Floats, future: Floats, *snapshots: Floats) -> Floats:
        """A view of this patch in arrays [..., step, column] and [..., number]."""
        if self.sensor is not None:
            return snapshots[self.sensor][..., self.near : self.far]
        return (future if self.ahead else past[..., ::-1, :])[..., self.near : self.far, self.column]

    @property
    def steps(self) -> int:
        return self.near + 1 if self.ahead else -self.near * (self.sensor is None)

    def lag(self, step: int) -> str:
        near, far = ((k + self.ahead) * step for k in (self.near, self.far - 1))
        if not far or self.sensor is not None:
            return "now"
        return f"{spoken(near)}{f' to {spoken(far)}' * (far > near)} {'ahead' if self.ahead else 'ago'}"


def history_patches(layout: Layout, features: tuple[str, ...], singly: int = 12) -> list[Patch]:
    back = bands(layout.history, singly=layout.history if layout.history <= singly else 2)
    ahead = bands(layout.horizon, singly=1)
    return [Patch(name, False, i, *band) for i, name in enumerate(features) for band in back] + [
        Patch(features[series], True, i, *band) for i, series in enumerate(layout.known_ahead) for band in ahead
    ]


def snapshot_patches(layout: Layout) -> Iterator[Patch]:
    """A patch for each feature, for each of a few stretches of a spectrum, and for a photo."""
    for i, sensor in enumerate(layout.sensors):
        if sensor.kind == "photo":
            yield Patch(sensor.name, False, 0, 0, sensor.width, i)
            continue
        edges = np.cumsum([0, *(len(column.levels) or 1 for column in sensor.columns)]).tolist()
        count = len(sensor.columns)
        for run in np.array_split(np.arange(count), count if sensor.kind == "features" else min(count, _BANDS)):
            first, last = sensor.columns[run[0]].name, sensor.columns[run[-1]].name
            name = first if sensor.kind == "features" else f"{first}{f' to {last}' * (last != first)} nm"
            yield Patch(name, False, 0, edges[run[0]], edges[run[-1] + 1], i)


def arrays_of(batch: Batch) -> list[Floats]:
    return [batch.past, batch.future, *(block.values for block in batch.snapshots.values())]


def with_arrays(batch: Batch, arrays: list[Floats]) -> Batch:
    past, future, *values = arrays
    snapshots = {
        name: Block(block.names, own, np.where(np.isnan(own).all(axis=1), -1, np.arange(len(own))))
        for (name, block), own in zip(batch.snapshots.items(), values, strict=True)
    }
    return replace(batch, past=past, future=future, snapshots=snapshots)
