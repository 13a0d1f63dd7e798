"""How sure we can be that one set of predictions is better than another."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rootzone.samples.arrays import Floats
from rootzone.scoring.pooling import FEWEST_BLOCKS, Pooling

_RESAMPLES = 2000


@dataclass(frozen=True)
class Gain:
    """The share by which the mean absolute error is lower, or the share of rows by which more classes are right.

    It has a 95% confidence interval if there is enough data.
    """

    share: float
    low: float | None
    high: float | None
    blocks: int


def gain(held_out: pl.DataFrame, column: str, reference: str | pl.Expr, pooling: Pooling) -> Gain:
    """The gain of `column` over the column `reference`, or over errors.

    Of targets that share no unit, each is measured against the two models' mean error for it.
    """
    errors = held_out.select(
        "target",
        block=pooling.block,
        ours=pooling.error(column).abs(),
        theirs=(pooling.error(reference) if isinstance(reference, str) else reference).abs(),
    )
    if pooling.unit is None:
        scale = (pl.col("ours") + pl.col("theirs")).mean().over("target")
        errors = errors.with_columns((pl.col("ours", "theirs") / scale).fill_nan(0))
    sums = errors.group_by("block").agg(pl.sum("ours", "theirs"), pl.len()).sort("block").drop("block").to_numpy()
    compare = _points if pooling.classes else _share
    share = float(compare(sums.sum(axis=0)))
    if len(sums) < FEWEST_BLOCKS:
        return Gain(share, None, None, len(sums))
    draws = np.random.default_rng(0).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), _RESAMPLES)
    low, high = np.quantile(compare(draws @ sums), [0.025, 0.975])
    return Gain(share, float(low), float(high), len(sums))


def _points(sums: Floats) -> Floats:
    return np.asarray((sums[..., 1] - sums[..., 0]) / sums[..., 2])


def _share(sums: Floats) -> Floats:
    ours, theirs = sums[..., 0], sums[..., 1]
    # Against a reference with no error at all, any error counts as twice as bad.
    return np.asarray((theirs - ours) / np.where(theirs > 0, theirs, np.where(ours > 0, ours, 1)))
