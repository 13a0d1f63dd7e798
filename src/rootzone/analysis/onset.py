"""How logged variables move around the start of an irrigation."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from rootzone.samples.arrays import mean
from rootzone.samples.clock import HOUR, SECOND, Clock
from rootzone.samples.timeline import Timeline

IRRIGATION = ("state", "irrigation", "irrigation_volume", "irrigation_time", "irrigation_events")
_BEFORE, _AFTER, _MOST_EVENTS = HOUR, 5 * HOUR, 5000


def around_onsets(lines: Iterable[Timeline], clock: Clock) -> pl.DataFrame:
    """target, minutes, mean, se, events. A line's first column is the irrigation, and the others are the targets.

    Minute 0 ends the last step without water. Values are changes from then, so that sites' levels do not blur them.
    """
    lags, parts = np.arange(-max(2, _BEFORE // clock.step), max(6, _AFTER // clock.step) + 1), []
    for line in lines:
        columns, water = line.columns[1:], line.values[:, 0]
        starts = np.flatnonzero((water[:-1] == 0) & (water[1:] > 0) & (np.diff(line.cells) == 1))
        starts = starts[:: 1 + len(starts) // _MOST_EVENTS]
        rows = (starts[:, None] + lags).clip(0, len(water) - 1)
        there = line.cells[rows] == line.cells[starts, None] + lags
        parts.append(np.where(there[..., None], line.values[rows, 1:] - line.values[starts, None, 1:], np.nan))
    changes = np.concatenate(parts) / np.array([column.scale for column in columns])
    centre, count = mean(changes, axis=0), (~np.isnan(changes)).sum(axis=0)
    error = np.sqrt(mean((changes - centre) ** 2, axis=0) / np.maximum(count - 1, 1))
    minutes = lags * clock.step / (60 * SECOND)
    tables = [
        pl.DataFrame(
            {"target": column.name, "minutes": minutes, "mean": centre[:, k], "se": error[:, k], "events": count[:, k]}
        )
        for k, column in enumerate(columns)
    ]
    return pl.concat(tables).filter(pl.col("events") > 0)
