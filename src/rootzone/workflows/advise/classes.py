"""Warnings from a classifier, such as of stress or overgrowth."""

from typing import Any

import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.samples.layout import Layout
from rootzone.study.advice import Advice

WARNINGS: dict[str, Any] = {"site": pl.String, "id": pl.String, "time": pl.Datetime("us", "UTC"), "target": pl.String}
WARNINGS |= {"label": pl.String, "probability": pl.Float64, "words": pl.String}


def warned_classes(layout: Layout, settings: Advice) -> tuple[str, ...]:
    """Those that `warn` names, which may list other models' classes too; or else all ordered levels but the first."""
    if settings.warn is None:
        return layout.classes[1:] if layout.ordered else ()
    return tuple(label for label in layout.classes if label in settings.warn)


def check_warned(layout: Layout, settings: Advice, label: str) -> None:
    """Silence from a classifier that can warn of nothing would be taken for good news."""
    if warned_classes(layout, settings) or settings.warn == ():
        return
    if settings.warn:
        name = settings.warn[0]
        raise RootzoneError(
            f"`advice.warn` names '{name}', which is no class of this run. {suggest(name, layout.classes)}"
        )
    raise RootzoneError(
        f"{label}: its classes have no order, so it is unclear which to warn of. Name them, such as "
        f'warn = ["{layout.classes[-1]}"], in the [advice] of a file for --settings.'
    )


def class_warnings(predicted: pl.DataFrame, layout: Layout, settings: Advice) -> pl.DataFrame:
    """Of each site's latest rows in what `predict` gives, those whose warned classes together pass `warn_above`.

    Together, because a plant that is mildly or badly stressed, at 40% each, is stressed. `label` is the likeliest.
    """
    rows, labels = [], warned_classes(layout, settings)
    answered = predicted.filter(pl.col("value").is_not_null()) if labels else predicted.clear()
    latest = answered.filter(pl.col("time").is_null() | (pl.col("time") == pl.max("time").over("site")))
    for row in latest.iter_rows(named=True):
        each = {label: row[f"p_{label}"] for label in labels}
        if (probability := sum(each.values())) > settings.warn_above:
            label = max(each, key=each.__getitem__)
            words = f"{row['target']} is {' or '.join(labels)} with a probability of {probability:.0%}"
            words += f", most likely {label}" * (len(labels) > 1) + f" ({row.get('note')})" * bool(row.get("note"))
            rows.append(row | {"label": label, "probability": probability, "words": f"{words}."})
    return pl.DataFrame(rows, WARNINGS | {"time": predicted.schema["time"]})
