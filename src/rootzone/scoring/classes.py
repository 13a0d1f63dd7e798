"""Scores of held-out classes. The table has labels in `measured` and `value`, and a column `p_<label>` for each."""

from collections.abc import Sequence

import polars as pl

FIGURES = ("accuracy", "precision", "recall", "f1", "auc")
_BINS = 5


def _probability(label: str) -> pl.Expr:
    # pl.col would take a label such as '^a$' for a pattern.
    return pl.selectors.by_name(f"p_{label}").as_expr()


def by_class(held_out: pl.DataFrame, column: str, classes: Sequence[str], by: Sequence[str]) -> pl.DataFrame:
    """`by`, class, n, precision, recall, f1; and for `value`, the AUC of each class against the rest."""
    parts = []
    for label in classes:
        real, said = pl.col("measured") == label, pl.col(column) == label
        n, right, rest = real.sum().cast(pl.Int64), (real & said).sum(), (~real).sum().cast(pl.Int64)
        auc = pl.lit(None, pl.Float64)
        if column == "value":
            auc = (_probability(label).rank().filter(real).sum() - n * (n + 1) / 2) / (n * rest)
        figures = {
            "precision": (right / said.sum()).fill_nan(0),
            "recall": right / n,
            "f1": 2 * right / (n + said.sum()),
        }
        table = (
            held_out.lazy().group_by(by, maintain_order=True).agg(pl.lit(label).alias("class"), n=n, **figures, auc=auc)
        )
        parts.append(table.filter(pl.col("n") > 0).fill_nan(None))
    return pl.concat(parts).sort(by, maintain_order=True).collect()


def class_scores(
    held_out: pl.DataFrame, columns: Sequence[str], classes: Sequence[str], by: Sequence[str]
) -> pl.DataFrame:
    """Accuracy, and the other figures as plain means over the classes that occur, for each of `columns`."""
    accuracy = (pl.col("recall") * pl.col("n")).sum() / pl.sum("n")
    return pl.concat(
        by_class(held_out, column, classes, by)
        .group_by(by, maintain_order=True)
        .agg(pl.lit(column).alias("model"), pl.sum("n"), accuracy.alias("accuracy"), pl.mean(*FIGURES[1:]))
        for column in columns
    )


def confusion(held_out: pl.DataFrame, classes: Sequence[str]) -> pl.DataFrame:
    """measured, value, n, share (of the measured class): every pair, in the classes' order."""
    labels = pl.Series(classes, dtype=pl.String)
    pairs = labels.to_frame("measured").join(labels.to_frame("value"), how="cross", maintain_order="left_right")
    counts = held_out.select(pl.col("measured", "value").cast(pl.String)).group_by(pl.all()).len("n")
    table = pairs.join(counts, on=["measured", "value"], how="left", maintain_order="left").fill_null(0)
    return table.with_columns(share=(pl.col("n") / pl.sum("n").over("measured")).fill_nan(0))


def reliability(held_out: pl.DataFrame, classes: Sequence[str]) -> pl.DataFrame:
    """stated, right, n: answers in bands of the probability that they were given, and how often they were right."""
    rows = held_out.select(
        stated=pl.max_horizontal(map(_probability, classes)), right=pl.col("value") == pl.col("measured")
    )
    band = ((pl.col("stated").rank("min") - 1) * _BINS // pl.len()).alias("band")
    return rows.group_by(band).agg(pl.mean("stated", "right"), n=pl.len()).sort("band").drop("band")
