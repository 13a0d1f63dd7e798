"""One site's variables over its stretches: laid out from the logs, averaged, or derived."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rootzone.samples.arrays import Bools, Floats, Ints, mean, usual_interval
from rootzone.samples.breaks import Breaks, inside
from rootzone.samples.cells import Cells, Channel
from rootzone.samples.clock import DAY
from rootzone.samples.derived import Steps, derive
from rootzone.samples.irregular import QUIET
from rootzone.samples.layout import Layout
from rootzone.samples.replicates import probe_offsets
from rootzone.samples.variables import column_of, rules_of
from rootzone.study import Study


@dataclass(frozen=True)
class Track:
    """A site's share of one column of one log."""

    cells: Cells
    channel: Channel
    places: slice

    @property
    def cell(self) -> Ints:
        return self.cells.cell[self.places]

    @property
    def own(self) -> bool:
        """The log is the site's alone, and not one that it shares with its room or with all."""
        return self.cells.settings.keyed and not self.cells.settings.per

    def between(self, first: int, end: int) -> slice:
        low, high = self.places.start + np.searchsorted(self.cell, [first, end])
        return slice(low, max(low, high))


Tracks = Mapping[str, Track]
"""One site's tracks, by column."""


@dataclass(frozen=True)
class Span:
    """The cells of a stretch. Only those from `low` to under `high` lie on its side of every break."""

    first: int
    length: int
    low: int
    high: int
    last_moment: int

    @property
    def cells(self) -> Ints:
        return np.arange(self.first, self.first + self.length)


@dataclass(frozen=True)
class Line:
    values: Floats
    as_seen: Floats
    stuck: Bools


class Builder:
    def __init__(self, study: Study, layout: Layout, breaks: Breaks) -> None:
        self.study, self.layout, self.breaks = study, layout, breaks
        self.names = tuple(column.name for column in layout.series)
        self.variables = {name: study.variable(name) for name in study.needed(self.names)}
        self.labels = set(study.needed(tuple(column.name for column in layout.targets)))
        self.rules = {name: rules_of(column_of(name, v), v) for name, v in self.variables.items()}

    def lines(self, site: str, tracks: Tracks, spans: list[Span]) -> list[Line]:
        """Each of the layout's series, over the cells of all the spans in turn."""
        lines: dict[str, Line] = {}
        for name, variable in self.variables.items():
            if variable.derive:
                line = self._derived(name, [lines[part] for part in variable.using], spans)
            elif variable.mean_of:
                line = _mean_of([lines[part] for part in variable.mean_of])
            else:
                line = _joined([self._logged(name, tracks.get(name), span) for span in spans])
            if self.breaks.of(site, name):
                cells = np.concatenate([span.cells for span in spans])
                masked = inside(*self.breaks.cells(site, self.layout.clock, name), cells)
                line.values[masked] = line.as_seen[masked] = np.nan
                line.stuck[masked] = False
            lines[name] = line
        return [lines[name] for name in self.names]

    def _logged(self, name: str, track: Track | None, span: Span) -> Line:
        values, stuck = np.full(span.length, np.nan, dtype=np.float32), np.zeros(span.length, dtype=bool)
        if track is None:
            return Line(values, values, stuck)
        end = min(span.first + span.length, span.high)
        places, channel, cell = track.between(max(span.first, span.low), end), track.channel, track.cells.cell
        at = cell[places] - span.first
        values[at], stuck[at] = channel.values[places], channel.stuck[places]
        amount, open_part = self.rules[name].aggregate == "sum", slice(end - span.first)
        if track.cells.settings.rows == "events":
            if amount:
                self._quiet(track, span, values[open_part])
        elif name not in self.labels:
            self._hold(track, span, values[open_part], stuck[open_part], zeros=amount)
        pending = slice(*np.searchsorted(channel.pending, [places.start, places.stop]))
        as_seen = values.copy() if pending.stop > pending.start else values
        as_seen[cell[channel.pending[pending]] - span.first] = channel.as_seen[pending]
        return Line(values, as_seen, stuck)

    def _hold(self, track: Track, span: Span, values: Floats, stuck: Bools, *, zeros: bool) -> None:
        """Let the readings of a log that is coarser than the grid stand until the next is due.

        A total is counted once, at its stamp.
        """
        first, reach = span.first, max(self.layout.history, self.layout.horizon)
        places = track.between(max(first - reach, span.low), first + len(values))
        read = places.start + np.flatnonzero(track.channel.read[places])
        cell = track.cells.cell[read]
        if len(cell) < 2 or cell[-1] - cell[0] == len(cell) - 1:
            return
        due = usual_interval(cell, cell == cell[0], int(cell[-1] - cell[0]))
        due[0] = 1
        if due.max() == 1:
            return
        empty = np.flatnonzero(np.isnan(values))
        last = np.searchsorted(cell, first + empty, side="right") - 1
        standing = (last >= 0) & (first + empty - cell[last] < due[last])
        source = read[last[standing]]
        values[empty[standing]] = track.channel.values[source] * (0 if zeros else 1)
        stuck[empty[standing]] = track.channel.stuck[source]

    def _quiet(self, track: Track, span: Span, values: Floats) -> None:
        """Zeros between events. Past the site's last moment, they go on only through days that have planned events."""
        clock, events, cells = self.layout.clock, track.cell, span.cells[: len(values)]
        known = span.last_moment
        if events[-1] > known:
            midnight = -(-clock.local(clock.time(events[-1:])) // DAY) * DAY
            known = int(clock.cell(clock.instant(midnight))[0])
        last = np.searchsorted(events, cells, side="right") - 1
        since = cells - events[last]
        values[(last >= 0) & (since > 0) & (since * clock.step <= QUIET) & (cells >= span.low) & (cells <= known)] = 0

    def _derived(self, name: str, parts: list[Line], spans: list[Span]) -> Line:
        variable, rules = self.variables[name], self.rules[name]
        quantities = [str(self.study.quantity(part)) for part in variable.using]
        steps = [Steps(span.cells, self.layout.clock, self.study.growing) for span in spans]
        edges = np.cumsum([span.length for span in spans])[:-1]

        def computed(arrays: list[Floats]) -> Floats:
            pieces = [np.split(np.where(p.stuck, np.nan, a), edges) for p, a in zip(parts, arrays, strict=True)]
            each = zip(steps, *pieces, strict=True)
            values = np.concatenate([derive(str(variable.derive), given, quantities, at) for at, *given in each])
            return np.where((values < rules.low) | (values > rules.high), np.float32(np.nan), values)

        values = as_seen = computed([part.values for part in parts])
        if (revised := np.any([(p.as_seen != p.values) & ~np.isnan(p.as_seen) for p in parts], axis=0)).any():
            as_seen = np.where(revised, computed([part.as_seen for part in parts]), values)
        return Line(values, as_seen, np.zeros(len(values), dtype=bool))


def _joined(lines: list[Line]) -> Line:
    if len(lines) == 1:
        return lines[0]
    return Line(*(np.concatenate([getattr(line, key) for line in lines]) for key in ("values", "as_seen", "stuck")))


def _mean_of(probes: list[Line]) -> Line:
    values, seen, stuck = (
        np.stack([getattr(p, key) for p in probes], axis=1) for key in ("values", "as_seen", "stuck")
    )
    all_stuck = stuck.any(axis=1) & (stuck | np.isnan(seen)).all(axis=1)
    left_out = stuck & ~all_stuck[:, None]
    values[left_out] = seen[left_out] = np.nan
    offsets = probe_offsets(values)
    return Line(mean(values - offsets, axis=1), mean(seen - offsets, axis=1), all_stuck)
