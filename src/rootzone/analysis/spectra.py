"""What a task's spectra look like, and how each band goes with the targets."""

import numpy as np
import polars as pl

from rootzone.analysis.correlation import pearson
from rootzone.models.naive import as_outputs
from rootzone.samples.arrays import mean
from rootzone.samples.samples import Samples

_MOST_ROWS, _MOST_BANDS = 5000, 200


def band_table(samples: Samples) -> pl.DataFrame:
    """answer, nm, mean, sd, r: for each class over its own rows, or for each target over all. Bands are thinned."""
    samples = samples.thinned(_MOST_ROWS)
    block, layout = samples.snapshots["spectrum"], samples.layout
    shown = slice(None, None, 1 + len(block.names) // (_MOST_BANDS + 1))
    values, parts = block.values[:, shown].astype(np.float64), []
    for name, label in zip(
        layout.classes or [t.name for t in layout.targets], as_outputs(samples)[:, 0].T, strict=True
    ):
        own = values[label == 1] if layout.classes else values
        centre = mean(own, axis=0)
        figures = {"mean": centre, "sd": np.sqrt(mean((own - centre) ** 2, axis=0))}
        figures["r"] = pearson(np.column_stack([label, values]))[0, 1:]
        parts.append(pl.DataFrame({"answer": name, "nm": np.array(block.names[shown], dtype=float), **figures}))
    return pl.concat(parts).fill_nan(None)
