"""`check`: what a study's data holds, what is wrong with it, and the grower's daily figures."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import polars as pl

from rootzone.analysis import completeness
from rootzone.analysis.daily import SCHEMA, daily_figures, wide, with_figures
from rootzone.analysis.survival import forecast_survival, observed_survival
from rootzone.errors import RootzoneError
from rootzone.report.check_page import Survey, check_page, summary
from rootzone.report.page import write_page
from rootzone.runs.writing import CHARTS, check_free, staged, write_csv
from rootzone.samples.clock import micros
from rootzone.samples.dataset import Dataset, Logs
from rootzone.samples.doubts import Doubt, all_doubts
from rootzone.samples.loading import read_logs
from rootzone.samples.observed import Observed
from rootzone.samples.observed_layout import observed_layout
from rootzone.samples.sources import Data, Sources
from rootzone.samples.timeline import natural_step, timelines
from rootzone.study import StudySource, load_study
from rootzone.study.data import Variable
from rootzone.workflows.folds import plan_folds

PAGE, _DAILY = "check.html", "daily.csv"
_GAPS = dict.fromkeys(["start", "end"], pl.Datetime("us", "UTC")) | {"hours": pl.Float64}
_FILES = (PAGE, _DAILY, CHARTS)


class Check:
    """The findings of `rootzone.check`."""

    def __init__(self, found: Survey) -> None:
        self._found, clock = found, found.dataset.clock
        self.verdict, self.details = summary(found)
        self.warnings = [doubt.message for doubt in found.doubts]
        self.ok = not any(doubt.fatal for doubt in found.doubts)
        """False if `fit` would refuse the data."""
        self.coverage = found.coverage.with_columns(clock.zoned(found.coverage[end]) for end in ("first", "last"))
        self.gaps = found.gaps.with_columns(clock.zoned(found.gaps[end]) for end in ("start", "end"))
        self.samples = found.survival
        self.daily = found.daily
        """site, date, figure, variable, unit, value"""

    def __repr__(self) -> str:
        return f"<Check: {self.verdict}>"

    def save(self, out: str | PathLike[str]) -> Path:
        """Write the page, its charts and the daily table to a folder, in place of an earlier check there."""
        check_free(Path(out), _FILES, overwrite=True)
        with staged(Path(out)) as folder:
            folder.mkdir()
            write_page(check_page(self._found), folder / PAGE)
            write_csv(wide(self.daily.with_columns(pl.col("value").round_sig_figs(6))), folder / _DAILY)
        return Path(out) / PAGE


def check(study: StudySource, out: str | PathLike[str] | None = None, *, data: Data | None = None) -> Check:
    """Look at every variable that the study declares or its task uses; at every column, if it has neither."""
    study = load_study(study)
    if study.captures and not (study.series or study.observations or study.task.targets):
        raise RootzoneError(f"{study.label}: it has captures and no task. `rootzone extract` checks those.")
    if not (study.series or study.observations or study.captures):
        raise RootzoneError(f'{study.label}: there is no data to check. Add [series.log] with path = "log.csv".')
    if out is not None:
        check_free(Path(out), _FILES, overwrite=True)
    sources, named = Sources(study, data), tuple(dict.fromkeys([*study.declared, *study.task.series]))
    logs = read_logs(sources, named, lambda name: not (named or study.variables) or study.variable(name) != Variable())
    if not logs.readings and not logs.sheets:
        raise RootzoneError(f"{study.label}: no column of its logs is a declared variable. Correct [variables].")
    logged = [name for log in logs.readings for name in log.values.columns]
    names = logs.study.needed((*(name for name in named if name in logged or study.variable(name).parts), *logged))
    paces = {n: 0 if log.settings.rows else log.step for log in logs.readings for n in log.values.columns}
    dataset = logs.screened(natural_step(logs.readings))
    doubts, survival = all_doubts(dataset), None
    if study.task.targets:
        survival = _survival(logs, dataset, doubts)
    logs.readings.clear()

    plan = with_figures(dataset.study, names, paces)
    parts, clock = [], dataset.clock
    for line in timelines(replace(dataset, study=plan.study), [*names, *plan.origins]) if names else ():
        own = replace(line, columns=line.columns[: len(names)], values=line.values[:, : len(names)])
        surveys = (completeness.coverage, completeness.coverage_by_day, completeness.gaps)
        parts.append([*(survey(own, clock) for survey in surveys), daily_figures(line, plan, clock)])
    parts = parts or [
        [
            pl.DataFrame(schema=completeness.SCHEMA),
            pl.DataFrame(),
            pl.DataFrame(schema=_GAPS),
            pl.DataFrame(schema=SCHEMA),
        ]
    ]
    coverage, by_day, gaps, daily = map(pl.concat, zip(*parts, strict=True))
    found = Check(Survey(dataset, doubts, coverage, by_day, gaps, daily, survival))
    if out is not None:
        found.save(out)
    return found


def _survival(logs: Logs, fine: Dataset, doubts: list[Doubt]) -> pl.DataFrame | None:
    """The task's samples by site. What would stop `fit` joins the doubts."""
    task, survival = logs.study.task, None
    step = micros(task.span(task.step)) or fine.clock.step
    dataset = fine if step == fine.clock.step else logs.screened(step)
    try:
        if task.kind == "forecast":
            survival = forecast_survival(dataset, samples := dataset.samples())
        else:
            observed = Observed(dataset, observed_layout(dataset))
            survival = observed_survival(observed, samples := observed.samples(observed.labelled()))
        plan_folds(samples, logs.study.split, logs.sources)
    except RootzoneError as error:
        doubts.append(Doubt(str(error), fatal=True))
    return survival
