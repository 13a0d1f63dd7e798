"""Permutation importance: what a model's held-out score loses when one input is shuffled among the samples."""

import numpy as np
import polars as pl

from rootzone.analysis.patches import Patch, arrays_of, history_patches, snapshot_patches, with_arrays
from rootzone.models.contract import Model
from rootzone.models.naive import as_outputs
from rootzone.progress import track
from rootzone.samples.arrays import Floats, mean, spread
from rootzone.samples.layout import HISTORY
from rootzone.samples.samples import Samples

_REPEATS, _MOST_ROWS, _SINGLE_STEPS = 3, 2000, 25


def permutation_importance(model: Model, test: Samples) -> pl.DataFrame:
    """target, modality, variable, lag, steps, drop, share.

    `drop` is the fall in R² (for classes, that of their probabilities), as the mean of three shuffles and at least
    zero. `share` is its percentage within the target and modality.
    """
    test, layout = test.thinned(_MOST_ROWS), test.layout
    batch, truth, rng = model.seeing(test.batch()), as_outputs(test), np.random.default_rng(0)
    variance, whole = spread(truth, (0, 1)) ** 2, arrays_of(batch)
    past = history_patches(layout, tuple(column.name for column in layout.series), _SINGLE_STEPS)
    patches: list[Patch] = [*past, *snapshot_patches(layout)]
    orders = [rng.permutation(len(batch)) for _ in range(_REPEATS)]

    def unexplained(arrays: list[Floats]) -> Floats:
        errors = mean((model.predict(with_arrays(batch, arrays)) - truth) ** 2, (0, 1), empty=0)
        return np.asarray(errors.sum(keepdims=True) / variance.sum() if layout.classes else errors / variance)

    base, arrays, rows = unexplained(whole), [array.copy() for array in whole], []
    for patch in track(patches, "Shuffling inputs"):
        real, shown, losses = patch.of(*whole), patch.of(*arrays), []
        for order in orders:
            shown[:] = real[order]
            losses.append(unexplained(arrays) - base)
        shown[:] = real
        modality = HISTORY if patch.sensor is None else layout.sensors[patch.sensor].name
        where = modality, patch.variable, patch.lag(layout.clock.step), patch.steps
        rows += [
            (t.name, *where, max(float(drop), 0.0))
            for t, drop in zip(layout.targets, np.mean(losses, axis=0), strict=True)
        ]
    table = pl.DataFrame(rows, ["target", "modality", "variable", "lag", "steps", "drop"], orient="row")
    return table.with_columns(share=(100 * pl.col("drop") / pl.sum("drop").over("target", "modality")).fill_nan(0))
