"""Samples for estimates and classes: moments, each joined to its snapshot, its history and earlier observations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.ions import IONS
from rootzone.samples.arrays import Bools, Floats, Ints, mean
from rootzone.samples.batch import PHOTO, Block, Earlier
from rootzone.samples.clock import DAY, micros
from rootzone.samples.dataset import Dataset
from rootzone.samples.grid import Grid
from rootzone.samples.gridding import to_grid
from rootzone.samples.layout import NEIGHBOURS, Column, Layout, Sensor
from rootzone.samples.neighbours import Neighbours
from rootzone.samples.observed_layout import same_label
from rootzone.samples.photos import Album, backbone_of
from rootzone.samples.preprocessing import preprocessed
from rootzone.samples.samples import Samples
from rootzone.samples.screening import error_codes
from rootzone.samples.sheets import Sheet
from rootzone.samples.spectra import resampled
from rootzone.samples.variables import column_of

_MOST_EARLIER = 12
_FLEETING = {*IONS, "solution_ec", "pore_ec", "ph", "water_content"}
_STANDS = {True: DAY, False: 21 * DAY}
"""How long a reading of another table stands, by whether its quantity is fleeting."""


def _keys(site: Ints, time: Ints) -> Ints:
    """One sortable number for a site and a time, to the millisecond."""
    return np.asarray((site.astype(np.int64) << 44) + time // 1000 + 2**42)


@dataclass(frozen=True)
class Moments:
    site: Ints
    time: Ints
    row: Ints
    """The observation that each is; -1 for a moment on a regular grid."""

    @classmethod
    def between(cls, site: Ints, time: Ints) -> "Moments":
        """Moments that are no observation themselves."""
        return cls(site.astype(np.int32), time, np.full(len(site), -1))

    def take(self, chosen: Bools) -> "Moments":
        return Moments(self.site[chosen], self.time[chosen], self.row[chosen])


@dataclass(frozen=True)
class Observed:
    """All of a study's observations as one table. Rows of a table that names no site are repeated for every site."""

    data: Dataset
    layout: Layout
    backbone: bytes | None = None
    """A saved run's own, for its photos."""
    pixels: bool = False
    """Read the photos themselves too."""
    predicting: bool = False

    @cached_property
    def rows(self) -> pl.DataFrame:
        """id, site (its number), time (0 if none), session, sheet, source (the row there), predicted, placed"""
        sites, parts = list(self.data.tracks), []
        for i, sheet in enumerate(self.data.sheets):
            rows, own = sheet.rows.with_row_index("source"), any(sheet is other for other in self.data.predicted)
            if rows["site"].null_count():
                if own and len(sites) > 1:
                    raise RootzoneError(
                        f"{sheet.name}: the data has several sites. Say which column names them: `site`."
                    )
                rows = rows.drop("site").join(pl.DataFrame({"site": sites}), how="cross", maintain_order="left_right")
            parts.append(rows.filter(pl.col("site").is_in(sites)).with_columns(sheet=i, predicted=own))
        return pl.concat(parts, how="diagonal").with_columns(
            pl.col("site").cast(pl.Enum(sites)).to_physical().cast(pl.Int32),
            pl.col("time").fill_null(0),
            placed=pl.col("time").is_not_null() | (not self.layout.timed),
        )

    def table(self, columns: Sequence[Column]) -> Floats:
        """[row, column] in working units, with labels as their numbers."""
        values = np.full((len(self.rows), len(columns)), np.nan, dtype=np.float32)
        for sheet, mine, source in self._sheets:
            for k, column in enumerate(columns):
                if column.name in sheet.values:
                    values[mine, k] = _numbers(sheet, column)[source]
        return values

    def labelled(self) -> Moments:
        return self._moments(~np.isnan(self.table(self.layout.targets)).all(axis=1) & self.rows["placed"].to_numpy())

    def unlabelled(self) -> Moments:
        """The rows that lack a target."""
        return self._moments(np.isnan(self.table(self.layout.targets)).sum(axis=1) > 0)

    def at(self, row: Ints) -> Moments:
        return Moments(self.rows["site"].to_numpy()[row], self.rows["time"].to_numpy()[row], row)

    def samples(self, at: Moments, room: int = 0, *, hindsight: bool = False) -> Samples:
        """With `hindsight`, results count from their sampling and not from when they came."""
        layout, own = self.layout, at.row >= 0
        grid, rows = self._grid(replace(layout, history=max(room, layout.history)), at.site, at.time)
        labels = np.full((len(own), len(layout.targets)), np.nan, dtype=np.float32)
        labels[own] = self.table(layout.targets)[at.row[own]]
        snapshots = {sensor.name: self.block(sensor, at) for sensor in layout.sensors if sensor.kind != "photo"}
        if self.album:  # a doubtful photo is better than nothing to go on
            alone = ~np.any([np.zeros(len(own), bool), *(block.present for block in snapshots.values())], axis=0)
            snapshots[PHOTO] = self.album.block(
                at.row, alone & (self.predicting and not layout.series), pixels=self.pixels
            )
            snapshots = {sensor.name: snapshots[sensor.name] for sensor in layout.sensors}
        earlier = self._earlier(at, hindsight=hindsight) if layout.earlier else None
        session = self._session[at.row] if own.all() and self._session is not None else None
        return Samples(layout, grid, rows, at.site, at.time, labels, session, snapshots, earlier, at.row)

    @cached_property
    def album(self) -> Album | None:
        if PHOTO not in self.layout.sources:
            return None
        sensor, paths = self.layout.sensor(PHOTO), np.full(len(self.rows), None)
        for sheet, mine, source in self._sheets:
            if (name := sensor.columns[0].name) in sheet.values:
                paths[mine] = sheet.values[name].to_numpy()[source]
        backbone = backbone_of(self.data.study, self.backbone, sensor.size)
        return Album([Path(path) if path else None for path in paths], sensor, backbone)

    def thumbnails(self, rows: Ints) -> list[bytes]:
        """Small JPEGs; empty where there is no photo."""
        if not self.album:
            return [b""] * len(rows)
        from rootzone.sensing.photos.screening import thumbnail

        return [thumbnail(path) if (path := self.album.paths[row]) else b"" for row in rows.tolist()]

    def _neighbours(self, sensor: Sensor, at: Moments) -> Neighbours:
        data, targets = self.data, self.layout.targets
        times, moment = np.unique(at.time, return_inverse=True)
        readings = np.full((len(times), len(data.tracks), len(targets)), np.nan, np.float32)
        behind = data.study.needed(tuple(target.name for target in targets))
        if probed := [
            i for i, tracks in enumerate(data.tracks.values()) if any(n in tracks and tracks[n].own for n in behind)
        ]:
            layout = Layout("estimate", self.layout.clock, (), targets, history=1)
            grid, rows = self._grid(layout, np.tile(probed, len(times)), times.repeat(len(probed)))
            readings[:, probed] = grid.seen(rows).reshape(len(times), len(probed), len(targets))
        by, sites = data.study.task.neighbours, list(data.tracks)
        labels = data.attributes.attribute(by, sites) if data.attributes and isinstance(by, str) else [""] * len(sites)
        return Neighbours.of(sensor.names, readings, np.unique(labels, return_inverse=True)[1], moment, at.site)

    @cached_property
    def _sheets(self) -> list[tuple[Sheet, Bools, Ints]]:
        number, source = self.rows["sheet"].to_numpy(), self.rows["source"].to_numpy()
        return [(sheet, number == i, source[number == i]) for i, sheet in enumerate(self.data.sheets)]

    @cached_property
    def _session(self) -> Ints | None:
        """Rows of one named session share a number; so do rows of one site and time, which are replicates."""
        named = pl.col("session").is_not_null()
        alone = pl.format("{} {}", "site", "time") if self.layout.timed else pl.int_range(pl.len()).cast(pl.String)
        numbers = self.rows.select(
            pl.struct(named, pl.coalesce("session", alone).alias("key")).rank("dense")
        ).to_series()
        return None if numbers.n_unique() == len(numbers) else numbers.to_numpy().astype(np.int64)

    def _moments(self, chosen: Bools) -> Moments:
        row = np.flatnonzero(chosen & self.rows["predicted"].to_numpy())
        site, time = self.rows["site"].to_numpy()[row], self.rows["time"].to_numpy()[row]
        kept = np.ones(len(row), dtype=bool)
        for number, name in enumerate(self.data.tracks if self.data.breaks.periods else ()):
            for period in self.data.breaks.of(name):
                kept &= ~(
                    (site == number) & (period.start <= time) & (time <= period.end) & (period.start < period.end)
                )
        return Moments(site[kept], time[kept], row[kept])

    def _grid(self, layout: Layout, site: Ints, time: Ints) -> tuple[Grid, Ints]:
        """The series before some moments, and the row of the last whole step at each: a blank one at a break."""
        data = self.data
        if not layout.series:
            return Grid.blank(tuple(data.tracks)), np.zeros(len(site), dtype=np.int64)
        cell = layout.clock.cell(time + 1) - 1
        moments = {name: np.unique(cell[site == number]) for number, name in enumerate(data.tracks)}
        grid = to_grid(data.study, layout, data.tracks, moments, data.breaks)
        stretches, blank = grid.stretches, layout.history - 1
        if not len(stretches.site):
            return grid, np.full(len(site), blank)
        at = (
            np.searchsorted(_keys(stretches.site, (stretches.cell + blank) * 1000), _keys(site, cell * 1000), "right")
            - 1
        )
        found = (at >= 0) & (stretches.site[at] == site) & (cell < stretches.cell[at] + stretches.length[at])
        return grid, np.where(found, stretches.row[at] + cell - stretches.cell[at], blank)

    def _day_means(self, names: Sequence[str], site: Ints, time: Ints) -> Floats:
        """[moment, name] logged variables over the last 24 hours."""
        study, steps = self.data.study, max(1, round(self.layout.clock.steps_per_day))
        series = tuple(column_of(name, study.variable(name)) for name in names)
        grid, rows = self._grid(Layout("estimate", self.layout.clock, (), series, history=steps), site, time)
        parts = np.array_split(rows, 1 + len(rows) * steps // 1_000_000)
        return np.concatenate([mean(grid.windows(steps)[part + 1 - steps], axis=1) for part in parts])

    def _latest(self, chosen: Bools, since: Ints, at: Moments, count: int) -> Ints:
        """[moment, count] the last of the `chosen` rows that count from `since`, with no break after them; or -1."""
        site, time = self.rows["site"].to_numpy(), self.rows["time"].to_numpy()
        rows = np.flatnonzero(chosen & self.rows["placed"].to_numpy())
        if not len(rows):
            return np.full((len(at.site), count), -1)
        rows = rows[np.argsort(_keys(site[rows], since[rows]), kind="stable")]
        place = (
            np.searchsorted(_keys(site[rows], since[rows]), _keys(at.site, at.time), "right")[:, None]
            - 1
            - np.arange(count)
        )
        found = rows[place.clip(min=0)]
        valid = (place >= 0) & (site[found] == at.site[:, None])
        for number, name in enumerate(self.data.tracks if self.data.breaks.periods else ()):
            mine = at.site == number
            valid[mine] &= ~self.data.breaks.between(name, time[found[mine]], at.time[mine, None])
        return np.where(valid, found, -1)

    def block(self, sensor: Sensor, at: Moments) -> Block:
        if sensor.name == NEIGHBOURS:
            return self._neighbours(sensor, at)
        own = at.row >= 0
        values = np.full((len(own), len(sensor.columns)), np.nan, dtype=np.float32)
        if sensor.kind == "spectrum":
            for sheet, mine, _ in self._sheets:
                if sheet.spectrum.width and (here := np.append(mine, False)[at.row]).any():
                    values[here] = _spectra(sheet, sensor)[self.rows["source"].to_numpy()[at.row[here]]]
        else:
            values[own] = self.table(sensor.columns)[at.row[own]]
            for k, column in enumerate(sensor.columns if self.layout.timed else ()):
                if (lacking := np.isnan(values[:, k])).any():
                    values[lacking, k] = self._standing(column, at.take(lacking))
        present = ~np.isnan(values).all(axis=1)
        return Block(sensor.names, sensor.encoded(values), np.where(present, np.arange(len(own)), -1))

    def _standing(self, column: Column, at: Moments) -> Floats:
        """A feature that a moment's own row lacks: the latest reading that still stands, or else the log's last day.

        Any variable of the same quantity and solution serves, such as a hand meter's drain EC for the lab's.
        """
        study, time = self.data.study, self.rows["time"].to_numpy()
        twins = [name for name in study.twins(column.name) if name not in study.task.targets]
        values, newest = np.full(len(at.site), np.nan, dtype=np.float32), np.full(len(at.site), np.iinfo(np.int64).min)
        for sheet, mine, _ in self._sheets if len(time) else ():
            settings = sheet.settings
            stands = micros(study.task.span(settings.valid_for)) or _STANDS[column.quantity in _FLEETING]
            for name in (name for name in twins if name in sheet.values):
                known = self.table([replace(column, name=name)])[:, 0]
                # A blank cell in a row that is itself predicted means that nothing was measured then.
                if not (usable := ~np.append(mine, False)[at.row] | (name != column.name)).any():
                    continue
                row = self._latest(mine & ~np.isnan(known), time, at, 1)[:, 0]
                fresh = usable & (row >= 0) & (at.time - time[row] <= stands) & (time[row] > newest)
                values[fresh], newest[fresh] = known[row[fresh]], time[row[fresh]]
        logged = [name for name in twins if any(name in log.channels for log in self.data.logs)]
        if logged and (lacking := np.isnan(values)).any():
            values[lacking] = mean(self._day_means(logged, at.site[lacking], at.time[lacking]), axis=1)
        return values

    def _earlier(self, at: Moments, *, hindsight: bool) -> Earlier:
        layout, task, time = self.layout, self.data.study.task, self.rows["time"].to_numpy()
        values, since = self.table(layout.earlier), time.copy()
        for sheet, mine, _ in () if hindsight else self._sheets:
            since[mine] += micros(task.span(sheet.settings.delay))
        if (at.row >= 0).any():  # moments are all observations, or none is
            since[since == time] += 1000  # not its own row, nor a replicate of it
        # Daily hand readings must not crowd the analyses out.
        readings = {name for feature in task.snapshot for name in self.data.study.twins(feature)}
        results = [column.name not in readings for column in layout.earlier]
        index = self._latest((~np.isnan(values[:, results])).sum(axis=1) > 0, since, at, _MOST_EARLIER)
        if self._session is not None:
            index[(at.row >= 0)[:, None] & (self._session[index] == self._session[at.row, None])] = -1
        newest_first = np.argsort(np.append(-time, np.iinfo(np.int64).max)[index], axis=1, kind="stable")
        index = np.take_along_axis(index, newest_first, axis=1)
        used = np.unique(index[index >= 0])
        context = np.full((len(used), len(layout.logged)), np.nan, dtype=np.float32)
        if context.size:
            names = [column.name.removesuffix(" (log)") for column in layout.logged]
            context = self._day_means(names, self.rows["site"].to_numpy()[used], time[used])
        return Earlier(
            tuple(column.name for column in (*layout.earlier, *layout.logged)),
            np.hstack([values[used], context]),
            np.where(index < 0, -1, np.searchsorted(used, index)),
            time[used],
        )


def _spectra(sheet: Sheet, sensor: Sensor) -> Floats:
    values, wanted = sheet.spectrum.to_numpy(), np.array(sensor.bands or sensor.names, dtype=float)
    values = np.where(error_codes(values), np.float32(np.nan), values)
    values = resampled(values, np.array(sheet.spectrum.columns, dtype=float), wanted, sheet.name)
    return preprocessed(values, wanted, sensor.steps)[0] if sensor.steps else values


def _numbers(sheet: Sheet, column: Column) -> Floats:
    cells = sheet.values[column.name]
    if not column.levels:
        if cells.dtype == pl.String and cells.count():
            raise RootzoneError(
                f"{sheet.name}: '{column.name}' holds text such as {cells.drop_nulls()[0]!r}, and was trained on "
                f"as a number."
            )
        return cells.cast(pl.Float32).to_numpy()
    keys = pl.select(same_label(pl.lit(pl.Series(column.levels)))).to_series()
    numbers = same_label(pl.lit(cells.cast(pl.String))).replace_strict(
        keys, range(len(keys)), default=None, return_dtype=pl.Float32
    )
    return pl.select(numbers).to_series().to_numpy()
