"""Time zones, and placing local clock times on the UTC line across both clock changes."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rootzone.errors import RootzoneError, suggest
from rootzone.read.reading import RepeatedHour

_DAY = 86_400_000_000
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([-+])\s*(\d{1,2})(?::?([0-5]\d))?", re.IGNORECASE)

Places = Callable[[list[int]], str]
"""Says where some rows are, for messages."""


def zone(name: str) -> tzinfo:
    """The zone of a `timezone` setting: an IANA name, or a fixed offset east of UTC such as "+01:00" or "UTC+1"."""
    text = name.strip().replace("−", "-")
    if text.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if (match := _OFFSET.fullmatch(text)) and int(match[2]) <= 14:
        return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {key.casefold(): key for key in sorted(available_timezones())}
    wanted = text.casefold().replace(" ", "_")
    if wanted in known:
        return ZoneInfo(known[wanted])
    city = next((key for folded, key in known.items() if folded.endswith(f"/{wanted}")), text)
    hint = suggest(city, known.values())
    raise RootzoneError(
        f"`timezone` cannot be '{name}'. {hint + ' ' if hint.startswith('Did') else ''}"
        'Give a name such as "Europe/Amsterdam", or an offset such as "+01:00" for a clock that ignores summer time.'
    )


def to_utc(
    clock: pl.Series, local: tzinfo, site: pl.Series | None, repeated: RepeatedHour | None, places: Places
) -> pl.Series:
    """Naive local stamps as naive UTC. Null only where the stamp was, or where `repeated` drops it."""
    if not isinstance(local, ZoneInfo):
        offset = local.utcoffset(None) or timedelta()
        if clock.has_nulls():
            return clock - offset
        # One copy both joins the reader's chunks and moves the stamps.
        stamps = clock.to_physical().to_numpy(writable=True)
        stamps -= offset // timedelta(microseconds=1)
        return pl.Series(clock.name, stamps).cast(clock.dtype)
    try:
        instants = _placed(clock, local, "null")
    except pl.exceptions.PolarsError as error:
        raise RootzoneError(f"`timezone` cannot be '{local.key}'. Give a name such as \"Europe/Amsterdam\".") from error
    if instants.null_count() == clock.null_count():
        return instants

    rows = (instants.is_null() & clock.is_not_null()).arg_true()
    unsure = clock[rows]
    first, second = _placed(unsure, local, "earliest"), _placed(unsure, local, "latest")
    if (clock.to_physical() % _DAY == 0).all():
        # Dates alone, where the clocks change at midnight: the day starts when it starts.
        starts = [stamp.replace(tzinfo=local).astimezone(UTC).replace(tzinfo=None) for stamp in unsure]
        return instants.scatter(rows, pl.Series(starts, dtype=instants.dtype))
    if (skipped := rows.filter(first.is_null())).len():
        raise RootzoneError(
            f"{places(skipped.to_list())}: {clock[skipped[0]]:%Y-%m-%d %H:%M} does not exist in {local.key}, where "
            f"the clocks went forward. {_fixed_cure(clock[skipped[0]], local)}"
        )

    passes = _passes(clock, site, rows.to_numpy(), first.to_physical().to_numpy(), second.to_physical().to_numpy())
    if (open_rows := rows.filter(pl.Series(passes == 0))).len() and repeated is None:
        raise RootzoneError(
            f"{places(open_rows.to_list())}: {clock[open_rows[0]]:%Y-%m-%d %H:%M} came twice in {local.key}, where the "
            f"clocks went back, and the order of the rows does not tell which is meant. "
            f'{_fixed_cure(clock[open_rows[0]], local)} Otherwise set repeated_hour = "first", "second" or "drop".'
        )
    passes[passes == 0] = {"first": 1, "second": 2}.get(repeated or "", 0)
    chosen = first.zip_with(pl.Series(passes == 1), second)
    return instants.scatter(rows.filter(pl.Series(passes > 0)), chosen.filter(pl.Series(passes > 0)))


def _placed(clock: pl.Series, local: ZoneInfo, ambiguous: str) -> pl.Series:
    placed = pl.first().dt.replace_time_zone(local.key, ambiguous=pl.lit(ambiguous), non_existent="null")
    return clock.to_frame().lazy().select(placed.to_physical().cast(pl.Datetime("us"))).collect().to_series()


def _fixed_cure(stamp: datetime, local: ZoneInfo) -> str:
    winter = min((stamp + timedelta(days=days)).replace(tzinfo=local).utcoffset() or timedelta() for days in (-2, 2))
    offset = timezone(winter).tzname(None).removeprefix("UTC") or "UTC"
    return f'If the logger ignores summer time, set its fixed offset: timezone = "{offset}" for winter time.'


def _passes(
    clock: pl.Series,
    site: pl.Series | None,
    rows: NDArray[np.uint32],
    first: NDArray[np.int64],
    second: NDArray[np.int64],
) -> NDArray[np.int8]:
    """For each of `rows`, all in a repeated hour: 1 for its first pass, 2 for its second, 0 where nothing tells."""
    passes = np.zeros(rows.size, np.int8)
    # The days around each change are enough to see a site's step and direction.
    days = (clock[rows].to_physical() // _DAY).unique()
    near = pl.concat([days - 1, days, days + 1])
    frame = (
        pl.DataFrame({"clock": clock.to_physical()})
        .with_columns(site=pl.lit(0) if site is None else site)
        .with_row_index("row")
        .with_columns(repeated=pl.col("row").is_in(pl.Series(rows).implode()))
        .filter((pl.col("clock") // _DAY).is_in(near.implode()))
    )
    for log in frame.partition_by("site"):
        local, at, repeated = (log[name].to_numpy() for name in ("clock", "row", "repeated"))
        steps = np.diff(local)
        forward, backward = int((steps > 0).sum()), int((steps < 0).sum())
        if backward > forward:
            local, at, repeated = local[::-1], at[::-1], repeated[::-1]
        if min(forward, backward) > 1 + (forward + backward) / 5:
            continue  # shuffled rows
        step = float(np.median(np.abs(steps[steps != 0]))) if steps.any() else 0.0
        inside = np.flatnonzero(repeated)
        for run in np.split(
            inside, np.flatnonzero((np.diff(inside) > 1) | (np.abs(np.diff(local[inside])) > _DAY)) + 1
        ):
            if run.size:
                index = np.searchsorted(rows, at[run])
                turn = _turn(local, int(run[0]), int(run[-1]) + 1, int(second[index[0]] - first[index[0]]), step)
                if turn is not None:
                    passes[index[:turn]], passes[index[turn:]] = 1, 2
    return passes


def _turn(local: NDArray[np.int64], start: int, stop: int, shift: int, step: float) -> int | None:
    """How many of the stamps `local[start:stop]` came before the clocks went back by `shift`."""
    run = local[start:stop]
    back = np.flatnonzero(np.diff(run) < 0)
    if back.size:
        # A small step back that would open a gap is as likely two swapped rows of an hour written once.
        jump = run[back[0]] - run[back[0] + 1]
        return int(back[0]) + 1 if back.size == 1 and shift - jump <= max(1.25 * step, shift / 2) else None
    # With no step back, only the log's rhythm can tell: the right reading leaves no gap.
    before, after = local[max(start - 1, 0) : start], local[stop : stop + 1]
    before, after = before[np.abs(run[0] - before) <= _DAY], after[np.abs(after - run[-1]) <= _DAY]
    turns = {0, run.size} | ({run.size // 2} if run[0] == run[-1] else set())
    fitting = []
    for turn in sorted(turns, reverse=True):
        gaps = np.diff(np.concatenate([before, run[:turn], run[turn:] + shift, after + shift]))
        if gaps.size and gaps.min() >= 0 and gaps.max() <= 1.25 * step:
            fitting.append(turn)
    return fitting[0] if len(fitting) == 1 else None
