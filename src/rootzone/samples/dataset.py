"""A study's data, read and screened, and the samples that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.progress import track
from rootzone.samples.breaks import Breaks, read_breaks
from rootzone.samples.cells import Cells, to_cells
from rootzone.samples.clock import HOUR, Clock, micros, spoken
from rootzone.samples.gridding import read_cells, to_grid
from rootzone.samples.headers import Wish
from rootzone.samples.layout import Layout
from rootzone.samples.lines import Track, Tracks
from rootzone.samples.logs import Readings, read_series, without_excluded
from rootzone.samples.samples import Samples, at_rows, forecast_origins
from rootzone.samples.sheets import Sheet, read_sheet, screened_sheet
from rootzone.samples.sites import ONLY_SITE, SiteTable, natural
from rootzone.samples.sources import Sources
from rootzone.samples.variables import FittedCalibration, calibrated, column_of, fit_calibrations, with_stated
from rootzone.study import Study

_MAX_GAP = 2 * HOUR


@dataclass(frozen=True)
class Dataset:
    study: Study
    """Resolved: with the units, depths and calibrations that the files gave."""
    logs: tuple[Cells, ...]
    tracks: Mapping[str, Tracks]
    """By site."""
    calibrations: tuple[FittedCalibration, ...]
    breaks: Breaks
    clock: Clock
    sheets: tuple[Sheet, ...] = ()

    @property
    def tally(self) -> pl.DataFrame:
        parts = [part.tally for part in (*self.logs, *self.sheets) if part.tally is not None]  # type: ignore[attr-defined]
        return pl.concat(parts) if parts else pl.DataFrame()

    @property
    def predicted(self) -> list[Sheet]:
        return [sheet for sheet in self.sheets if sheet.key in self.study.task.rows]

    @property
    def layout(self) -> Layout:
        study, task = self.study, self.study.task
        return Layout(
            task.kind,
            self.clock,
            tuple(column_of(name, study.variable(name)) for name in task.targets),
            tuple(column_of(name, study.variable(name)) for name in task.series),
            tuple(task.series.index(name) for name in task.known_ahead),
            task.steps(task.history),
            task.steps(task.horizon),
            task.steps(task.max_gap) if task.max_gap else _MAX_GAP // self.clock.step,
        )

    def samples(self, room: int = 0) -> Samples:
        """Every forecast that the data can check, on a grid with `room` for histories of that many steps too."""
        moments = {site: read_cells(tracks, self._behind_targets) for site, tracks in self.tracks.items()}
        self._check_step()
        layout = self.layout
        grid = to_grid(
            self.study, replace(layout, history=max(room, layout.history)), self.tracks, moments, self.breaks
        )
        return forecast_origins(layout, grid)

    def latest(self) -> Samples:
        """A forecast from the last target reading of each site that has one."""
        moments = {site: read_cells(tracks, self._behind_targets) for site, tracks in self.tracks.items()}
        layout = self.layout
        # A mean of probes or a running sum needs the past before the window; a logged column needs only the window.
        if not self.breaks.periods and not any(self.study.variable(column.name).parts for column in layout.series):
            moments = {site: cells[-1:] for site, cells in moments.items()}
        grid = to_grid(self.study, layout, self.tracks, moments, self.breaks)
        ends = grid.stretches.row + grid.stretches.length - 1 - layout.horizon
        return at_rows(layout, grid, ends[np.diff(grid.stretches.site, append=-1) != 0])

    @property
    def _behind_targets(self) -> list[str]:
        return self.study.needed(self.study.task.targets)

    def _check_step(self) -> None:
        for target in self.study.task.targets:
            behind = self.study.needed((target,))
            gaps = np.concatenate([np.diff(read_cells(tracks, behind)) for tracks in self.tracks.values()])
            if len(gaps) and np.mean(gaps == 1) < 0.1:
                usual = spoken(int(np.median(gaps)) * self.layout.clock.step)
                raise RootzoneError(
                    f"{self.study.label}: '{target}' is read about every {usual}, less often than the step of "
                    f"{self.study.task.step}. Use a `step` at least as long as the time between readings."
                )


@dataclass(frozen=True)
class Logs:
    """A study's logs as read, before a step is chosen."""

    sources: Sources
    study: Study
    readings: list[Readings]
    calibrations: tuple[FittedCalibration, ...]
    breaks: Breaks
    sheets: tuple[Sheet, ...]

    def screened(self, step: int, *, release: bool = False) -> Dataset:
        """With `release`, each log's readings are let go as soon as they are on the clock."""
        study, clock = self.study, Clock(step, self.study.timezone or "UTC")
        left = self.readings if release else list(self.readings)
        variables = {name: study.variable(name) for log in left for name in log.values.columns}
        logs = tuple(to_cells(left.pop(0), variables, clock) for _ in track(range(len(left)), "Screening"))
        tracks = _tracks(self.sources, logs, self.sheets)
        if self.sources.beside_study:
            self.breaks.check_sites(list(tracks), study.label)
        return Dataset(study, logs, tracks, self.calibrations, self.breaks, clock, self.sheets)


def read_logs(sources: Sources, names: tuple[str, ...], also: Wish | None = None) -> Logs:
    """The study's logs and observations: what the variables `names` need, and every column that `also` accepts."""
    study, task = sources.study, sources.study.task
    durations = tuple(series.duration for series in study.series.values() if series.duration)
    for name in durations:
        if study.quantity(name) != "irrigation_time":
            raise RootzoneError(
                f'{study.label}: declare how long events last: {name} = {{ quantity = "irrigation_time", unit = "s" }}.'
            )
    twins = {twin for feature in task.snapshot for twin in study.twins(feature)}
    observed = (
        ()
        if task.kind == "forecast"
        else (*task.targets, *task.snapshot, *filter(None, [task.photo]), *study.analysis.against)
    )
    logged = [name for name in study.needed((*names, *durations, *twins)) if not study.variable(name).parts]
    readings = [
        read_series(sources, key, logged, also) for key in track(list(study.series) * bool(logged or also), "Reading")
    ]
    tables = study.observations if also or task.kind != "forecast" else {}
    sheets = [read_sheet(sources, key, (*observed, *study.declared), also or (lambda _: False)) for key in tables]
    there = [name for part in (*readings, *sheets) for name in part.values.columns]  # type: ignore[attr-defined]
    # A saved run answers without a feature, and new rows need no column for their targets.
    needed = study.needed((*names, *durations, *observed * sources.beside_study, *there))
    for name in set(task.series) - {name for log in readings for name in log.values.columns}:
        if name in there:
            raise RootzoneError(f"{study.label}: '{name}' is in the observations, not in a log. Move it to `features`.")
    calibrations = fit_calibrations(sources, needed)
    study = study.model_copy(update={"variables": calibrated(study.variables, calibrations)})
    study, breaks = _resolved(study, needed, readings, sheets), read_breaks(sources)
    known = [*study.variables, *(name for part in (*readings, *sheets) for name in part.available)]  # type: ignore[attr-defined]
    for period in breaks.periods:
        for name in set(period.variables) - set(known):
            raise RootzoneError(f"{study.label}: '{period.name}' excludes the unknown '{name}'. {suggest(name, known)}")
    if observed and not task.rows:
        rows = tuple(sheet.key for sheet in sheets if set(task.targets) & set(sheet.values.columns))
        study = study.model_copy(update={"task": task.model_copy(update={"rows": rows})})
    used = [without_excluded(log, breaks) for log in readings if log.values.width]
    return Logs(
        sources, study, used, tuple(calibrations), breaks, tuple(screened_sheet(s, study, breaks) for s in sheets)
    )


def read_dataset(sources: Sources) -> Dataset:
    task = sources.study.task
    return read_logs(sources, task.series).screened(micros(task.span(task.step)) or HOUR, release=True)


def _resolved(study: Study, needed: list[str], readings: list[Readings], sheets: list[Sheet]) -> Study:
    variables = dict(study.variables)
    parts: list[Readings | Sheet] = [*readings, *sheets]
    for name in needed:
        variable = study.variable(name)
        if variable.derive:
            continue
        if variable.mean_of:
            first = variables[variable.parts[0]]
            if odd := [part for part in variable.parts if variables[part].quantity != first.quantity]:
                raise RootzoneError(
                    f"{study.label}: '{name}' averages '{odd[0]}' with another quantity. Correct `mean_of`."
                )
            own = variable.model_dump(include={"quantity", "unit", "depth"}, exclude_none=True)
            variables[name] = variable.model_copy(update=first.model_dump(include={"quantity", "unit", "depth"}) | own)
            if variables[name].quantity != first.quantity:
                raise RootzoneError(f"{study.label}: '{name}' and its probes differ in `quantity`. Give them the same.")
            continue
        if not any(name in part.values for part in parts):
            raise RootzoneError(
                f"{' or '.join(part.name for part in parts)}: there is no column '{name}'. "
                f"{suggest(name, (c for part in parts for c in part.available))} "
                "Correct the name in the study, or add the column (blank if there are no readings)."
            )
        stated = {unit: file for part in parts for unit, file in part.units.get(name, {}).items()}
        depth = next((log.depths[name] for log in readings if name in log.depths), None)
        variables[name] = with_stated(name, variable, stated, depth, study.label)
    return study.model_copy(update={"variables": variables})


def _tracks(sources: Sources, logs: tuple[Cells, ...], sheets: tuple[Sheet, ...]) -> dict[str, Tracks]:
    table = SiteTable.read(sources) if any(log.settings.per for log in logs) else None
    named = {key for log in logs if not log.settings.per for key in log.keys if key}
    named |= {site for sheet in sheets for site in sheet.rows["site"].drop_nulls().unique()}
    sites = natural(named or filter(None, table.ids if table else [ONLY_SITE]))
    tracks: dict[str, dict[str, Track]] = {site: {} for site in sites}
    for log in logs:
        keys = table.attribute(log.settings.per, sites) if table and log.settings.per else sites
        place = {key: i for i, key in enumerate(log.keys)}
        for site, key in zip(sites, keys, strict=True):
            if (i := place.get(key, place.get(""))) is None:
                continue
            for name, channel in log.channels.items():
                if name in tracks[site]:
                    raise RootzoneError(
                        f"Column '{name}' is in both {tracks[site][name].cells.name} and {log.name}. "
                        "In the study, `rename` one of them, or list the `columns` to take from each log."
                    )
                tracks[site][name] = Track(log, channel, log.of(i))
    return dict(tracks)
