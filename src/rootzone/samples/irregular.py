"""Logs whose rows are not plain readings: events with a duration, changes of state, and counters."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.samples import screening
from rootzone.samples.arrays import Bools, Floats, Ints, usual_interval
from rootzone.samples.clock import DAY, HOUR, SECOND, Clock
from rootzone.samples.logs import Readings
from rootzone.samples.variables import column_of, rules_of
from rootzone.study.data import Variable

QUIET = 14 * DAY
"""How long no row means that nothing happened: after an event, or a change of an on/off state or a counter."""
_LONGEST_HOLD, _LONGEST_EVENT = DAY, 7 * DAY
_MOST_PIECES = 50_000_000
_WOBBLE = 0.02
_KEYS = ["key", "time"]


def on_the_clock(log: Readings, variables: Mapping[str, Variable], clock: Clock) -> Readings:
    """A log of events or changes with one row for each cell that they touch. Other logs stay as they are."""
    if log.settings.rows not in {"events", "changes"}:
        return log
    # Headers are the user's text, so the columns go by their positions.
    rows = pl.DataFrame({"key": log.key, "time": log.time, **{str(i): c for i, c in enumerate(log.values)}})
    rows = rows.unique(maintain_order=True)
    build = _events if log.settings.rows == "events" else _changes
    table = build(log, rows, [(name, variables[name]) for name in log.values.columns], clock).sort(_KEYS)
    values = pl.DataFrame({name: table[str(i)] for i, name in enumerate(log.values.columns)})
    return replace(log, key=table["key"].to_numpy(), time=table["time"].to_numpy(), values=values)


def _is_amount(name: str, variable: Variable) -> bool:
    return rules_of(column_of(name, variable), variable).aggregate == "sum"


def _pieces(rows: pl.DataFrame, length: Ints, clock: Clock, label: str) -> pl.DataFrame:
    """Each row once for each cell that it lasts into, with its `share` and its `span` of time there."""
    start = rows["time"].to_numpy() - (length == 0)
    end = start + np.maximum(length, 1)
    first = clock.cell(start + 1)
    count = clock.cell(end) - first + 1
    if count.sum() > _MOST_PIECES:
        raise RootzoneError(f"{label}: its rows cover over {_MOST_PIECES:,} steps. Use a longer `step`.")
    row = np.repeat(np.arange(len(rows)), count)
    nth = np.arange(len(row)) - (np.cumsum(count) - count)[row]
    opens, closes = clock.time(first[row] + nth - 1), clock.time(first[row] + nth)
    span = np.minimum(end[row], closes) - np.maximum(start[row], opens)
    return rows[row].with_columns(time=closes, span=span, share=span / (end - start)[row], first=nth == 0)


def _events(log: Readings, rows: pl.DataFrame, columns: list[tuple[str, Variable]], clock: Clock) -> pl.DataFrame:
    length = np.zeros(len(rows), dtype=np.int64)
    for i, (name, variable) in enumerate(columns):
        if name == log.settings.duration:
            minutes = rows[str(i)].fill_nan(0).fill_null(0).to_numpy() * column_of(name, variable).scale
            if len(odd := minutes[(minutes < 0) | (minutes * 60 * SECOND > _LONGEST_EVENT)]):
                raise RootzoneError(
                    f"{log.name}: an event lasts {odd[0]:g} minutes, and the range is 0 to 7 days. "
                    f"Correct it, or the `unit` of '{name}'."
                )
            length = np.round(minutes * 60 * SECOND).astype(np.int64)
    # One event of unknown size makes its step's total unknown.
    figures = [
        (pl.col(str(i)).fill_null(np.nan) * pl.col("share")).sum() if _is_amount(*column) else pl.mean(str(i))
        for i, column in enumerate(columns)
    ]
    return _pieces(rows, length, clock, log.name).group_by(_KEYS).agg(figures)


def _changes(log: Readings, rows: pl.DataFrame, columns: list[tuple[str, Variable]], clock: Clock) -> pl.DataFrame:
    """Null is no change, and NaN a sensor that went silent. No value stands past its site's last row."""
    rows, tables = rows.with_columns(end=pl.max("time").over("key")), []
    for i, (name, variable) in enumerate(columns):
        value, aggregate = pl.col(str(i)), rules_of(column_of(name, variable), variable).aggregate
        own = rows.select(*_KEYS, "end", value).drop_nulls()
        longest = QUIET if variable.counter or variable.quantity == "state" else _LONGEST_HOLD
        until = pl.col("time").shift(-1).over("key").fill_null(pl.col("end"))
        length = own.select((until - pl.col("time")).clip(0, longest)).to_series().to_numpy()
        sound = ~np.isnan(raw := own[str(i)].to_numpy()) & ~screening.error_codes(raw)
        if variable.counter or aggregate == "direction":
            figure = value.last()
        else:
            figure = {"sum": value.filter("first").sum(), "max": value.max()}.get(
                aggregate, (value * pl.col("span")).sum() / pl.sum("span")
            )
        tables.append(_pieces(own.filter(sound), length[sound], clock, log.name).group_by(_KEYS).agg(figure))
    return pl.concat(tables, how="align_full")


def increments(count: Floats, time: Ints, key: Ints) -> Floats:
    """What a counter gained since its reading before. It looks only back.

    After a reset the gain is the new count. Across a long silence a gain has no time and may hide a reset, so it is
    missing.
    """
    gains, read = np.full(len(count), np.nan), np.flatnonzero(~np.isnan(count))
    if not len(read):
        return gains
    now, time, first = count[read], time[read], np.diff(key[read], prepend=-1) != 0
    before = np.r_[now[0], now[:-1]]
    reset = ~first & (now < before * (1 - _WOBBLE))
    # A counter that wobbles back a little has gained nothing until it passes its highest reading again.
    level = pl.DataFrame({"now": now, "run": np.cumsum(first | reset)}).select(pl.col("now").cum_max().over("run"))
    gain = np.where(reset, now, np.diff(level.to_series().to_numpy(), prepend=now[0]))
    # One low reading, and then on from where it was: a lost signal, not a reset.
    back = np.flatnonzero(reset[:-1] & ~first[1:] & (now[1:] >= before[:-1])) + 1
    gain[back] = (now[back] - before[back - 1] - now[back - 1]).clip(min=0)
    since = np.diff(time, prepend=time[0])
    silent: Bools = since > np.maximum(3 * usual_interval(time, first, QUIET), 2 * HOUR)
    gain[first | (silent & (gain != 0))] = np.nan
    gains[read] = gain
    return gains
