"""A study's data, read and screened, and the samples that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.progress import track
from rootzone.samples.cells import Cells, to_cells
from rootzone.samples.clock import Clock, micros, spoken
from rootzone.samples.gridding import Track, Tracks, read_cells, to_grid
from rootzone.samples.layout import Layout
from rootzone.samples.logs import Readings, read_series
from rootzone.samples.samples import Samples, at_rows, forecast_origins
from rootzone.samples.sites import ONLY_SITE, SiteTable, natural
from rootzone.samples.sources import Sources
from rootzone.samples.variables import FittedCalibration, calibrated, column_of, fit_calibrations, with_stated
from rootzone.study import Study

_MAX_GAP = timedelta(hours=2)


@dataclass(frozen=True)
class Dataset:
    study: Study
    """Resolved: with the units, depths and calibrations that the files gave."""
    logs: tuple[Cells, ...]
    tracks: Mapping[str, Tracks]
    """By site."""
    calibrations: tuple[FittedCalibration, ...]

    @property
    def tally(self) -> pl.DataFrame:
        return pl.concat(log.tally for log in self.logs)

    @property
    def layout(self) -> Layout:
        study, task = self.study, self.study.task
        step = task.span(task.step)
        return Layout(
            task.kind,
            Clock(micros(step), study.timezone or "UTC"),
            tuple(column_of(name, study.variable(name)) for name in task.targets),
            tuple(column_of(name, study.variable(name)) for name in task.series),
            tuple(task.series.index(name) for name in task.known_ahead),
            task.steps(task.history),
            task.steps(task.horizon),
            task.steps(task.max_gap) if task.max_gap else _MAX_GAP // step,
        )

    def samples(self, room: int = 0) -> Samples:
        """Every forecast that the data can check, on a grid with `room` for histories of that many steps too."""
        moments = {site: read_cells(tracks, self._behind_targets) for site, tracks in self.tracks.items()}
        self._check_step()
        layout = self.layout
        grid = to_grid(self.study, replace(layout, history=max(room, layout.history)), self.tracks, moments)
        return forecast_origins(layout, grid)

    def latest(self) -> Samples:
        """A forecast from the last target reading of each site that has one."""
        moments = {site: read_cells(tracks, self._behind_targets) for site, tracks in self.tracks.items()}
        layout = self.layout
        # A mean of probes needs their whole past, to know how far apart they stand; a window needs only itself.
        if not any(self.study.variable(column.name).mean_of for column in layout.series):
            moments = {site: cells[-1:] for site, cells in moments.items()}
        grid = to_grid(self.study, layout, self.tracks, moments)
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


def read_dataset(sources: Sources) -> Dataset:
    study = sources.study
    needed = study.needed(study.task.series)
    calibrations = fit_calibrations(sources, needed)
    study = study.model_copy(update={"variables": calibrated(study.variables, calibrations)})
    logged = [name for name in needed if not study.variable(name).parts]
    readings = [read_series(sources, name, logged) for name in track(list(study.series), "Reading")]
    study = _resolved(study, needed, readings)
    clock = Clock(micros(study.task.span(study.task.step)), study.timezone or "UTC")
    variables = {name: study.variable(name) for name in logged}
    used = [log for log in readings if log.values.width]
    readings.clear()
    logs = tuple(to_cells(used.pop(0), variables, clock) for _ in track(range(len(used)), "Screening"))
    return Dataset(study, logs, _tracks(sources, logs), tuple(calibrations))


def _resolved(study: Study, needed: list[str], readings: list[Readings]) -> Study:
    variables = dict(study.variables)
    for name in needed:
        variable = study.variable(name)
        if variable.parts:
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
        if not any(name in log.values for log in readings):
            files = " or ".join(log.name for log in readings)
            raise RootzoneError(
                f"{files}: there is no column '{name}'. "
                f"{suggest(name, (c for log in readings for c in log.available))} "
                "Correct the name in the study, or add the column (blank if there are no readings)."
            )
        stated = {unit: file for log in readings for unit, file in log.units.get(name, {}).items()}
        depth = next((log.depths[name] for log in readings if name in log.depths), None)
        variables[name] = with_stated(name, variable, stated, depth, study.label)
    return study.model_copy(update={"variables": variables})


def _tracks(sources: Sources, logs: tuple[Cells, ...]) -> dict[str, Tracks]:
    table = SiteTable.read(sources) if any(log.settings.per for log in logs) else None
    named = {key for log in logs if not log.settings.per for key in log.keys if key}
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
