"""Several cases' held-out predictions, each with several seeds, as tables of mean ± SD and of differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from rootzone.samples.layout import Layout
from rootzone.scoring.classes import FIGURES, by_class, class_scores
from rootzone.scoring.difference import gain
from rootzone.scoring.metrics import scores
from rootzone.scoring.pooling import Pooling
from rootzone.scoring.sessions import by_session

KEYS = ["site", "origin", "time", "target", "sample"]
_FIGURES = ("rmse", "mae", "r2")


@dataclass(frozen=True)
class Scored:
    summary: pl.DataFrame
    """case, seeds; each score with its `_sd` over seeds; gain, gain_low, gain_high in % of the first's error"""
    by_target: pl.DataFrame
    """case, target, and the same means and SDs"""
    by_seed: pl.DataFrame
    """case, seed, target, and every score"""
    pooling: Pooling
    values: int
    importance: pl.DataFrame | None
    """case, target, modality, variable, and the mean `share` of permutation importance with its `sd` over seeds"""


def score_cases(cases: Mapping[str, pl.DataFrame], layout: Layout) -> Scored:
    """Each table has `KEYS`, seed, measured and value. Only the values that every case gave are scored."""
    importance = _importance(cases)
    cases = {name: table.drop_nulls("site") for name, table in cases.items()}
    common = pl.concat(table.select(KEYS).unique() for table in cases.values()).group_by(KEYS).len()
    common = common.filter(pl.col("len") == len(cases)).drop("len")
    cases = {name: table.join(common, on=KEYS, maintain_order="left") for name, table in cases.items()}
    first = next(iter(cases.values()))
    pooling = Pooling.of(first, layout)
    # Seeds are averaged as errors, not as predictions: that would be an ensemble, and score better than any of them.
    reference = first.group_by(KEYS).agg(reference=pooling.error("value").abs().mean())
    rows, by_seed, figures = [], [], FIGURES if layout.classes else _FIGURES
    for name, table in cases.items():
        own, whole = _of_classes(table, layout) if layout.classes else _of_numbers(table, pooling)
        if (sessions := by_session(table, ["value"], layout, ["seed"])) is not None and not layout.classes:
            together = scores(sessions, ["value"], ["seed", "target"]).select(
                "seed", "target", pl.col(_FIGURES).name.suffix("_session")
            )
            own = own.join(together, on=["seed", "target"], maintain_order="left")
        by_seed.append(own.select(pl.lit(name).alias("case"), pl.all()))
        found = gain(table.join(reference, on=KEYS), "value", pl.col("reference"), pooling)
        shares = {"gain": found.share, "gain_low": found.low, "gain_high": found.high}
        gains = {key: 100 * pl.lit(None if table is first else share, pl.Float64) for key, share in shares.items()}
        rows.append(whole.select(pl.lit(name).alias("case"), pl.len().alias("seeds"), *_spread(figures), **gains))
    every = pl.concat(by_seed, how="diagonal")
    by_target = every.group_by("case", "target", maintain_order=True).agg(
        _spread([f for f in (*figures, *(f"{f}_session" for f in figures)) if f in every])
    )
    return Scored(pl.concat(rows), by_target, every, pooling, len(common), importance)


def _importance(cases: Mapping[str, pl.DataFrame]) -> pl.DataFrame | None:
    parts = [
        table.drop_nulls("share").with_columns(case=pl.lit(name)) for name, table in cases.items() if "share" in table
    ]
    if not parts:
        return None
    keys = ["case", "target", "modality", "variable"]
    seeds = pl.concat(parts).group_by(*keys, "seed", maintain_order=True).agg(pl.sum("share"))
    seeds = seeds.with_columns((100 * pl.col("share") / pl.sum("share").over(*keys[:3], "seed")).fill_nan(0))
    return seeds.group_by(keys, maintain_order=True).agg(pl.mean("share"), sd=pl.std("share"))


def _of_numbers(table: pl.DataFrame, pooling: Pooling) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Scores by seed and target, and by seed."""
    own = scores(table, ["value"], ["seed", "target"]).drop("model")
    error = pooling.error("value") if pooling.unit is not None else pl.lit(None, pl.Float64)
    whole = table.group_by("seed").agg(rmse=error.pow(2).mean().sqrt(), mae=error.abs().mean())
    return own, whole.join(own.group_by("seed").agg(pl.mean("r2")), on="seed")


def _of_classes(table: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each class stands as a target."""
    own = by_class(table, "value", layout.classes, ["seed"]).rename({"class": "target"})
    return own, class_scores(table, ["value"], layout.classes, ["seed"])


def _spread(figures: Sequence[str]) -> list[pl.Expr]:
    return [expr for name in figures for expr in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))]
