"""Correlation matrices of the series, by site."""

import numpy as np
import polars as pl

from rootzone.samples.arrays import Floats, mean
from rootzone.samples.samples import Samples


def pearson(values: Floats) -> Floats:
    """r between the columns of [row, column], each pair over the rows that have both; NaN where one is constant."""
    present = (~np.isnan(values)).astype(np.float64)
    centred = np.nan_to_num(values - mean(values, axis=0, empty=0)).astype(np.float64)
    count, total, squares = np.maximum(present.T @ present, 1), centred.T @ present, (centred**2).T @ present
    variation = squares - total**2 / count
    scale = np.sqrt(np.where(variation > 1e-9 * squares, variation, np.nan))
    return np.asarray(((centred.T @ centred - total * total.T / count) / (scale * scale.T)).clip(-1, 1))


def correlations(samples: Samples) -> pl.DataFrame:
    """site, first, second, r"""
    grid, names = samples.grid, [column.name for column in samples.layout.series]
    pairs = {"first": np.repeat(names, len(names)), "second": np.tile(names, len(names))}
    return pl.concat(
        pl.DataFrame(
            {"site": site, **pairs, "r": pearson(np.concatenate([grid.values[r] for r in rows])).ravel()}
        ).fill_nan(None)
        for i, site in enumerate(grid.sites)
        if (rows := grid.stretches.rows(i))
    )
