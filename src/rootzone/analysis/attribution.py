"""Which variables, at which lags, made a prediction what it is. Works for any model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.models.contract import Differentiable, Model
from rootzone.models.predictor import values_of
from rootzone.models.tabular import bands
from rootzone.progress import track
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch, Block
from rootzone.samples.clock import spoken
from rootzone.samples.layout import Layout

_ORDERS = 4
"""Each is also used in reverse."""
_GRADIENTS = (
    "Integrated Gradients. The baseline is the forecast for a history in which every feature is at its training mean."
)
_SHAPLEY = (
    "Shapley values, sampled over a fixed set of orders. The baseline is the forecast for a calm history, "
    "in which each "
    "target stays at its last reading, there is no rain or irrigation, and other inputs are at their training means."
)
_SHAPLEY_OBSERVED = (
    "Shapley values, sampled over a fixed set of orders. The baseline is the estimate with the same earlier results, "
    "but with every feature and input at its training mean."
)
_BANDS = 20


@dataclass(frozen=True)
class Attribution:
    """In the targets' declared units. For each sample and target, the shares add up to `value` less `baseline`."""

    method: str
    lead: int
    """In steps."""
    shares: pl.DataFrame
    """sample, target, variable, lag (in words), steps (from the moment to the near end of that lag), attribution"""
    totals: pl.DataFrame
    """sample, target, value, baseline"""

    def importance(self, *by: str) -> pl.DataFrame:
        """The mean size of the attribution over the samples, by target and `by`."""
        sums = self.shares.group_by("sample", "target", *by, maintain_order=True).agg(pl.sum("attribution"))
        return sums.group_by("target", *by, maintain_order=True).agg(importance=pl.col("attribution").abs().mean())


@dataclass(frozen=True)
class _Patch:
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


def attribute(model: Model, batch: Batch, typical: Floats, lead: int) -> Attribution:
    """Explain the forecasts `lead` steps ahead. `typical` are the training means of series and snapshots."""
    layout = batch.layout
    values = values_of(model, batch)[:, lead - 1]
    if isinstance(model, Differentiable):
        found = model.integrated_gradients(batch, lead - 1)
        method, patches = _GRADIENTS, _patches(layout, found.features)
        shares = np.stack([patch.of(found.past, found.future).sum(axis=-1) for patch in patches], axis=-1)
        baseline = found.baseline
        # A forecast that was held within its quantity's range moved less than the network's output did.
        moved = model.predict(batch)[:, lead - 1] - baseline
        shares *= np.divide(values - baseline, moved, out=np.ones_like(moved), where=moved != 0)[..., None]
    else:
        method = _SHAPLEY if layout.horizon else _SHAPLEY_OBSERVED
        patches = [*_patches(layout, tuple(column.name for column in layout.series)), *_snapshot_patches(layout)]
        if not patches:
            raise RootzoneError("This task has no `inputs` or `features`, so there is nothing to attribute to.")
        shares, baseline = _shapley(model, batch, _calm(batch, typical), patches, lead - 1)

    sample, target = np.nonzero(~np.isnan(values))
    keys = pl.DataFrame({"sample": sample, "target": pl.Series([t.name for t in layout.answers]).gather(target)})
    lags = pl.DataFrame(
        [(patch.variable, patch.lag(layout.clock.step), patch.steps) for patch in patches],
        schema=["variable", "lag", "steps"],
        orient="row",
    )
    declared = shares / np.array([t.scale for t in layout.answers])[:, None]
    totals = {"value": values, "baseline": baseline}
    return Attribution(
        method,
        lead,
        keys.join(lags, how="cross", maintain_order="left_right").with_columns(
            attribution=declared[sample, target].ravel()
        ),
        keys.with_columns(**{name: layout.declared(array)[sample, target] for name, array in totals.items()}),
    )


def _patches(layout: Layout, features: tuple[str, ...]) -> list[_Patch]:
    back = bands(layout.history, singly=layout.history if layout.history <= 12 else 2)
    ahead = bands(layout.horizon, singly=1)
    return [_Patch(name, False, i, *band) for i, name in enumerate(features) for band in back] + [
        _Patch(features[series], True, i, *band) for i, series in enumerate(layout.known_ahead) for band in ahead
    ]


def _snapshot_patches(layout: Layout) -> Iterator[_Patch]:
    """A patch for each feature, and for each of a few stretches of a spectrum."""
    for i, sensor in enumerate(layout.sensors):
        edges = np.cumsum([0, *(len(column.levels) or 1 for column in sensor.columns)]).tolist()
        count = len(sensor.columns)
        for run in np.array_split(np.arange(count), count if sensor.kind == "features" else min(count, _BANDS)):
            first, last = sensor.columns[run[0]].name, sensor.columns[run[-1]].name
            name = first if sensor.kind == "features" else f"{first}{f' to {last}' * (last != first)} nm"
            yield _Patch(name, False, 0, edges[run[0]], edges[run[-1] + 1], i)


def _arrays(batch: Batch) -> list[Floats]:
    return [batch.past, batch.future, *(block.values for block in batch.snapshots.values())]


def _with(batch: Batch, arrays: list[Floats]) -> Batch:
    past, future, *values = arrays
    snapshots = {
        name: Block(block.names, own, np.where(block.present, np.arange(len(own)), -1))
        for (name, block), own in zip(batch.snapshots.items(), values, strict=True)
    }
    return replace(batch, past=past, future=future, snapshots=snapshots)


def _calm(batch: Batch, typical: Floats) -> list[Floats]:
    layout, real = batch.layout, _arrays(batch)
    level, *means, _ = np.split(typical, np.cumsum([array.shape[-1] for array in (real[0], *real[2:])]))
    if layout.horizon:
        level = np.where([column.kind.aggregate == "sum" for column in layout.series], np.float32(0), level)
    calm = [
        np.full_like(array, own)
        for array, own in zip(real, [level, level[list(layout.known_ahead)], *means], strict=True)
    ]
    if layout.horizon:
        calm[0][..., : len(layout.targets)] = batch.anchor[:, None]
    # What is missing stays missing: it had no part in the prediction.
    return [np.where(np.isnan(array), array, own) for array, own in zip(real, calm, strict=True)]


def _shapley(model: Model, batch: Batch, calm: list[Floats], patches: list[_Patch], lead: int) -> tuple[Floats, Floats]:
    """Bring in the real patches one by one and credit each with the step that it causes. The steps telescope."""
    rng, whole = np.random.default_rng(0), _arrays(batch)
    orders = [rng.permutation(len(patches)) for _ in range(_ORDERS)]
    baseline = values_of(model, _with(batch, calm))[:, lead]
    shares = np.zeros((*baseline.shape, len(patches)))
    for order in track([*orders, *(order[::-1] for order in orders)], "Attributing"):
        arrays, before = [array.copy() for array in calm], baseline
        for i in order:
            real, shown = patches[i].of(*whole), patches[i].of(*arrays)
            if not np.array_equal(real, shown, equal_nan=True):
                shown[:] = real
                after = values_of(model, _with(batch, arrays))[:, lead]
                shares[..., i] += after - before
                before = after
    return shares / (2 * _ORDERS), baseline
