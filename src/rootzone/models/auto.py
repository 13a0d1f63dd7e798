"""`auto`, the default model: a few candidates, chosen on validation data."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rootzone.models.contract import Model, nested, part
from rootzone.models.naive import LastReading, Yesterday
from rootzone.samples.arrays import Floats, mean
from rootzone.samples.batch import Batch
from rootzone.samples.layout import Kind
from rootzone.samples.samples import Samples

_CANDIDATES = (LastReading, Yesterday)


@dataclass
class Auto(Model):
    kinds: ClassVar[tuple[Kind, ...]] = ("forecast",)

    def fit(self, train: Samples, valid: Samples, seed: int) -> None:
        valid = valid.thinned(2000)
        models = [candidate() for candidate in _CANDIDATES]
        for model in models:
            model.fit(train, valid, seed)
        best = np.argmin([mean(np.abs(m.predict(valid.batch()) - valid.labels()), empty=0) for m in models])
        self.state = {"chosen": np.array([best]), **nested("model", models[best].state)}

    def refit(self, samples: Samples, seed: int) -> None:
        model = self._chosen()
        model.refit(samples, seed)
        self.state = self.state | nested("model", model.state)

    def predict(self, batch: Batch) -> Floats:
        return self._chosen().predict(batch)

    def describe(self) -> str:
        return self._chosen().describe()

    def _chosen(self) -> Model:
        model = _CANDIDATES[int(self.state["chosen"][0])]()
        model.state = part("model", self.state)
        return model
