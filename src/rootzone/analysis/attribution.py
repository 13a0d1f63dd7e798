"""Which variables, at which lags, made a forecast what it is. Works for any model."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rootzone.models.contract import Differentiable, Model
from rootzone.models.predictor import values_of
from rootzone.models.tabular import bands
from rootzone.progress import track
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch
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
    """One variable over one band of lags, past or future."""

    variable: str
    ahead: bool
    column: int
    near: int
    far: int

    def of(self, past: Floats, future: Floats) -> Floats:
        """A view of this patch in arrays [..., step, column]."""
        return (future if self.ahead else past[..., ::-1, :])[..., self.near : self.far, self.column]

    @property
    def steps(self) -> int:
        return self.near + 1 if self.ahead else -self.near

    def lag(self, step: int) -> str:
        near, far = ((k + self.ahead) * step for k in (self.near, self.far - 1))
        if not far:
            return "now"
        return f"{spoken(near)}{f' to {spoken(far)}' * (far > near)} {'ahead' if self.ahead else 'ago'}"


def attribute(model: Model, batch: Batch, typical: Floats, lead: int) -> Attribution:
    """Explain the forecasts `lead` steps ahead. `typical` is the training mean of each series."""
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
        method, patches = _SHAPLEY, _patches(layout, tuple(column.name for column in layout.series))
        shares, baseline = _shapley(model, batch, _calm(batch, typical), patches, lead - 1)

    sample, target = np.nonzero(~np.isnan(values))
    keys = pl.DataFrame({"sample": sample, "target": pl.Series([t.name for t in layout.targets]).gather(target)})
    lags = pl.DataFrame(
        [(patch.variable, patch.lag(layout.clock.step), patch.steps) for patch in patches],
        schema=["variable", "lag", "steps"],
        orient="row",
    )
    declared = shares / np.array([t.scale for t in layout.targets])[:, None]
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


def _calm(batch: Batch, typical: Floats) -> Batch:
    layout = batch.layout
    level = np.where([column.kind.aggregate == "sum" for column in layout.series], np.float32(0), typical)
    past, future = np.empty_like(batch.past), np.empty_like(batch.future)
    past[:], future[:] = level, level[list(layout.known_ahead)]
    past[..., : len(layout.targets)] = batch.anchor[:, None]
    # What is missing stays missing: it had no part in the forecast.
    past[np.isnan(batch.past)], future[np.isnan(batch.future)] = np.nan, np.nan
    return replace(batch, past=past, future=future)


def _shapley(model: Model, batch: Batch, calm: Batch, patches: list[_Patch], lead: int) -> tuple[Floats, Floats]:
    """Bring in the real patches one by one and credit each with the step that it causes. The steps telescope."""
    rng = np.random.default_rng(0)
    orders = [rng.permutation(len(patches)) for _ in range(_ORDERS)]
    baseline = values_of(model, calm)[:, lead]
    shares = np.zeros((*baseline.shape, len(patches)))
    for order in track([*orders, *(order[::-1] for order in orders)], "Attributing"):
        past, future, before = calm.past.copy(), calm.future.copy(), baseline
        for i in order:
            real, shown = patches[i].of(batch.past, batch.future), patches[i].of(past, future)
            if not np.array_equal(real, shown, equal_nan=True):
                shown[:] = real
                after = values_of(model, replace(batch, past=past, future=future))[:, lead]
                shares[..., i] += after - before
                before = after
    return shares / (2 * _ORDERS), baseline
