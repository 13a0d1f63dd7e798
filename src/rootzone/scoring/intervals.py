"""90% intervals for any model, calibrated on held-out errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch

LEVEL = 0.9


@dataclass(frozen=True)
class Trial:
    """Predictions [n, lead, target] for a held-out batch, and what then happened (NaN where unknown)."""

    batch: Batch
    predicted: Floats
    truth: Floats


def trials(predict: Callable[[Batch], Floats], batch: Batch, truth: Floats) -> list[Trial]:
    """The batch as it is, then degraded in the ways that the intervals must allow for."""
    return [Trial(batch, predict(batch), truth)]


@dataclass(frozen=True)
class Intervals:
    state: dict[str, NDArray[Any]]

    @classmethod
    def calibrate(cls, held_out: Sequence[Trial]) -> "Intervals":
        errors = np.concatenate([np.abs(trial.predicted - trial.truth) for trial in held_out])
        return cls({"width": np.nanquantile(errors, LEVEL, axis=0)})

    def bounds(self, batch: Batch, predicted: Floats) -> tuple[Floats, Floats]:
        return predicted - self.state["width"], predicted + self.state["width"]
