"""The naive answers that every score stands beside."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rootzone.models.contract import Model
from rootzone.samples.arrays import Floats, mean
from rootzone.samples.batch import Batch
from rootzone.samples.layout import Kind
from rootzone.samples.samples import Samples


def as_outputs(samples: Samples) -> Floats:
    """Labels shaped like predictions: class numbers become one column per class."""
    labels, classes = samples.labels(), len(samples.layout.classes)
    if not classes:
        return labels
    return np.where(np.isnan(labels), np.nan, labels == np.arange(classes)).astype(np.float32)


@dataclass
class Mean(Model):
    def fit(self, train: Samples, valid: Samples, seed: int) -> None:
        self.refit(train, seed)

    def refit(self, samples: Samples, seed: int) -> None:
        self.state = {"mean": mean(as_outputs(samples.thinned(100_000)), axis=(0, 1), empty=0)}

    def predict(self, batch: Batch) -> Floats:
        return np.tile(self.state["mean"], (len(batch), batch.layout.leads, 1))

    def describe(self) -> str:
        return "The mean of the training data."


@dataclass
class LastReading(Mean):
    kinds: ClassVar[tuple[Kind, ...]] = ("forecast", "estimate")

    def predict(self, batch: Batch) -> Floats:
        anchor = batch.anchor[:, None]
        return np.where(np.isnan(anchor), super().predict(batch), anchor)

    def describe(self) -> str:
        return "The last reading, held."


@dataclass
class Yesterday(LastReading):
    kinds: ClassVar[tuple[Kind, ...]] = ("forecast",)

    def predict(self, batch: Batch) -> Floats:
        layout = batch.layout
        day = max(1, round(layout.clock.steps_per_day))
        steps = layout.history - day + np.arange(layout.horizon) % day
        then = batch.past[:, steps.clip(min=0), : len(layout.targets)]
        return np.where(np.isnan(then) | (steps < 0)[:, None], super().predict(batch), then)

    def describe(self) -> str:
        return "The latest reading at the same time of day, or the last reading where the history has none."


@dataclass
class NeighboursMean(LastReading):
    kinds: ClassVar[tuple[Kind, ...]] = ("estimate",)

    def predict(self, batch: Batch) -> Floats:
        return super().predict(replace(batch, earlier=None))

    def describe(self) -> str:
        return "The mean of the other sites' probes."
