"""A fitted model with its intervals. Evaluation and `predict` both answer through this."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rootzone.models.contract import Model, State
from rootzone.progress import track
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch
from rootzone.samples.layout import Layout
from rootzone.samples.samples import Samples
from rootzone.scoring.estimate_intervals import EstimateIntervals
from rootzone.scoring.intervals import Intervals, Trial


def values_of(model: Model, batch: Batch) -> Floats:
    """[n, lead, target] within what each quantity can be; NaN for a forecast with no reading to start from."""
    values = batch.layout.plausible(model.predict(batch))
    if batch.layout.kind == "forecast":
        return np.where(np.isnan(batch.anchor)[:, None], np.float32(np.nan), values)
    return values


@dataclass(frozen=True)
class Predictor:
    model: Model
    intervals: Intervals | EstimateIntervals

    @classmethod
    def calibrated(cls, model: Model, held_out: Sequence[Trial], train: Samples) -> "Predictor":
        if train.layout.kind == "forecast":
            return cls(model, Intervals.calibrate(held_out))
        return cls(model, EstimateIntervals.calibrate(held_out, train.labels(), train.layout))

    @classmethod
    def restored(cls, model: Model, intervals: State, layout: Layout) -> "Predictor":
        return cls(model, (Intervals if layout.kind == "forecast" else EstimateIntervals)(intervals))

    def answer(self, batch: Batch) -> dict[str, Floats]:
        """`value`, `low` and `high`, each [n, lead, target] in the declared units."""
        layout, values = batch.layout, values_of(self.model, batch)
        low, high = (np.where(np.isnan(values), values, bound) for bound in self.intervals.bounds(batch, values))
        bounded = {"value": values, "low": layout.plausible(low), "high": layout.plausible(high)}
        return {name: layout.declared(array) for name, array in bounded.items()}

    def answers(self, samples: Samples) -> dict[str, Floats]:
        """`answer` for any number of samples."""
        parts = [self.answer(chunk.batch()) for chunk in track(list(samples.chunks()), "Predicting")]
        none = np.zeros((0, samples.layout.leads, samples.layout.outputs))
        return {name: np.concatenate([none, *(part[name] for part in parts)]) for name in ("value", "low", "high")}
