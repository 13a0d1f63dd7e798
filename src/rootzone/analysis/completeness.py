"""Where a site has data, and where not."""

from typing import Any

import numpy as np
import polars as pl

from rootzone.samples.clock import DAY, HOUR, Clock, datetimes
from rootzone.samples.timeline import Timeline

SHORTEST_GAP = 2 * HOUR
SCHEMA: dict[str, Any] = {
    "site": pl.String,
    "variable": pl.String,
    "coverage": pl.Float64,
    "first": pl.Datetime("us", "UTC"),
    "last": pl.Datetime("us", "UTC"),
    "gaps": pl.Int64,
    "longest_gap": pl.Float64,
}


def coverage_by_day(line: Timeline, clock: Clock) -> pl.DataFrame:
    """site, variable, day (since 1970), steps with a usable value"""
    day, starts = np.unique((clock.local(clock.time(line.cells)) - 1) // DAY, return_index=True)
    present = np.add.reduceat(~np.isnan(line.values), starts, axis=0, dtype=np.int32)
    names = pl.Series([column.name for column in line.columns]).gather(np.tile(np.arange(len(line.columns)), len(day)))
    return pl.DataFrame(
        {"site": line.site, "variable": names, "day": day.repeat(len(line.columns)), "steps": present.ravel()}
    )


def coverage(line: Timeline, clock: Clock) -> pl.DataFrame:
    """site, variable, coverage (% of the site's span), first, last, gaps, longest_gap (h)"""
    rows = []
    for column, values in zip(line.columns, line.values.T, strict=True):
        cells = line.cells[~np.isnan(values)]
        lengths = (np.diff(cells) - 1) * clock.step
        first, last = clock.time(cells[[0, -1]]).tolist() if len(cells) else (None, None)
        share = 100 * len(cells) / (np.ptp(line.cells) + 1) if len(cells) else 0.0
        rows.append(
            (line.site, column.name, share, first, last, (lengths > SHORTEST_GAP).sum(), lengths.max(initial=0) / HOUR)
        )
    return pl.DataFrame(rows, SCHEMA, orient="row")


def gaps(line: Timeline, clock: Clock) -> pl.DataFrame:
    """site, variable, start, end, hours: the times of over two hours between two usable values."""
    tables = []
    for column, values in zip(line.columns, line.values.T, strict=True):
        cells = line.cells[~np.isnan(values)]
        at = np.flatnonzero((np.diff(cells) - 1) * clock.step > SHORTEST_GAP)
        start, end = clock.time(cells[at]), clock.time(cells[at + 1] - 1)
        table = pl.DataFrame({"start": datetimes(start), "end": datetimes(end), "hours": (end - start) / HOUR})
        tables.append(table.select(pl.lit(line.site).alias("site"), pl.lit(column.name).alias("variable"), pl.all()))
    return pl.concat(tables)
