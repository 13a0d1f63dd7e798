"""Several cases' held-out predictions, each with several seeds, as tables of mean ± SD and of differences."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from rootzone.samples.layout import Layout
from rootzone.scoring.difference import gain
from rootzone.scoring.metrics import scores
from rootzone.scoring.pooling import Pooling

KEYS = ["site", "origin", "time", "target", "sample"]
_FIGURES = ("rmse", "mae", "r2")


@dataclass(frozen=True)
class Scored:
    summary: pl.DataFrame
    """case, seeds; rmse, mae and r2 with their `_sd` over seeds; gain, gain_low, gain_high in % of the first's MAE"""
    by_target: pl.DataFrame
    """case, target, and the same means and SDs"""
    by_seed: pl.DataFrame
    """case, seed, target, and every score"""
    pooling: Pooling
    values: int


def score_cases(cases: Mapping[str, pl.DataFrame], layout: Layout) -> Scored:
    """Each table has `KEYS`, seed, measured and value. Only the values that every case gave are scored."""
    common = pl.concat(table.select(KEYS).unique() for table in cases.values()).group_by(KEYS).len()
    common = common.filter(pl.col("len") == len(cases)).drop("len")
    cases = {name: table.join(common, on=KEYS, maintain_order="left") for name, table in cases.items()}
    first = next(iter(cases.values()))
    pooling = Pooling.of(first, layout)
    # Seeds are averaged as errors, not as predictions: that would be an ensemble, and score better than any of them.
    reference = first.group_by(KEYS).agg(
        reference=pl.first("measured") + (pl.col("value") - pl.col("measured")).abs().mean()
    )
    rows, by_seed = [], []
    for name, table in cases.items():
        own = scores(table, ["value"], ["seed", "target"]).drop("model")
        by_seed.append(own.select(pl.lit(name).alias("case"), pl.all()))
        error = pooling.error("value") if pooling.unit is not None else pl.lit(None, pl.Float64)
        whole = table.group_by("seed").agg(rmse=error.pow(2).mean().sqrt(), mae=error.abs().mean())
        whole = whole.join(own.group_by("seed").agg(pl.mean("r2")), on="seed")
        found = gain(table.join(reference, on=KEYS), "value", "reference", pooling)
        shares = {"gain": found.share, "gain_low": found.low, "gain_high": found.high}
        gains = {key: 100 * pl.lit(None if table is first else share, pl.Float64) for key, share in shares.items()}
        rows.append(whole.select(pl.lit(name).alias("case"), pl.len().alias("seeds"), *_spread(), **gains))
    every = pl.concat(by_seed)
    by_target = every.group_by("case", "target", maintain_order=True).agg(_spread())
    return Scored(pl.concat(rows), by_target, every, pooling, len(common))


def _spread() -> list[pl.Expr]:
    return [expr for name in _FIGURES for expr in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))]
