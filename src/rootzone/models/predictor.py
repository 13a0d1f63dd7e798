"""A fitted model with its intervals. Evaluation and `predict` both answer through this."""

from dataclasses import dataclass

import numpy as np

from rootzone.models.contract import Model
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch
from rootzone.scoring.intervals import Intervals


def values_of(model: Model, batch: Batch) -> Floats:
    """[n, lead, target] within what each quantity can be; NaN for a forecast with no reading to start from."""
    values = batch.layout.plausible(model.predict(batch))
    if batch.layout.kind == "forecast":
        return np.where(np.isnan(batch.anchor)[:, None], np.float32(np.nan), values)
    return values


@dataclass(frozen=True)
class Predictor:
    model: Model
    intervals: Intervals

    def answer(self, batch: Batch) -> dict[str, Floats]:
        """`value`, `low` and `high`, each [n, lead, target] in the declared units."""
        layout, values = batch.layout, values_of(self.model, batch)
        low, high = (np.where(np.isnan(values), values, bound) for bound in self.intervals.bounds(batch, values))
        bounded = {"value": values, "low": layout.plausible(low), "high": layout.plausible(high)}
        return {name: layout.declared(array) for name, array in bounded.items()}
