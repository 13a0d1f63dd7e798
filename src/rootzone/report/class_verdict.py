"""The plain words that open a classifier's report."""

import polars as pl

from rootzone.models.registry import MODELS
from rootzone.report.verdict import Verdict, better
from rootzone.samples.layout import Layout
from rootzone.scoring.classes import by_class, reliability
from rootzone.scoring.difference import gain
from rootzone.scoring.pooling import Pooling


def _accuracy(held_out: pl.DataFrame, column: str) -> float:
    return float((held_out[column] == held_out["measured"]).sum() / len(held_out))


def _compared(held_out: pl.DataFrame, layout: Layout, where: str) -> tuple[str, bool]:
    found = gain(held_out, "value", "mean", Pooling.of(held_out, layout))
    ours, naive = _accuracy(held_out, "value"), _accuracy(held_out, "mean")
    words = f"in {ours:.0%} of cases {where}, against {naive:.0%} for always naming the commonest class"
    if found.share <= 0:
        return f"{words}: no better than that", False
    return words + ", though so few sites or days could give that gain by chance" * (
        found.low is not None and not better(found)
    ), better(found)


def judge_classes(
    held_out: pl.DataFrame, layout: Layout, where: str, leak_free: tuple[pl.DataFrame, str] | None = None
) -> Verdict:
    words, good = _compared(held_out, layout, where)
    headline, pooling = f"Right {words}.", Pooling.of(held_out, layout)
    if leak_free:
        words, good = _compared(leak_free[0], layout, leak_free[1])
        headline += f" Without that leak: right {words}."
    # The gain over an answer that is always wrong is the accuracy.
    sure = gain(held_out, "value", pl.lit(1.0), pooling)
    if sure.low is None or sure.high is None:
        spread = held_out.group_by("site").agg(right=(pl.col("value") == pl.col("measured")).mean())["right"].to_list()
        by_site = f" By site the accuracy ran from {min(spread):.0%} to {max(spread):.0%}." * (len(spread) > 1)
        details = [f"There are too few sites or days for a confidence interval.{by_site}"]
    else:
        # Resampling cannot show an error that none of a few blocks had.
        low = min(sure.low, 0.025 ** (1 / sure.blocks)) if sure.low == 1 else sure.low
        details = [f"With 95% confidence the accuracy lies between {low:.0%} and {sure.high:.0%}."]
    each = by_class(held_out, "value", layout.classes, ["target"])
    worst, found = each.sort("recall").row(0, named=True), reliability(held_out, layout.classes)
    details.append(
        f"The mean F1 over the classes is {each['f1'].sum() / len(each):.2f}. The hardest is '{worst['class']}': "
        f"{worst['recall']:.0%} of its {worst['n']:,} rows were found."
    )
    stated = (found["stated"] * found["n"]).sum() / len(held_out)
    caution = ", so the probabilities are too sure for this data" * (stated > _accuracy(held_out, "value") + 0.08)
    details.append(f"On average it gave its answers a probability of {stated:.0%}{caution}.")
    details += [
        f"Beside it, {name}: right in {_accuracy(held_out, name):.0%}."
        for name in held_out.columns
        if name in MODELS and name != "mean"
    ]
    return Verdict(headline, details, good)
