"""Which variables, at which lags, made a prediction what it is. Works for any model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rootzone.analysis.patches import Patch, arrays_of, history_patches, snapshot_patches, with_arrays
from rootzone.errors import RootzoneError
from rootzone.models.contract import Differentiable, Model
from rootzone.models.predictor import values_of
from rootzone.progress import track
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch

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


def attribute(model: Model, batch: Batch, typical: Floats, lead: int) -> Attribution:
    """Explain the forecasts `lead` steps ahead. `typical` are the training means of series and snapshots."""
    layout, batch = batch.layout, model.seeing(batch)
    values = values_of(model, batch)[:, lead - 1]
    if isinstance(model, Differentiable):
        found = model.integrated_gradients(batch, lead - 1)
        method, patches = _GRADIENTS, history_patches(layout, found.features)
        shares = np.stack([patch.of(found.past, found.future).sum(axis=-1) for patch in patches], axis=-1)
        baseline = found.baseline
        # A forecast that was held within its quantity's range moved less than the network's output did.
        moved = model.predict(batch)[:, lead - 1] - baseline
        shares *= np.divide(values - baseline, moved, out=np.ones_like(moved), where=moved != 0)[..., None]
    else:
        method = _SHAPLEY if layout.horizon else _SHAPLEY_OBSERVED
        patches = [*history_patches(layout, tuple(column.name for column in layout.series)), *snapshot_patches(layout)]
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


def _calm(batch: Batch, typical: Floats) -> list[Floats]:
    layout, real = batch.layout, arrays_of(batch)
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


def _shapley(model: Model, batch: Batch, calm: list[Floats], patches: list[Patch], lead: int) -> tuple[Floats, Floats]:
    """Bring in the real patches one by one and credit each with the step that it causes. The steps telescope."""
    rng, whole = np.random.default_rng(0), arrays_of(batch)
    orders = [rng.permutation(len(patches)) for _ in range(_ORDERS)]
    baseline = values_of(model, with_arrays(batch, calm))[:, lead]
    shares = np.zeros((*baseline.shape, len(patches)))
    for order in track([*orders, *(order[::-1] for order in orders)], "Attributing"):
        arrays, before = [array.copy() for array in calm], baseline
        for i in order:
            real, shown = patches[i].of(*whole), patches[i].of(*arrays)
            if not np.array_equal(real, shown, equal_nan=True):
                shown[:] = real
                after = values_of(model, with_arrays(batch, arrays))[:, lead]
                shares[..., i] += after - before
                before = after
    return shares / (2 * _ORDERS), baseline
