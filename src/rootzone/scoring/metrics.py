"""Scores of held-out predictions. The table has a column `measured`, and a column for each set of predictions."""

from collections.abc import Sequence

import polars as pl

_measured = pl.col("measured")


def _metrics(column: str) -> dict[str, pl.Expr]:
    error = pl.col(column) - _measured
    variation = _measured.var(ddof=0)
    return {
        "n": pl.len().cast(pl.Int64),
        "mse": error.pow(2).mean(),
        "rmse": error.pow(2).mean().sqrt(),
        "mae": error.abs().mean(),
        "mape": (error / _measured).filter(_measured != 0).abs().mean() * 100,
        "r2": pl.when(_measured.max() > _measured.min()).then(1 - error.pow(2).mean() / variation),
    }


def scores(held_out: pl.DataFrame, columns: Sequence[str], by: Sequence[str]) -> pl.DataFrame:
    """MSE, RMSE, MAE, MAPE (%, leaving out zeros) and R² (null if the truth is constant), for each of `columns`."""
    groups = held_out.lazy().group_by(by)
    parts = [groups.agg(model=pl.lit(column), **_metrics(column)).sort(by) for column in columns]
    return pl.concat(parts).collect()


def coverage(held_out: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """The share of measurements inside the interval from `low` to `high`, and its mean width."""
    figures = {"coverage": _measured.is_between("low", "high").mean(), "width": (pl.col("high") - pl.col("low")).mean()}
    return held_out.group_by(by).agg(**figures).sort(by) if by else held_out.select(**figures)
