"""Choosing the advice that a source allows, and printing and saving it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.runs.folder import Record, read_record
from rootzone.runs.writing import check_free, staged, write_csv
from rootzone.samples.clock import HOUR, Clock
from rootzone.samples.dataset import Dataset
from rootzone.samples.loading import read_dataset
from rootzone.samples.sources import Data, Sources
from rootzone.study import Study, StudySource, load_study
from rootzone.study.advice import Advice
from rootzone.study.data import Variable
from rootzone.workflows.advise import feed, water
from rootzone.workflows.advise.classes import check_warned, class_warnings
from rootzone.workflows.predict import predict
from rootzone.workflows.run import Run

_FILES = {"items": "advice.csv"} | {name: f"{name}.csv" for name in ("recipe", "supply", "dry", "plans", "warnings")}


@dataclass(frozen=True)
class Advised:
    """A table has no rows where the source does not allow it. `docs/advice.md` lists the columns."""

    items: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=feed.ITEMS))
    """site, date, reference_ec, item, unit, value, low, high, days_old (null for an estimate), at_reference_ec,
    target, target_from, action, change (% of the supply), reason"""
    recipe: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=feed.RECIPE))
    """site, ion, feed, feed_from, advised (%), corrected; in mmol/L"""
    supply: pl.DataFrame = field(default_factory=pl.DataFrame)
    dry: pl.DataFrame = field(default_factory=pl.DataFrame)
    plans: pl.DataFrame = field(default_factory=pl.DataFrame)
    warnings: pl.DataFrame = field(default_factory=pl.DataFrame)
    remarks: tuple[str, ...] = ()
    """What was not advised on, and why."""
    timezone: str = "UTC"

    def __str__(self) -> str:
        lines = feed.feed_lines(self.items, self.recipe)
        for title, table in {"Warnings": self.warnings, "Dry times": self.dry, "Supply": self.supply}.items():
            if len(table):
                lines += [title, *(f"  {_who(row)}: {row['words']}" for row in table.iter_rows(named=True)), ""]
        return "\n".join([*lines, *_plan_lines(self.plans), *self.remarks]).rstrip()

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write advice.csv and recipe.csv, supply.csv, dry.csv, plans.csv and warnings.csv, as far as there are any."""
        check_free(Path(out), _FILES.values(), overwrite=overwrite)
        clock = Clock(HOUR, self.timezone)
        with staged(Path(out)) as folder:
            folder.mkdir()
            for key, name in _FILES.items():
                table = getattr(self, key)
                # No warning is an answer too, and so is a site's advice with no recipe.
                if {"recipe": len(self.items), "warnings": table.width}.get(key, len(table)):
                    times = table.select(pl.selectors.datetime())
                    write_csv(table.with_columns(clock.text(one).alias(one.name) for one in times), folder / name)


def advise(
    source: StudySource | Run | Any,
    *,
    data: Data | None = None,
    settings: StudySource | None = None,
    unit: str | None = None,
    plans: Any = None,
) -> Advised:
    """Advise each site, as of the last moment of its data.

    `source` is a lab sheet (a file or frame, with ions in `unit` where its headers state none), a study, or a run with
    its new `data`. `settings` is a study whose `[advice]` to use in place of the source's own. `plans` is a file or
    frame of irrigation shots, for a forecast run to compare.
    """
    path = Path(source) if isinstance(source, str | PathLike) else None
    own = load_study(settings).advice if settings else None
    if isinstance(source, Run) or (path and path.is_dir()):
        record = source._record if isinstance(source, Run) else read_record(Path(str(path)))
        if data is None:
            raise RootzoneError("Advice from a run needs the latest files. Give their folder with --data.")
        return _of_run(record, data, own or record.study.advice, plans)
    if plans is not None:
        raise RootzoneError("Plans are compared by a forecast. Give the folder that `fit` wrote, and --data.")
    if isinstance(source, Mapping | Study) or (path and path.suffix.lower() == ".toml"):
        study = load_study(source)
        dataset = feed.read_observations(study, data)
        found = _with_supply(_of_analyses(dataset, own or study.advice), Sources(study, data), own or study.advice)
    else:
        dataset = feed.read_lab_sheet(source, unit)
        found = _of_analyses(dataset, own or dataset.study.advice)
    if found.items.is_empty() and found.supply.is_empty():
        raise RootzoneError(_no_analysis(dataset))
    _check_sites(own or dataset.study.advice, [*dataset.tracks, *found.supply.get_column("site", default=[])])
    return found


def _of_analyses(dataset: Dataset, settings: Advice, record: Record | None = None) -> Advised:
    return Advised(*feed.feed_tables(dataset, record, settings), timezone=dataset.clock.timezone)


def _with_supply(found: Advised, sources: Sources, settings: Advice) -> Advised:
    """A fault in the logs for the supply does not withhold the other advice."""
    try:
        return replace(found, supply=water.supply_table(sources, settings))
    except RootzoneError as error:
        if not (len(found.items) or len(found.dry) or len(found.plans) or found.warnings.width):
            raise
        return replace(found, remarks=(*found.remarks, f"No advice on the supply. {error}"))


def _of_run(record: Record, data: Data, settings: Advice, plans: Any) -> Advised:
    layout, study = record.layout, record.study
    found, dataset = Advised(timezone=layout.clock.timezone), None
    if plans is not None or feed.estimates_ions(layout):
        dataset = read_dataset(Sources(study, data, beside_study=False))
        found = _of_analyses(dataset, settings, record) if feed.estimates_ions(layout) else found
        if plans is not None:
            found = replace(found, plans=water.plan_table(record, dataset, plans, settings))
    if layout.kind == "forecast":
        found = _with_dry_times(found, record, data, settings)
    elif layout.classes:
        found = _with_warnings(found, record, data, settings)
    found = _with_supply(found, Sources(study, data, beside_study=False), settings)
    if any(map(len, (found.items, found.supply, found.dry, found.plans))) or layout.classes:
        return found
    if layout.kind == "forecast":
        raise RootzoneError(f"{study.label}: there is nothing to advise on. {' '.join(found.remarks)}")
    if dataset:
        raise RootzoneError(_no_analysis(dataset))
    raise RootzoneError("This run estimates no ions, and has no supply and drain. Give one that does, or a lab sheet.")


def _with_dry_times(found: Advised, record: Record, data: Data, settings: Advice) -> Advised:
    targets = [target.name for target in record.layout.targets]
    named = {name for one in (settings, *settings.stages.values()) for name in one.dry}  # type: ignore[attr-defined]
    # A file of settings may serve several runs, so any variable of the study may have a threshold.
    for name in sorted(name for name in named - set(targets) if record.study.variable(name) == Variable()):
        raise RootzoneError(f"`advice.dry` names '{name}', which is no variable of this run. {suggest(name, targets)}")
    if named & set(targets):
        forecast = predict(record, data, None, None, False)
        found = replace(found, dry=water.dry_table(forecast, settings, found.timezone))
    if len(found.dry):
        return found
    remark = f"No dry threshold holds for {' or '.join(targets)}. Set one in [advice]: dry = {{ {targets[0]} = ... }}."
    return replace(found, remarks=(*found.remarks, remark))


def _with_warnings(found: Advised, record: Record, data: Data, settings: Advice) -> Advised:
    check_warned(record.layout, settings, record.study.label)
    predicted = predict(record, data, None, None, False)
    warnings, judged = class_warnings(predicted, record.layout, settings), predicted["value"].count()
    if not judged:
        remarks = [f"Nothing was classified: give rows with their inputs, and '{record.layout.targets[0].name}' blank."]
    else:
        remarks = [f"No warning passes a probability of {settings.warn_above:.0%}."] * warnings.is_empty()
        remarks += [f"{len(predicted) - judged} row(s) had nothing to classify by."] * (judged < len(predicted))
    return replace(found, warnings=warnings, remarks=(*found.remarks, *remarks))


def _check_sites(settings: Advice, known: Iterable[str]) -> None:
    sites = list(known)
    for key, stage in settings.stages.items():
        for site in set(stage.sites) - set(sites):
            raise RootzoneError(f"`advice.stages.{key}` names the unknown site '{site}'. {suggest(site, sites)}")


def _no_analysis(dataset: Dataset) -> str:
    logs = " For tomorrow's supply, declare a log's irrigation and drain." * (not dataset.sheets)
    return (
        f"{' or '.join(sheet.name for sheet in dataset.sheets) or dataset.study.label}: there is no analysis "
        f'of the drain or substrate. Declare its ions, such as K = {{ quantity = "K", unit = "mmol/L" }}.{logs}'
    )


def _who(row: dict[str, Any]) -> str:
    return ", ".join(filter(None, (row["site"], row.get("id"))))


def _plan_lines(plans: pl.DataFrame) -> list[str]:
    lines = []
    for (site,), own in plans.group_by("site", maintain_order=True) if len(plans) else ():
        lines.append(f"Plans for {site}")
        for (plan,), rows in own.group_by("plan", maintain_order=True):
            caution = rows["caution"][0] or ""
            lines.append(f"  {plan}: {rows['water'][0]:.3g} {rows['water_unit'][0]}")
            lines += [f"    {words.removesuffix(caution).rstrip()}" for words in rows["words"]]
            lines += [f"    ! {caution}"] * bool(caution)
        lines.append("")
    return lines
