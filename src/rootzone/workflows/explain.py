"""`explain`: what drove a run's forecasts."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import polars as pl

from rootzone.analysis.attribution import Attribution, attribute
from rootzone.errors import RootzoneError
from rootzone.report.analysis_charts import attribution_blocks
from rootzone.report.page import Page, Section, write_page
from rootzone.runs.folder import Record
from rootzone.runs.writing import CHARTS, check_free, staged, write_csv
from rootzone.samples.clock import datetimes, spoken
from rootzone.samples.layout import Layout
from rootzone.samples.loading import read_dataset
from rootzone.samples.observed import Observed
from rootzone.samples.sources import Data, Sources

PAGE, _SHARES, _TOTALS = "explanation.html", "attributions.csv", "totals.csv"
_MOST_FORECASTS = 1000


@dataclass(frozen=True)
class Explanation:
    """Each forecast's `attributions` add up to its `value` less `baseline` in `totals`, in the target's unit."""

    attributions: pl.DataFrame
    """site, origin, target, variable, lag, steps, attribution"""
    totals: pl.DataFrame
    """site, origin, target, value, baseline"""
    importance: pl.DataFrame
    """target, variable, importance: the mean size of each variable's whole attribution"""
    _page: Page
    _layout: Layout

    def save(self, out: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the page, its charts and the tables to a folder. Returns the page's path."""
        check_free(Path(out), (PAGE, _SHARES, _TOTALS, CHARTS), overwrite=overwrite)
        with staged(Path(out)) as folder:
            folder.mkdir()
            write_page(self._page, folder / PAGE)
            for name, table in {_SHARES: self.attributions, _TOTALS: self.totals}.items():
                write_csv(table.with_columns(origin=self._layout.clock.text(table["origin"])), folder / name)
        return Path(out) / PAGE


def explain(record: Record, data: Data | None, lead: str | None) -> Explanation:
    layout, steps = record.layout, _lead(record, lead)
    batch, sites, which = record.examples.batch, record.examples.sites, "held-out"
    if data is not None:
        dataset = read_dataset(Sources(record.study, data, beside_study=False))
        observed = Observed(dataset, layout, record.backbone, predicting=True)
        samples = dataset.latest() if layout.horizon else observed.samples(observed.unlabelled())
        what = "sites with a target reading" if layout.horizon else "rows with a blank target"
        if not 0 < len(samples) <= _MOST_FORECASTS:
            raise RootzoneError(f"The data has {len(samples):,} {what}. Give 1 to {_MOST_FORECASTS:,} to explain.")
        batch, sites, which = samples.batch(), samples.site_names.to_list(), "new"
    found: Attribution = attribute(record.predictor.model, batch, record.examples.typical, steps)
    keys = pl.DataFrame({"site": sites, "origin": layout.clock.zoned(datetimes(batch.time))})

    def keyed(table: pl.DataFrame) -> pl.DataFrame:
        return keys[table["sample"]].hstack(table.drop("sample"))

    ahead = f", {spoken(steps * layout.clock.step)} ahead" * bool(layout.horizon)
    page = Page(
        record.study.name or "rootzone",
        f"What drove {len(batch)} {which} {layout.noun}s{ahead}.",
        [record.about["method"]],
        [Section("Attribution", attribution_blocks(found, layout))],
        simulated=record.study.simulated,
    )
    return Explanation(keyed(found.shares), keyed(found.totals), found.importance("variable"), page, layout)


def _lead(record: Record, lead: str | None) -> int:
    task = record.study.task
    if not task.horizon:
        if lead:
            raise RootzoneError("--lead is for forecasts. Drop it.")
        return 1
    try:
        steps = task.span(lead or task.horizon) / task.span(task.step)
    except ValueError as error:
        raise RootzoneError(f"--lead: {error}") from None
    if not steps.is_integer() or not 1 <= steps <= record.layout.horizon:
        raise RootzoneError(f"--lead must be whole steps of {task.step}, up to the horizon of {task.horizon}.")
    return int(steps)
