"""The geometry of the dashboard's charts, in percentages, so that one drawing fits a phone and a desk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from rootzone.read import zone
from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.clock import DAY, SECOND

_MOST_POINTS, _TICKS = 600, 5


@dataclass(frozen=True)
class Trace:
    name: str
    colour: int
    style: str
    """line, dashed or dots"""
    time: Ints
    value: Floats
    low: Floats | None = None
    high: Floats | None = None


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    paths: list[tuple[str, str]]
    """Classes and path data, in a box of 100 by 100."""
    legend: list[tuple[str, str]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    now: float | None = None
    limits: list[tuple[float, str]] = field(default_factory=list)


def plot(
    title: str,
    traces: Sequence[Trace],
    now: int,
    timezone: str,
    limits: Sequence[tuple[float, str]] = (),
    caption: str = "",
) -> Plot | None:
    """None if there is nothing to draw."""
    traces = [trace for trace in traces if np.isfinite(trace.value).any()]
    if not traces:
        return None
    times = np.concatenate([trace.time for trace in traces])
    values = np.concatenate(
        [*(x for t in traces for x in (t.value, t.low, t.high) if x is not None), [y for y, _ in limits]]
    )
    start, end = min(int(times.min()), now - DAY // 4), max(int(times.max()), now)
    ticks = _round_ticks(float(np.nanmin(values)), float(np.nanmax(values)))

    def x(time: Ints | int) -> Floats:
        return np.asarray(100 * (np.asarray(time) - start) / (end - start))

    def y(value: Floats | float) -> Floats:
        return np.asarray(100 * (ticks[-1] - np.asarray(value)) / (ticks[-1] - ticks[0]))

    paths = []
    for trace in traces:
        own = slice(None, None, 1 + len(trace.time) // _MOST_POINTS)
        across = x(trace.time[own])
        if trace.low is not None and trace.high is not None:
            edges = np.r_[y(trace.low[own]), y(trace.high[own])[::-1]]
            known = np.isfinite(edges)
            paths.append((f"band c{trace.colour}", _path(np.r_[across, across[::-1]][known], edges[known]) + "Z"))
        paths.append((f"{trace.style} c{trace.colour}", _path(across, y(trace.value[own]), dots=trace.style == "dots")))
    return Plot(
        title,
        caption,
        sorted(paths, key=lambda path: not path[0].startswith("band")),
        [(trace.name, f"{trace.style} c{trace.colour}") for trace in traces],
        [(float(x(time)), text) for time, text in _days(start, end, timezone)],
        [(float(y(tick)), f"{tick:g}") for tick in ticks],
        float(x(now)) if now < end else None,
        [(float(y(value)), text) for value, text in limits],
    )


def _path(x: Floats, y: Floats, *, dots: bool = False) -> str:
    """A gap breaks a line. A move of no length shows as a dot."""
    known = np.isfinite(y)
    starts = (known & ~np.r_[False, known[:-1]]) | dots
    return "".join(
        f"M{a:.2f} {b:.2f}h0" if new else f"L{a:.2f} {b:.2f}"
        for a, b, new in zip(x[known].tolist(), y[known].tolist(), starts[known].tolist(), strict=True)
    )


def _round_ticks(low: float, high: float) -> list[float]:
    span = max(high - low, 0.02 * abs(high), 1e-6)
    power = 10 ** math.floor(math.log10(span / _TICKS))
    step = next(size * power for size in (1, 2, 5, 10) if span / (size * power) <= _TICKS)
    first = math.floor(low / step)
    return [round(k * step, 10) for k in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _days(start: int, end: int, timezone: str) -> list[tuple[int, str]]:
    """Local midnights, and noons on a short axis."""
    first = datetime.fromtimestamp(start // SECOND, zone(timezone)).replace(hour=0, minute=0, second=0)
    step = (
        timedelta(hours=6 if end - start <= DAY else 12)
        if end - start < 2.5 * DAY
        else timedelta(days=math.ceil((end - start) / DAY / _TICKS))
    )
    moments = (first + k * step for k in range(2 * _TICKS + 2))
    ticks = [(int(one.timestamp()) * SECOND, f"{one:%H:%M}" if one.hour else f"{one.day} {one:%b}") for one in moments]
    return [tick for tick in ticks if start + 0.03 * (end - start) <= tick[0] <= end - 0.05 * (end - start)]
