"""`advise`: what to change in the feed, from lab results alone or from a run's estimate."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rootzone.agronomy.advice import SEND, Level
from rootzone.agronomy.balance import MAIN_IONS
from rootzone.analysis.feed import Site
from rootzone.errors import RootzoneError, suggest
from rootzone.ions import IONS
from rootzone.runs.folder import Record, read_record
from rootzone.runs.writing import check_free, staged, write_csv
from rootzone.samples.analyses import Analysis, analyses
from rootzone.samples.clock import DAY, HOUR
from rootzone.samples.dataset import Dataset, read_dataset, read_logs
from rootzone.samples.doubts import unit_doubts
from rootzone.samples.observed import Moments, Observed
from rootzone.samples.sources import Data, Sources
from rootzone.study import Study, StudySource, load_study
from rootzone.study.advice import Advice
from rootzone.study.task import NO_TASK
from rootzone.workflows.lab_sheet import sheet_study
from rootzone.workflows.run import Run
from rootzone.workflows.season import spans

_FILES = ("advice.csv", "recipe.csv")
Estimates = dict[str, tuple[int, dict[str, Level]]]
"""By site: the moment, and the ions then."""


@dataclass(frozen=True)
class Advised:
    items: pl.DataFrame
    """site, date, reference_ec, item, unit, value, low, high, basis, at_reference_ec, target, target_from, action,
    change (% of the supply), reason"""
    recipe: pl.DataFrame
    """site, ion, feed, feed_from, advised (%), corrected; in mmol/L"""

    def __str__(self) -> str:
        lines = []
        for (site,), own in self.items.group_by("site", maintain_order=True):
            origins = " and ".join(own["target_from"].drop_nulls().unique(maintain_order=True)) or "none"
            basis = "estimated for" if "estimate" in own["basis"] else "analysed on"
            when = f", {basis} {own['date'][0]}" * bool(own["date"][0])
            lines.append(f"{site}{when}. Targets, at EC {own['reference_ec'][0]:.1f}: {origins}.")
            for row in own.filter(pl.col("action") != "no target").iter_rows(named=True):
                action = f"{row['action']} the supply by {abs(row['change']):g}%" if row["change"] else row["action"]
                lines.append(f"  {row['item']:4} {row['value']:6.3g} {row['unit'] or '':7} {action}: {row['reason']}")
            if unjudged := own.filter(action="no target")["item"].to_list():
                lines.append(f"  No target for {', '.join(unjudged)}.")
            recipe = self.recipe.filter(site=site)
            lines.append(f"  Feed in mmol/L ({'; '.join(recipe['feed_from'].unique(maintain_order=True))})")
            for title, key in {"": "ion", "now": "feed", "corrected": "corrected"}.items():
                lines.append(
                    f"  {title:>10}" + "".join(f"{x:>7}" if key == "ion" else f"{x:7.2f}" for x in recipe[key])
                )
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
        if data is None or record.layout.kind != "estimate" or not record.layout.charges.any():
            raise RootzoneError("Advice from a run needs one that estimates ions, and the latest files in --data.")
        dataset = read_dataset(Sources(record.study, data, beside_study=False))
        estimates = _estimates(record, dataset)
    elif isinstance(source, Mapping | Study) or (path and path.suffix.lower() == ".toml"):
        dataset = _observations(load_study(source), data)
    else:
        dataset = _sheet(source, unit)
    if fatal := next((doubt for doubt in unit_doubts(dataset) if doubt.fatal), None):
        raise RootzoneError(fatal.message)
    return _advised(dataset, estimates, (load_study(settings) if settings else dataset.study).advice)


def _observations(study: Study, data: Data | None) -> Dataset:
    sources = Sources(study, data)
    sources.study = study.model_copy(update={"task": NO_TASK, "series": {}})
    return read_logs(sources, (), lambda _: False).screened(HOUR)


def _sheet(source: Any, unit: str | None) -> Dataset:
    tables, assumed = sheet_study(source, unit)
    dataset = _observations(load_study(tables), {"lab": source})
    found = [one for one in analyses(dataset.sheets[0], dataset.study) if one.ions]
    checked = [
        one for one in found if "solution_ec" in one.values and one.ions.keys() >= set(MAIN_IONS) and not one.doubt
    ]
    if assumed and len(checked) <= len(found) / 2:
        raise RootzoneError(
            f"{dataset.sheets[0].name}: its headers state no unit, and its ions and EC do not show that it is mmol/L. "
            "Give --unit mmol/L, meq/L or mg/L."
        )
    return dataset


def _estimates(record: Record, dataset: Dataset) -> Estimates:
    observed, layout = Observed(dataset, record.layout), record.layout
    site, _, time = np.array(spans(observed), dtype=np.int64).reshape(-1, 3).T
    samples = observed.samples(Moments(site.astype(np.int32), time, np.full(len(site), -1)))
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
    every = [one for sheet in dataset.sheets for one in analyses(sheet, dataset.study) if one.ions]
    by_site: dict[str | None, list[Analysis]] = {}
    for one in every:
        by_site.setdefault(one.site, []).append(one)
    items, recipes = [], []
    for site in sites:
        own = sorted([*by_site.get(None, []), *by_site.get(site, [])], key=lambda one: one.time or 0)
        root_zone = [one for one in own if one.of != "feed"]
        if len(root_zone) > 1 and not all(one.time for one in root_zone):
            raise RootzoneError(f"{root_zone[0].sheet}: an analysis at {site} has no date. Add it, or set `time`.")
        # The drain and the substrate's own solution differ, so the one analysed last stands alone.
        root_zone = [one for one in root_zone if one.of == root_zone[-1].of]
        time, levels = estimates.get(site, (None, {}))
        if root_zone and (time is None or time - (root_zone[-1].time or 0) < DAY):
            time, levels = root_zone[-1].time, {n: x for n, x in levels.items() if n not in root_zone[-1].ions}
        if not root_zone and not levels:
            continue
        stages = [stage for stage in settings.stages.values() if not stage.sites or site in stage.sites]
        if time is None and any(stage.start for stage in stages):
            raise RootzoneError(
                f"{root_zone[0].sheet}: the stages go by date, and the analysis has none. Add its date."
            )
        begun = [stage for stage in stages if not stage.start or clock.moment(stage.start) <= (time or 0)]
        begun.sort(
            key=lambda stage: ((stage.start or datetime.min).replace(tzinfo=None), bool(stage.sites)), reverse=True
        )
        found = Site(settings, begun, root_zone, [one for one in own if one.of == "feed"], levels)
        keys = {"site": site, "date": clock.date(time) if time else None, "reference_ec": found.reference_ec}
        items += [keys | row for row in found.advice()]
        recipes += [{"site": site} | row for row in found.recipe()]
    if not items:
        raise RootzoneError(
            f"{' or '.join(sheet.name for sheet in dataset.sheets) or dataset.study.label}: there is no analysis "
            'of the drain or substrate. Declare its ions, such as K = { quantity = "K", unit = "mmol/L" }.'
        )
    return Advised(*(pl.DataFrame(rows, infer_schema_length=None).fill_nan(None) for rows in (items, recipes)))
