"""Which sensor earned its cost: the held-out answers with all inputs, against those of models with fewer."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from rootzone.samples.layout import HISTORY, NEIGHBOURS, Layout
from rootzone.scoring.difference import Gain, gain
from rootzone.scoring.pooling import Pooling

Sources = tuple[str, ...]


@dataclass(frozen=True)
class Worth:
    cases: pl.DataFrame
    """inputs, their scores, and gain, gain_low, gain_high: that of all inputs over these, in %."""
    sentences: list[str]
    pooling: Pooling


def subsets(layout: Layout) -> dict[Sources, str]:
    """Each source alone and each left out, with what to call them."""
    every = layout.sources
    alone: dict[Sources, str] = {(one,): f"{one} only" for one in every}
    return alone | {rest: alone.get(rest, f"without {one}") for one in every if (rest := _without(every, one))}


def _without(sources: Sources, one: str) -> Sources:
    return tuple(other for other in sources if other != one)


def worth(held_out: pl.DataFrame, fewer: Mapping[Sources, pl.Series], layout: Layout) -> Worth:
    """`fewer` has the answers for the rows of `held_out`, for each of `subsets`."""
    pooling, names = Pooling.of(held_out, layout), subsets(layout)
    tables = {sources: held_out.with_columns(fewer=answers) for sources, answers in fewer.items()}
    gains = {sources: gain(table, "value", "fewer", pooling) for sources, table in tables.items()}

    def score(table: pl.DataFrame, column: str) -> float:
        error: float = table.select(pooling.error(column).abs().mean()).item()
        return 1 - error if layout.classes else error

    def scores(table: pl.DataFrame, column: str) -> list[float]:
        return (
            [score(table, column)] if pooled else [score(table.filter(target=t.name), column) for t in layout.targets]
        )

    pooled = pooling.unit is not None
    titles = ["accuracy" if layout.classes else f"MAE{f' ({pooling.unit})' * bool(pooling.unit)}"]
    titles = titles if pooled else [f"MAE of {target.title}" for target in layout.targets]
    rows: list[tuple[object, ...]] = [("all", *scores(held_out, "value"), None, None, None)]
    rows += [(names[s], *scores(tables[s], "fewer"), g.share, g.low, g.high) for s, g in gains.items()]
    schema = {"inputs": pl.String} | dict.fromkeys([*titles, "gain", "gain_low", "gain_high"], pl.Float64)
    cases = pl.DataFrame(rows, schema, orient="row").with_columns(pl.col("^gain.*$") * 100)
    asked = {one: _without(layout.sources, one) for one in layout.sources}
    if HISTORY in layout.sources and len(layout.sensors) > 1:
        asked["snapshots together"] = (HISTORY,)
    sentences = [
        _sentence(one, gains[rest], layout, pooling.gain, score(held_out, "value"), score(tables[rest], "fewer"))
        for one, rest in asked.items()
    ]
    return Worth(cases, sentences, pooling)


def _sentence(source: str, found: Gain, layout: Layout, unit: str, both: float, without: float) -> str:
    cameras = {sensor.name for sensor in layout.sensors if sensor.kind != "features"}
    name = (
        "the camera" + f" ({source})" * (len(cameras) > 1)
        if source in cameras and HISTORY in layout.sources
        else f"the {source}"
    )
    named = source not in {*cameras, HISTORY, NEIGHBOURS, "features", "snapshots together"}
    question = f"Did {name}{' sensor' * named} help?"
    change = f"{abs(found.share):.0%} {'less' if found.share >= 0 else 'more'} error with it than without"
    if layout.classes:
        change = f"right in {both:.0%} with it and {without:.0%} without"
    if found.low is None or found.high is None:
        return f"{question} There is too little test data to tell: {change}."
    answer = "Yes" if found.low > 0 else "No" if found.high <= 0.02 else "Not beyond chance"
    return f"{question} {answer}: {change} (95% confidence: {100 * found.low:.0f} to {100 * found.high:.0f}{unit})."
