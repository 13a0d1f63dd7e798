"""`advise`: what to change in the feed, from lab results alone or from a run's estimate."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rootzone.agronomy.advice import SEND, Level
from rootzone.agronomy.balance import MAIN_IONS, ec_of, looks_molar
from rootzone.analysis.feed import Site
from rootzone.errors import RootzoneError, suggest
from rootzone.ions import IONS
from rootzone.runs.folder import Record, read_record
from rootzone.runs.writing import check_free, staged, write_csv
from rootzone.samples.analyses import Analysis, analyses
from rootzone.samples.clock import DAY, HOUR
from rootzone.samples.dataset import Dataset
from rootzone.samples.doubts import refuse_fatal, unit_doubts
from rootzone.samples.loading import read_dataset, read_logs
from rootzone.samples.observed import Moments, Observed
from rootzone.samples.sources import Data, Sources
from rootzone.study import Study, StudySource, load_study
from rootzone.study.advice import Advice
from rootzone.study.task import NO_TASK
from rootzone.workflows.lab_sheet import sheet_study
from rootzone.workflows.run import Run
from rootzone.workflows.season import spans

_RECIPE = {"site": pl.String, "ion": pl.String, "feed": pl.Float64, "feed_from": pl.String}
_RECIPE |= {"advised": pl.Float64, "corrected": pl.Float64}
_FILES = ("advice.csv", "recipe.csv")
Estimates = dict[str, tuple[int, dict[str, Level]]]
"""By site: the moment, and the ions then."""


@dataclass(frozen=True)
class Advised:
    items: pl.DataFrame
    """site, date, reference_ec, item, unit, value, low, high, days_old (null for an estimate), at_reference_ec,
    target, target_from, action, change (% of the supply), reason"""
    recipe: pl.DataFrame
    """site, ion, feed, feed_from, advised (%), corrected; in mmol/L"""

    def __str__(self) -> str:
        lines = []
        for (site,), own in self.items.group_by("site", maintain_order=True):
            origins = " and ".join(own["target_from"].drop_nulls().unique(maintain_order=True)) or "none"
            when = f" on {own['date'][0]}" * bool(own["date"][0])
            lines.append(f"{site}{when}. Targets, at EC {own['reference_ec'][0]:.1f}: {origins}.")
            for row in own.filter(pl.col("action") != "no target").iter_rows(named=True):
                action = f"{row['action']} the supply by {abs(row['change']):g}%" if row["change"] else row["action"]
                age = {None: " (estimate)", 0: ""}.get(row["days_old"], f" ({row['days_old']} d old)")
                lines.append(
                    f"  {row['item']:4}{row['value']:7.3g} {row['unit'] or '':6}{age} {action}: {row['reason']}"
                )
            if unjudged := own.filter(action="no target")["item"].to_list():
                lines.append(f"  No target for {', '.join(unjudged)}.")
            lines += _recipe_lines(self.recipe.filter(site=site))
            if SEND in own["action"]:
                lines.append("  Send a sample now.")
            lines.append("")
        return "\n".join(lines).rstrip()

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write advice.csv and recipe.csv to a folder."""
        check_free(Path(out), _FILES, overwrite=overwrite)
        with staged(Path(out)) as folder:
            for name, table in zip(_FILES, (self.items, self.recipe), strict=True):
                write_csv(table, folder / name)


def advise(
    source: StudySource | Run | Any,
    *,
    data: Data | None = None,
    settings: StudySource | None = None,
    unit: str | None = None,
) -> Advised:
    """Advise each site, as of the last moment of its data.

    `source` is a lab sheet (a file or frame, with ions in `unit` where its headers state none), a study, or a run with
    its new `data`. `settings` is a study whose `[advice]` to use in place of the source's own.
    """
    path = Path(source) if isinstance(source, str | PathLike) else None
    estimates: Estimates = {}
    if isinstance(source, Run) or (path and path.is_dir()):
        record = source._record if isinstance(source, Run) else read_record(Path(str(path)))
        if record.layout.kind != "estimate" or not any(target.quantity in IONS for target in record.layout.targets):
            raise RootzoneError("This run estimates no ions. Give one that does, or a lab sheet.")
        if data is None:
            raise RootzoneError("Advice from a run needs the latest files. Give their folder with --data.")
        dataset = read_dataset(Sources(record.study, data, beside_study=False))
        estimates = _estimates(record, dataset)
    elif isinstance(source, Mapping | Study) or (path and path.suffix.lower() == ".toml"):
        dataset = _observations(load_study(source), data)
    else:
        dataset = _sheet(source, unit)
    _check_units(dataset)
    return _advised(dataset, estimates, (load_study(settings) if settings else dataset.study).advice)


def _check_units(dataset: Dataset) -> None:
    """Stricter than for a fit: advice can rest on a single row."""
    refuse_fatal(unit_doubts(dataset))
    for tally in (sheet.tally for sheet in dataset.sheets if sheet.tally is not None):
        for row in tally.filter(pl.col("out_of_range") > 0, 2 * pl.col("out_of_range") >= pl.col("readings")).rows(
            named=True
        ):
            unit = dataset.study.variable(row["variable"]).unit
            raise RootzoneError(f"{row['log']}: '{row['variable']}' is impossible in {unit}. Correct it, or its unit.")


def _observations(study: Study, data: Data | None) -> Dataset:
    sources = Sources(study, data)
    sources.study = study.model_copy(update={"task": NO_TASK, "series": {}})
    return read_logs(sources, (), lambda _: False).screened(HOUR)


def _sheet(source: Any, unit: str | None) -> Dataset:
    tables, assumed = sheet_study(source, unit)
    dataset = _observations(load_study(tables), dict.fromkeys(tables["observations"], source))
    found = [one for sheet in dataset.sheets for one in analyses(sheet, dataset.study)]
    # The five largest ions carry enough of the EC to tell the unit.
    full = [one for one in found if one.values.keys() >= {"solution_ec", *MAIN_IONS} - {"PO4"}]
    agreeing = [one for one in full if looks_molar(one.ions, one.ec)]
    if assumed and len(agreeing) <= len(full) / 2:
        raise RootzoneError(
            f"{dataset.sheets[0].name}: its headers state no unit, and its ions and EC do not show that it is mmol/L. "
            "Give --unit mmol/L, meq/L or mg/L."
        )
    return dataset


def _estimates(record: Record, dataset: Dataset) -> Estimates:
    observed, layout = Observed(dataset, record.layout), record.layout
    site, _, time = np.array(spans(observed), dtype=np.int64).reshape(-1, 3).T
    samples = observed.samples(Moments.between(site, time))
    answers = np.stack(list(record.predictor.answers(samples).values()), axis=-1)[:, 0]
    ions = [(k, t) for k, t in enumerate(layout.targets) if t.quantity in IONS and t.of != "feed"]
    return {
        name: (moment, {str(t.quantity): Level(*(own[k] * t.scale).tolist(), estimated=True) for k, t in ions})  # type: ignore[misc]
        for name, moment, own in zip(samples.site_names, time.tolist(), answers, strict=True)
    }


def _advised(dataset: Dataset, estimates: Estimates, settings: Advice) -> Advised:
    clock, sites = dataset.clock, list(dataset.tracks)
    for key, stage in settings.stages.items():
        for site in set(stage.sites) - set(sites) if not estimates else ():
            raise RootzoneError(f"`advice.stages.{key}` names the unknown site '{site}'. {suggest(site, sites)}")
    by_site: dict[str | None, list[Analysis]] = {}
    for one in (one for sheet in dataset.sheets for one in analyses(sheet, dataset.study)):
        by_site.setdefault(one.site, []).append(one)
    items, recipes = [], []
    for site in sites:
        own = sorted([*by_site.get(None, []), *by_site.get(site, [])], key=lambda one: one.time or 0)
        root_zone = _of_the_root_zone(own, site)
        time, levels = estimates.get(site, (root_zone[-1].time if root_zone else None, {}))
        fresh = {name for one in root_zone if one.time and time and time - one.time < DAY for name in one.ions}
        stages = [stage for stage in settings.stages.values() if not stage.sites or site in stage.sites]
        if root_zone and time is None and any(stage.start for stage in stages):
            raise RootzoneError(f"{root_zone[0].sheet}: the stages go by date, and the analysis has none. Add one.")
        begun = [stage for stage in stages if not stage.start or clock.moment(stage.start) <= (time or 0)]
        begun.sort(key=lambda stage: (clock.moment(stage.start) if stage.start else 0, bool(stage.sites)), reverse=True)
        since = max((period.end for period in dataset.breaks.of(site) if period.end <= (time or 0)), default=0)
        feeds, levels = [one for one in own if one.of == "feed"], {n: x for n, x in levels.items() if n not in fresh}
        found = Site(settings, begun, root_zone, feeds, time or 0, since, levels)
        if rows := found.advice():
            keys = {"site": site, "date": clock.date(time) if time else None, "reference_ec": found.reference_ec}
            items += [keys | row for row in rows]
            recipes += [{"site": site} | row for row in found.recipe()]
    if not items:
        raise RootzoneError(
            f"{' or '.join(sheet.name for sheet in dataset.sheets) or dataset.study.label}: there is no analysis "
            'of the drain or substrate. Declare its ions, such as K = { quantity = "K", unit = "mmol/L" }.'
        )
    return Advised(pl.DataFrame(items, infer_schema_length=None).fill_nan(None), pl.DataFrame(recipes, _RECIPE))


def _of_the_root_zone(own: list[Analysis], site: str) -> list[Analysis]:
    """The drain and the substrate's own solution differ, so the one analysed last stands alone."""
    if not (full := [one for one in own if one.ions and one.of != "feed"]):
        return []
    found = [one for one in own if one.of == full[-1].of]
    if len(found) > 1 and not all(one.time for one in found):
        raise RootzoneError(f"{found[0].sheet}: an analysis at {site} has no date. Add it, or set `time`.")
    last = [one for one in found if one.time == full[-1].time]
    for name in MAIN_IONS:
        if (values := [one.values[name] for one in last if name in one.values]) and max(values) > 1.2 * min(values):
            raise RootzoneError(
                f"{found[0].sheet}: the last date has analyses that differ in {name}, for one site and solution "
                f"({site}). Tell them apart in a column 'site', or in one that says 'feed' or 'drain'."
            )
    return found


def _recipe_lines(recipe: pl.DataFrame) -> list[str]:
    if recipe.is_empty():
        return ["  No recipe: give the feed's analysis, or a stage's `feed`."]
    before, after = (float(ec_of(dict(recipe.select("ion", key).iter_rows()))) for key in ("feed", "corrected"))
    return [
        f"  Feed in mmol/L ({'; '.join(recipe['feed_from'].unique(maintain_order=True))})",
        " " * 12 + "".join(f"{name:>7}" for name in (*recipe["ion"], "EC")),
        *(
            f"  {title:>10}" + "".join(f"{x:7.2f}" for x in (*recipe[key], ec))
            for title, key, ec in [("now", "feed", before), ("corrected", "corrected", after)]
        ),
        "  Ions with no advice of their own move only to balance the charge, and to keep the EC where they can.",
    ]
