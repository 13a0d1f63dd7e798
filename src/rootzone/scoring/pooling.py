"""Which held-out errors may be added up, and which hang together."""

from dataclasses import dataclass

import polars as pl

from rootzone.quantities import pretty
from rootzone.samples.clock import DAY, spoken
from rootzone.samples.layout import Layout

FEWEST_BLOCKS = 4


@dataclass(frozen=True)
class Pooling:
    unit: str | None
    """That of pooled errors; None if the targets share none."""
    factor: pl.Expr
    """From a row's declared unit to that one."""
    block: pl.Expr
    """Errors within a block are not independent, so whole blocks are resampled."""
    blocks: str
    """What they are, in words."""
    classes: bool = False

    @classmethod
    def of(cls, held_out: pl.DataFrame, layout: Layout) -> "Pooling":
        unit, factor, targets = None, pl.lit(1.0), layout.targets
        if len({(target.quantity or target.name, target.unit) for target in targets}) == 1:
            unit = pretty(targets[0].unit).replace("%", "percentage points")
        elif layout.charges.all():
            unit, factor = "meq/L", pl.col("target").cast(pl.String).replace_strict(layout.milliequivalents)
        return cls(unit, factor, *_blocks(held_out, layout), bool(layout.classes))

    @property
    def gain(self) -> str:
        """What a gain of one is, after its number."""
        return " points more accuracy" if self.classes else "% less error"

    @property
    def gain_title(self) -> str:
        return "gain in accuracy (points)" if self.classes else "less error (%)"

    def error(self, column: str) -> pl.Expr:
        """A wrong class counts as 1."""
        if self.classes:
            return pl.col(column).ne_missing(pl.col("measured")).cast(pl.Float64)
        return (pl.col(column) - pl.col("measured")) * self.factor


def _blocks(held_out: pl.DataFrame, layout: Layout) -> tuple[pl.Expr, str]:
    moment = pl.col("origin").dt.epoch("us")
    if layout.kind == "forecast":
        length = max(2 * DAY, 2 * layout.horizon * layout.clock.step)
        return moment // length, f"blocks of {spoken(length)}, all sites together"
    ways = {"whole days, all sites together": moment // DAY, "whole sites": pl.col("site").cast(pl.String)}
    for words, block in [*ways.items()][:: -1 if layout.classes else 1]:  # a plant tends to keep its class
        if held_out.select(block.n_unique()).item() >= FEWEST_BLOCKS:
            return block, words
    # Too few of either: no confidence is claimed, unless the rows have no time or site in common to begin with.
    if layout.timed or held_out["site"].n_unique() > 1:
        return moment // DAY, "whole days"
    return pl.col("sample"), "single rows"
