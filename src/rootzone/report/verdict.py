"""The plain words that open a report."""

from dataclasses import dataclass

import polars as pl

from rootzone.models.registry import MODELS, NAIVE, naive_for
from rootzone.samples.clock import spoken
from rootzone.samples.layout import Layout
from rootzone.scoring.difference import Gain, gain
from rootzone.scoring.intervals import LEVEL
from rootzone.scoring.metrics import coverage
from rootzone.scoring.pooling import Pooling


@dataclass(frozen=True)
class Verdict:
    headline: str
    details: list[str]
    good: bool


def judge(
    held_out: pl.DataFrame, layout: Layout, where: str, leak_free: tuple[pl.DataFrame, str] | None = None
) -> Verdict:
    naive, pooling = naive_for(layout), Pooling.of(held_out, layout)
    first = naive[0]

    def versus(column: str, reference: str = first, table: pl.DataFrame = held_out) -> Gain:
        return gain(table, column, reference, Pooling.of(table, layout))

    main = versus("value")
    headline, details = f"{_compared(main, first)}, {where}.", []
    if leak_free:
        main_there = versus("value", table=leak_free[0])
        headline += f" Without that leak: {_compared(main_there, first, first=False)}, {leak_free[1]}."
    if pooling.unit is not None:
        ours, theirs = held_out.select(pooling.error(c).abs().mean().alias(c) for c in ("value", first)).row(0)
        what = f"Forecasts up to {spoken(layout.horizon * layout.clock.step)} ahead" if layout.horizon else "Estimates"
        details.append(
            f"{what} were off by {ours:.3g} {pooling.unit} on average; {NAIVE[first]} was off by {theirs:.3g}. "
            f"{_confidence(main)}".replace("  ", " ")
        )
    else:
        details.append(f"The targets differ in unit, so each counts by its share of its own error. {_confidence(main)}")
    best = max(naive, key=lambda name: versus(name).share)
    if best != first:
        stronger = versus("value", best)
        if better(main) and not better(stronger):
            headline = f"{headline[:-1]}; but {_compared(stronger, best, first=False)}."
        else:
            details.append(f"Against the best naive answer here: {_compared(stronger, best, first=False)}.")
    if first == "ec_scaled":
        details.append(
            f"Against the last analysis as it was: {_compared(versus('value', naive[1]), naive[1], first=False)}."
        )
    if "without_future" in held_out:
        names = ", ".join(layout.series[i].name for i in layout.known_ahead)
        details.append(
            f"These scores use the measured future of {names}, which a real forecast will not have exactly. "
            f"With no future values at all: {_compared(versus('without_future'), first, first=False)}."
        )
    if "without_features" in held_out:
        names = ", ".join(column.name for sensor in layout.sensors for column in sensor.columns[:4])
        blind = _compared(versus("without_features", "last_reading"), "last_reading", first=False)
        details.append(f"With no {names} on the day: {blind}.")
    details += [
        f"Beside it, {name}: {_compared(versus(name), first, first=False)}."
        for name in held_out.columns
        if name in MODELS and name not in naive
    ]
    covered = coverage(held_out)["coverage"][0]
    caution = ", so they are too narrow for this data" * (round(covered, 2) < LEVEL - 0.051)
    details.append(f"The {LEVEL:.0%} intervals held {covered:.0%} of the measurements{caution}.")
    return Verdict(headline, details, better(main_there if leak_free else main) and better(versus("value", best)))


def better(found: Gain) -> bool:
    return found.share >= 0.005 and found.low is not None and found.low > 0


def _compared(found: Gain, reference: str, *, first: bool = True) -> str:
    name = NAIVE[reference]
    if better(found):
        words = f"{min(found.share, 0.99):.0%} less error than {name}"
    elif found.share >= 0.005 and found.low is None:
        words = f"too little test data to tell, though {min(found.share, 0.99):.0%} less error than {name}"
    elif found.share >= 0.005:
        words = f"no better than {name} beyond chance ({found.share:.0%} less error)"
    else:
        words = f"no better than {name}{f' ({-found.share:.0%} more error)' * (found.share <= -0.005)}"
    return words[0].upper() + words[1:] if first else words


def _confidence(found: Gain) -> str:
    if found.low is None or found.high is None:
        return "There is too little test data for a confidence interval."
    if found.high < 0:
        return f"With 95% confidence the model's error is {-found.high:.0%} to {-found.low:.0%} higher."
    return f"With 95% confidence the gain lies between {found.low:.0%} and {found.high:.0%}."
