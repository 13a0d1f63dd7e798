"""All of a site's variables at the logs' own pace, for looking at the data and not for learning from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rootzone.progress import track
from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.clock import SECOND
from rootzone.samples.dataset import Dataset
from rootzone.samples.gridding import read_cells, to_grid
from rootzone.samples.layout import Column, Layout
from rootzone.samples.logs import Readings
from rootzone.samples.variables import column_of

_MINUTES = (5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 720, 1440)


@dataclass(frozen=True)
class Timeline:
    site: str
    columns: tuple[Column, ...]
    cells: Ints
    """From the site's first reading to its last, without its silences of over two days."""
    values: Floats
    """[cell, column] screened, in working units."""


def natural_step(logs: Sequence[Readings]) -> int:
    """The step of the finest log, rounded up to one that divides a day, and at least five minutes."""
    usual = min((log.step if log.settings.rows in {None, "readings"} else 0 for log in logs), default=0)
    return next((m for m in _MINUTES if m * 60 * SECOND >= 0.95 * usual), _MINUTES[-1]) * 60 * SECOND


def timelines(data: Dataset, names: Sequence[str]) -> Iterator[Timeline]:
    """One site at a time, so that memory does not grow with their number."""
    columns, day = tuple(column_of(name, data.study.variable(name)) for name in names), round(data.clock.steps_per_day)
    layout = Layout("estimate", data.clock, (), columns, history=day + 1)
    for site in track(list(data.tracks), "Going through the sites"):
        tracks = data.tracks[site]
        own = [name for name, one in tracks.items() if one.own]
        moments = read_cells(tracks, own or list(tracks))
        grid = to_grid(data.study, layout, {site: tracks}, {site: moments}, data.breaks)
        if not (stretches := grid.stretches.rows(0)):
            yield Timeline(site, columns, moments[:0], grid.values[:0])
            continue
        rows = np.concatenate([np.arange(one.start, one.stop) for one in stretches])
        cells = grid.stretches.locate(rows)[1]
        # The stretch after a break begins with blank rows, whose cells the stretch before it has.
        kept = (cells >= moments[0]) & (cells > np.maximum.accumulate(np.r_[moments[0] - 1, cells[:-1]]))
        yield Timeline(site, columns, cells[kept], grid.values[rows[kept]])
