"""Noise on the inputs, to see how much a model's accuracy rests on good weather sensors."""

from dataclasses import replace

import numpy as np

from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch


def with_noise(batch: Batch, deviation: Floats, rng: np.random.Generator) -> Batch:
    """Gaussian noise of `deviation` [series] on every input, past and known ahead. The targets' own past is spared.

    Noisy readings stay within their quantity's range, as screening would keep them.
    """
    layout = batch.layout
    deviation = np.where([column in layout.targets for column in layout.series], 0, deviation)
    low, high = np.array([(column.kind.low, column.kind.high) for column in layout.series]).T

    def noisy(values: Floats, columns: list[int]) -> Floats:
        moved = values + rng.standard_normal(values.shape) * deviation[columns]
        return np.asarray(moved.clip(low[columns], high[columns]), dtype=np.float32)

    everything = list(range(len(layout.series)))
    return replace(batch, past=noisy(batch.past, everything), future=noisy(batch.future, list(layout.known_ahead)))
