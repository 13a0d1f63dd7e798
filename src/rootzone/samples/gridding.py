"""Laying the cells of several logs on one grid."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.samples.arrays import Bools, Floats, Ints, mean, usual_interval
from rootzone.samples.cells import Cells, Channel
from rootzone.samples.grid import Grid, Stretches
from rootzone.samples.layout import Layout
from rootzone.samples.replicates import probe_offsets
from rootzone.samples.variables import column_of, rules_of
from rootzone.study import Study

MOST_VALUES = 500_000_000


@dataclass(frozen=True)
class Track:
    """A site's share of one column of one log."""

    cells: Cells
    channel: Channel
    places: slice

    @property
    def cell(self) -> Ints:
        return self.cells.cell[self.places]

    def between(self, first: int, end: int) -> slice:
        low, high = self.places.start + np.searchsorted(self.cell, [first, end])
        return slice(low, high)


Tracks = Mapping[str, Track]
"""One site's tracks, by column."""


@dataclass(frozen=True)
class _Line:
    """One variable of one site, over the cells of its stretches."""

    values: Floats
    as_seen: Floats
    stuck: Bools


def read_cells(tracks: Tracks, columns: Sequence[str]) -> Ints:
    """The cells in which a site has a reading of any of the columns."""
    read: dict[int, tuple[Ints, Bools]] = {}
    for track in (tracks[name] for name in columns if name in tracks):
        mine = track.channel.read[track.places]
        read[id(track.cells)] = track.cell, mine | read.get(id(track.cells), (None, mine))[1]
    found = [cell[mask] for cell, mask in read.values()] or [np.zeros(0, dtype=np.int64)]
    return found[0] if len(found) == 1 else np.unique(np.concatenate(found))


def to_grid(study: Study, layout: Layout, tracks: Mapping[str, Tracks], moments: Mapping[str, Ints]) -> Grid:
    """The layout's series at every site, over the history and horizon of each of the site's `moments` (cells)."""
    pad = max(layout.history, layout.horizon)
    stretches = _stretches(layout, [moments[site] for site in tracks], pad)
    shape = (pad + int((stretches.length + pad).sum()), len(layout.series))
    if shape[0] * shape[1] > MOST_VALUES:
        raise RootzoneError(
            f"{study.label}: the grid would hold {shape[0] * shape[1]:,} values, and the limit is {MOST_VALUES:,}. "
            "Use a longer `step`, or fewer sites or columns."
        )
    values, stuck = np.full(shape, np.nan, dtype=np.float32), np.zeros(shape, dtype=bool)
    revised: list[Ints] = [np.zeros(0, dtype=np.int64)]
    as_seen = [values[:0]]
    names, targets = tuple(column.name for column in layout.series), {column.name for column in layout.targets}
    builder = _Builder(study, names, pad)
    for site, rows, spans in _by_site(stretches, list(tracks)):
        lines = builder.lines(tracks[site], spans)
        final = np.stack([np.where(line.stuck, np.nan, line.values) for line in lines], axis=1)
        # A stuck target is still the best anchor there is, so it stays in view at its own moment.
        seen = np.stack(
            [
                line.as_seen if name in targets else np.where(line.stuck, np.nan, line.as_seen)
                for name, line in zip(names, lines, strict=True)
            ],
            axis=1,
        )
        values[rows], stuck[rows] = final, np.stack([line.stuck for line in lines], axis=1)
        differs = np.unique(np.flatnonzero((seen != final) & ~np.isnan(seen)) // len(names))
        revised.append(rows[differs])
        as_seen.append(seen[differs])
    return Grid(tuple(tracks), stretches, values, stuck, np.concatenate(revised), np.concatenate(as_seen))


def _stretches(layout: Layout, moments: Sequence[Ints], pad: int) -> Stretches:
    sites, firsts, lasts = [], [], []
    for site, cells in enumerate(moments):
        if len(cells):
            breaks = np.flatnonzero(np.diff(cells) > layout.history + layout.horizon + pad)
            firsts += (cells[np.r_[0, breaks + 1]] - layout.history + 1).tolist()
            lasts += (cells[np.r_[breaks, -1]] + layout.horizon).tolist()
            sites += [site] * (len(breaks) + 1)
    first = np.array(firsts, dtype=np.int64)
    length = np.array(lasts, dtype=np.int64) - first + 1
    return Stretches(np.array(sites, dtype=np.int32), first, np.cumsum(length + pad) - length, length)


def _by_site(stretches: Stretches, sites: list[str]) -> Iterator[tuple[str, Ints, list[tuple[int, int]]]]:
    """Each site with its grid rows, and the first cell and length of each of its stretches."""
    bounds = np.searchsorted(stretches.site, np.arange(len(sites) + 1))
    for site, low, high in zip(sites, bounds, bounds[1:], strict=False):
        if mine := range(low, high):
            rows = np.concatenate([stretches.row[i] + np.arange(stretches.length[i]) for i in mine])
            yield site, rows, [(int(stretches.cell[i]), int(stretches.length[i])) for i in mine]


class _Builder:
    def __init__(self, study: Study, names: tuple[str, ...], pad: int) -> None:
        self.names, self.pad = names, pad
        self.variables = {name: study.variable(name) for name in study.needed(names)}
        self.labels = set(study.needed(study.task.targets))
        self.sums = {n for n, v in self.variables.items() if rules_of(column_of(n, v), v).aggregate == "sum"}

    def lines(self, tracks: Tracks, spans: list[tuple[int, int]]) -> list[_Line]:
        lines: dict[str, _Line] = {}
        for name, variable in self.variables.items():
            if variable.mean_of:
                lines[name] = _mean_of([lines[part] for part in variable.mean_of])
            else:
                lines[name] = self._logged(name, tracks.get(name), spans)
        return [lines[name] for name in self.names]

    def _logged(self, name: str, track: Track | None, spans: list[tuple[int, int]]) -> _Line:
        values = np.full(sum(length for _, length in spans), np.nan, dtype=np.float32)
        stuck, start = np.zeros(len(values), dtype=bool), 0
        seen: dict[int, float] = {}
        for first, length in spans if track else ():
            assert track is not None
            places, channel, cell = track.between(first, first + length), track.channel, track.cells.cell
            at = cell[places] + (start - first)
            values[at], stuck[at] = channel.values[places], channel.stuck[places]
            if name not in self.labels:
                part = slice(start, start + length)
                self._hold(track, first, values[part], stuck[part], zeros=name in self.sums)
            low, high = np.searchsorted(channel.pending, [places.start, places.stop])
            seen |= dict(zip(cell[channel.pending[low:high]] + (start - first), channel.as_seen[low:high], strict=True))
            start += length
        as_seen = values.copy() if seen else values
        as_seen[list(seen)] = list(seen.values())
        return _Line(values, as_seen, stuck)

    def _hold(self, track: Track, first: int, values: Floats, stuck: Bools, *, zeros: bool) -> None:
        """Let the readings of a log that is coarser than the grid stand until the next is due.

        A total is counted once, at its stamp.
        """
        places = track.between(first - self.pad, first + len(values))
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


def _mean_of(probes: list[_Line]) -> _Line:
    values, seen, stuck = (
        np.stack([getattr(p, key) for p in probes], axis=1) for key in ("values", "as_seen", "stuck")
    )
    all_stuck = stuck.any(axis=1) & (stuck | np.isnan(seen)).all(axis=1)
    left_out = stuck & ~all_stuck[:, None]
    values[left_out] = seen[left_out] = np.nan
    offsets = probe_offsets(values)
    return _Line(mean(values - offsets, axis=1), mean(seen - offsets, axis=1), all_stuck)
