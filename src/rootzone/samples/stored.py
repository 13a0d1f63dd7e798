"""The live store as a study's log or table of observations."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rootzone.samples.headers import Wish
from rootzone.store import SHARED, Store, is_store
from rootzone.store.store import FIRST, LAST


@dataclass(frozen=True)
class Window:
    """A part of a store that is open. It stands where a file or a frame would."""

    store: Store
    start: int = FIRST
    end: int = LAST
    ahead: Collection[str] = ()
    """The variables that are read beyond the `end`."""
    sites: Collection[str] | None = None

    def logs(self, wanted: Collection[str], also: Wish | None) -> list[pl.DataFrame]:
        """The sites' own variables, and those that they share, which have no column `site`."""
        names = {name for _, name in self.store.channels() if name in wanted or (also and also(name))}
        sites = None if self.sites is None else {*self.sites, SHARED}
        parts = [self.store.log(names, sites=sites, start=self.start, end=self.end)]
        if ahead := names & {*self.ahead}:
            parts.append(self.store.log(ahead, sites=sites, start=self.end))
        log = pl.concat(parts, how="diagonal")
        own, shared = log.filter(pl.col("site") != SHARED), log.filter(site=SHARED).drop("site")
        # Where a variable comes both ways, the sites' own readings count.
        own = own.drop(column.name for column in own if not column.count())
        shared = shared.drop(column.name for column in shared[:, 1:] if not column.count() or column.name in own)
        return [frame for frame in (own, shared) if len(frame) and names & {*frame.columns}]

    def sheet(self, key: str) -> pl.DataFrame:
        """The observations under this name; or all, if there are none."""
        keys = [key] if key in (every := self.store.sheets()) else every or [key]
        rows = pl.concat((self.store.observations(one) for one in keys), how="diagonal")
        rows = rows.filter(pl.col("time").dt.epoch("us") <= self.end)
        rows = rows if self.sites is None else rows.filter(pl.col("site").is_in([*self.sites, SHARED]))
        return (
            rows.drop("site") if len(rows) and (rows["site"] == SHARED).all() else rows.filter(pl.col("site") != SHARED)
        )


def stored_logs(source: Any, wanted: Collection[str], also: Wish | None) -> list[pl.DataFrame] | None:
    """None if the source is no store."""
    if isinstance(source, Path) and is_store(source):
        with closing(Store(source, create=False)) as store:
            return Window(store).logs(wanted, also)
    return source.logs(wanted, also) if isinstance(source, Window) else None


def stored_sheet(source: Any, key: str) -> pl.DataFrame | None:
    if isinstance(source, Path) and is_store(source):
        with closing(Store(source, create=False)) as store:
            return Window(store).sheet(key)
    return source.sheet(key) if isinstance(source, Window) else None
