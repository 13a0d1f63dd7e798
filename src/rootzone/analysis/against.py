"""A measurement that was no input, such as plant height, set against held-out predictions."""

import numpy as np
import polars as pl

from rootzone.analysis.correlation import pearson
from rootzone.samples.layout import Layout


def against(table: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """measurement, with, r, p, n. `table` is held-out rows with the columns `measurement` and `reading`.

    Rows of one site hang together, so where there are four sites or more, r is between the sites' means.
    """
    from scipy.special import stdtr

    rows = []
    for (name, target), own in table.drop_nulls("reading").group_by("measurement", "target", maintain_order=True):
        said = {f"the estimate of {target}": own["value"]}
        if layout.classes:
            said = {f"the predicted level ({' < '.join(layout.classes)})": own["value"].to_physical()}
            said |= {f"the probability of {label}": own[f"p_{label}"] for label in layout.classes}
        for words, values in said.items():
            pairs = own.select("site", "reading", said=values.cast(pl.Float64))
            pairs = pairs.group_by("site").mean() if pairs["site"].n_unique() >= 4 else pairs
            r, free = float(pearson(pairs.drop("site").to_numpy())[0, 1]), len(pairs) - 2
            p = 2 * stdtr(free, -abs(r) * np.sqrt(free / max(1 - r**2, 1e-12))) if free > 0 else np.nan
            rows.append((name, words, r, float(p), len(pairs)))
    return pl.DataFrame(rows, ["measurement", "with", "r", "p", "n"], orient="row").fill_nan(None)
