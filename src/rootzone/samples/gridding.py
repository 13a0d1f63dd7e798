"""Laying the cells of several logs on one grid."""

from collections.abc import Mapping, Sequence

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.samples.arrays import Bools, Ints
from rootzone.samples.breaks import Breaks, inside
from rootzone.samples.grid import Grid, Stretches
from rootzone.samples.layout import Layout
from rootzone.samples.lines import Builder, Span, Tracks
from rootzone.study import Study

MOST_VALUES = 500_000_000
_ENDLESS = 2**62


def read_cells(tracks: Tracks, columns: Sequence[str]) -> Ints:
    """The cells in which a site has a reading of any of the columns."""
    read: dict[int, tuple[Ints, Bools]] = {}
    for track in (tracks[name] for name in columns if name in tracks):
        mine = track.channel.read[track.places]
        read[id(track.cells)] = track.cell, mine | read.get(id(track.cells), (None, mine))[1]
    found = [cell[mask] for cell, mask in read.values()] or [np.zeros(0, dtype=np.int64)]
    return found[0] if len(found) == 1 else np.unique(np.concatenate(found))


def to_grid(
    study: Study, layout: Layout, tracks: Mapping[str, Tracks], moments: Mapping[str, Ints], breaks: Breaks
) -> Grid:
    """The layout's series at every site, over the history and horizon of each of the site's `moments` (cells)."""
    pad = max(layout.history, layout.horizon)
    spans = [_spans(layout, moments[site], *breaks.cells(site, layout.clock)) for site in tracks]
    table = np.array([(i, span.first, span.length) for i, own in enumerate(spans) for span in own], dtype=np.int64)
    number, first, length = table.reshape(-1, 3).T
    stretches = Stretches(number.astype(np.int32), first, np.cumsum(length + pad) - length, length)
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
    builder, starts = Builder(study, layout, breaks), iter(stretches.row)
    for site, own in zip(tracks, spans, strict=True):
        if not own or not names:
            continue
        rows = np.concatenate([next(starts) + np.arange(span.length) for span in own])
        lines = builder.lines(site, tracks[site], own)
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


def _spans(layout: Layout, moments: Ints, first: Ints, last: Ints) -> list[Span]:
    """A site's stretches. A long silence ends one, and so does a break from the cell `first` to `last`."""
    if len(first):
        moments = moments[~inside(first, last, moments)]
    if not len(moments):
        return []
    ends = np.diff(moments) > layout.history + layout.horizon + max(layout.history, layout.horizon)
    if len(first):
        ends |= np.diff(np.searchsorted(first, moments)) > 0
    lows, highs, spans = np.r_[-_ENDLESS, last + 1], np.r_[first, _ENDLESS], []
    for run in np.split(moments, np.flatnonzero(ends) + 1):
        start, epoch = int(run[0]) - layout.history + 1, np.searchsorted(first, run[0])
        length = int(run[-1]) + layout.horizon - start + 1
        spans.append(Span(start, length, int(lows[epoch]), int(highs[epoch]), int(moments[-1])))
    return spans
