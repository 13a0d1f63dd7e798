"""What data was used and dropped."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.polynomial.polynomial import polyval

from rootzone.quantities import pretty
from rootzone.report import chart
from rootzone.report.chart import Chart, category, colours, moment, number, panels
from rootzone.report.page import Block, Table
from rootzone.samples.cells import FAULTS
from rootzone.samples.dataset import Dataset
from rootzone.samples.samples import Samples
from rootzone.samples.splits import Fold
from rootzone.samples.variables import FittedCalibration, column_of

_MOST_SITES = 30
_SETS = {"train": ("training", chart.GREY), "valid": ("validation", chart.ORANGE), "test": ("test", chart.BLUE)}


def screening_blocks(dataset: Dataset) -> list[Block]:
    if dataset.tally.is_empty():
        return []
    counts = pl.col("readings", *FAULTS)
    columns = {name: column_of(name, dataset.study.variable(name)) for name in dataset.tally["variable"].unique()}
    whole = dataset.tally.group_by("variable", maintain_order=True).agg(counts.sum())
    whole = whole.select(
        "variable",
        pl.col("variable")
        .replace_strict({name: c.kind.label or "undeclared" for name, c in columns.items()})
        .alias("quantity"),
        pl.col("variable").replace_strict({name: pretty(c.unit) for name, c in columns.items()}).alias("unit"),
        counts,
    )
    by_site = dataset.tally.select(pl.col("site").replace("", "(all sites)"), "variable", counts)
    spelled = {fault: fault.replace("_", " ") for fault in FAULTS}
    files = [(log.name, log.counts) for log in dataset.logs] + [(sheet.name, sheet.counts) for sheet in dataset.sheets]
    aside = [(name, what, count) for name, counted in files for what, count in counted.items() if count]
    blocks: list[Block] = [
        Table(
            "Readings, and those dropped",
            whole.rename(spelled),
            "Counts of raw readings. Faulty ones are treated as missing.",
        ),
        Table("The same by site", by_site.rename(spelled), folded=True, file="screening"),
    ]
    if aside:
        blocks.append(Table("Rows set aside or merged", pl.DataFrame(aside, ["file", "what", "count"], orient="row")))
    if dataset.calibrations:
        blocks.append(_calibration_chart(dataset.calibrations, dataset))
    return blocks


def _calibration_chart(fitted: Sequence[FittedCalibration], dataset: Dataset) -> Chart:
    parts, formulas = [], []
    for one in fitted:
        panel = column_of(one.variable, dataset.study.variable(one.variable)).title
        curve = polyval(one.readings, one.coefficients)
        parts.append(
            pl.DataFrame({"panel": panel, "reading": one.readings, "reference": one.references, "fitted": curve})
        )
        terms = [f"{c:+.4g}{' x' * (k > 0)}{f'^{k}' * (k > 1)}" for k, c in enumerate(one.coefficients)]
        formulas.append(f"{one.variable} = {' '.join(terms).removeprefix('+')} (R² {one.r2:.3f})")
    x = number("reading", "Probe reading (x)")
    layers = [
        {"mark": {"type": "line", "color": chart.GREY}, "encoding": {"x": x, "y": number("fitted", "Reference")}},
        {"mark": {"type": "circle", "color": chart.BLUE}, "encoding": {"x": x, "y": number("reference", "Reference")}},
    ]
    table = pl.concat(parts).drop_nans()
    return Chart("calibration", "Probe calibration", f"{'; '.join(formulas)}.", *panels(table, {"layer": layers}))


def split_chart(samples: Samples, folds: Sequence[Fold]) -> Chart:
    """When each site has samples, and which set they fell in, in the last fold."""
    clock, fold = samples.layout.clock, folds[-1]
    role = np.select([getattr(fold, name) for name in _SETS], list(range(len(_SETS))), -1).astype(np.int8)
    shown = np.unique(samples.site)[:_MOST_SITES]
    kept = np.flatnonzero((role >= 0) & (samples.site <= shown[-1]))
    # A bin is about three pixels wide, and shows the set that most of its samples are in.
    width = max(clock.step, int(np.ptp(samples.time)) // 300)
    bins = pl.DataFrame(
        {"site": samples.site[kept], "bin": samples.time[kept] // width, "role": role[kept], "time": samples.time[kept]}
    )
    bins = (
        bins.group_by("site", "bin")
        .agg(
            pl.col("role").mode().min(),
            start=pl.min("time"),
            end=pl.max("time") + (clock.step if samples.observed is None else 2 * width),
        )
        .sort("site", "bin")
    )
    piece = (pl.col("bin") - pl.int_range(pl.len())).alias("piece")
    runs = bins.group_by(pl.struct("site", "role", piece).rle_id().alias("run"), maintain_order=True).agg(
        pl.first("site", "role", "start"), pl.last("end")
    )
    table = pl.DataFrame(
        {
            "site": pl.Series(samples.grid.sites).gather(runs["site"]),
            "set": pl.Series([name for name, _ in _SETS.values()]).gather(runs["role"]),
            **{edge: chart.wall_clock(runs[edge], clock) for edge in ("start", "end")},
        }
    )
    sites = [samples.grid.sites[i] for i in shown]
    encoding = {
        "x": moment("start"),
        "x2": {"field": "end"},
        "y": category("site", sites),
        "color": colours("set", dict(_SETS.values())),
    }
    counts = ", ".join(f"{int(getattr(fold, key).sum()):,} for {name}" for key, (name, _) in _SETS.items())
    what = "moments can start a forecast" if samples.observed is None else "observations have a target"
    caption = f"{len(samples):,} {what}{', and in the last fold' if len(folds) > 1 else ':'} {counts}."
    caption += f" The first {_MOST_SITES} sites are shown." * bool(samples.site.max() > shown[-1])
    spec = {"width": chart.WIDTH - 120, "height": 20 * len(sites), "mark": "bar", "encoding": encoding}
    return Chart("split", "Samples over time", caption, table, spec)
