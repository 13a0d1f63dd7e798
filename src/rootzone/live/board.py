"""The state of every site after the last round, for pages and messages to read without waiting."""

from dataclasses import dataclass, field

import polars as pl

from rootzone.live.messages import Alert, State


@dataclass(frozen=True)
class Outlook:
    """What is worked out once an hour. Each table has a column `site`."""

    daily: pl.DataFrame = field(default_factory=pl.DataFrame)
    supply: pl.DataFrame = field(default_factory=pl.DataFrame)
    feed: pl.DataFrame = field(default_factory=pl.DataFrame)
    flags: pl.DataFrame = field(default_factory=pl.DataFrame)


@dataclass(frozen=True)
class Board:
    time: int = 0
    sites: tuple[str, ...] = ()
    states: tuple[State, ...] = ()
    """Each run's latest answer; of a forecast, its farthest."""
    alerts: tuple[Alert, ...] = ()
    dry: pl.DataFrame = field(default_factory=pl.DataFrame)
    outlook: Outlook = field(default_factory=Outlook)


def of_site(table: pl.DataFrame, site: str) -> pl.DataFrame:
    return table.filter(pl.col("site").cast(pl.String) == site) if "site" in table else table
