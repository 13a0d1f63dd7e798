"""When a forecast crosses a dry threshold, as a range of times."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np
import polars as pl

from rootzone.read import zone
from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.clock import SECOND

LINES = {"earliest": "low", "likely": "value", "latest": "high"}
"""Each time, and the line of the forecast whose crossing it is."""
_MINUTE = 60 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def dry_times(
    forecast: pl.DataFrame, thresholds: Mapping[tuple[str, str], float], *, timezone: str | None = None
) -> pl.DataFrame:
    """A row for each (site, target) of `thresholds` that the forecast has: when its lines first fall to the threshold.

    A time is null where that line does not cross within the horizon. The words tell the time in `timezone`, or else
    in that of the forecast's column, which is UTC for a study on a bare offset.
    """
    kind = forecast.schema["time"]
    tz, rows = zone(timezone or getattr(kind, "time_zone", None) or "UTC"), []
    table = forecast.select(pl.col("site", "target").cast(pl.String), pl.col("time").dt.epoch("us"), *LINES.values())
    for (site, target), own in table.group_by("site", "target", maintain_order=True):
        if (threshold := thresholds.get((site, target))) is None:
            continue
        own = own.fill_nan(None).drop_nulls(["time", "value"]).sort("time")
        time = own["time"].to_numpy()
        found = {name: crossing(time, own[line].to_numpy(), threshold) for name, line in LINES.items()}
        words = f"{target} {dry_words(found, time, threshold, tz)}."
        rows.append({"site": site, "target": target, "threshold": threshold, **found, "words": words})
    schema: dict[str, Any] = {"site": pl.String, "target": pl.String, "threshold": pl.Float64}
    result = pl.DataFrame(rows, schema | dict.fromkeys(LINES, pl.Int64) | {"words": pl.String})
    return result.with_columns(pl.col(*LINES).cast(pl.Datetime("us", getattr(kind, "time_zone", None))))


def crossing(time: Ints, values: Floats, threshold: float) -> int | None:
    """When a line first falls to the threshold, to the minute. One that starts below it gives its first time."""
    if not (below := np.flatnonzero(values <= threshold)).size:
        return None
    if (at := below[0]) == 0 or np.isnan(values[at - 1]):
        return int(time[at])
    share = (values[at - 1] - threshold) / (values[at - 1] - values[at])
    return int(time[at - 1] + round(share * (time[at] - time[at - 1]) / _MINUTE) * _MINUTE)


def dry_words(found: Mapping[str, int | None], time: Ints, threshold: float, tz: tzinfo) -> str:
    """What follows the variable's name."""
    if not len(time):
        return f"has no forecast, so when it falls to {threshold:g} is unknown"
    earliest, likely, latest = (found[name] for name in LINES)
    end = spoken_time(int(time[-1]), tz)
    if likely is None:
        if earliest is None:
            return f"stays above {threshold:g} until the forecast ends, {end}"
        return f"may fall to {threshold:g} from {spoken_time(earliest, tz)}, but more likely stays above it until {end}"
    if likely == time[0]:
        return f"is {'surely' if latest == likely else 'likely'} at or below {threshold:g} by {spoken_time(likely, tz)}"
    first = spoken_time(likely if earliest is None else earliest, tz)
    span = f"from {first}, or not by {end}" if latest is None else f"between {first} and {spoken_time(latest, tz)}"
    return f"falls to {threshold:g} about {spoken_time(likely, tz)} ({span})"


def spoken_time(time: int, tz: tzinfo) -> str:
    """Such as '3 May 14:30'."""
    local = (_EPOCH + timedelta(microseconds=time)).astimezone(tz)
    return f"{local.day} {local:%b %H:%M}"
