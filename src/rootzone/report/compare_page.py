"""The page of `compare`."""

from collections.abc import Mapping

import polars as pl

from rootzone.report import chart
from rootzone.report.chart import Chart, category, number
from rootzone.report.class_charts import HEADINGS
from rootzone.report.page import Block, Page, Section, Table
from rootzone.scoring.classes import FIGURES
from rootzone.scoring.comparison import Scored
from rootzone.scoring.pooling import Pooling
from rootzone.study import Study

_MOST_DRAWN = 60


def sentence(name: str, found: Scored) -> str:
    first, *others = found.summary.rows(named=True)
    best = max(others, key=lambda row: row["gain"])
    if best["gain"] <= 0:
        return f"{name}: nothing has less error than the first case, '{first['case']}'."
    sure = "with too little test data for a confidence interval"
    if best["gain_low"] is not None:
        chance = ", so it may be chance" * (best["gain_low"] <= 0)
        sure = f"and {best['gain_low']:.0f} to {best['gain_high']:.0f} with 95% confidence{chance}"
    return f"{name}: '{best['case']}' is best: {best['gain']:.0f}{found.pooling.gain} than '{first['case']}', {sure}."


def readable(table: pl.DataFrame, pooling: Pooling | None = None) -> pl.DataFrame:
    """With each mean and its SD in one cell, and each gain beside its interval."""
    columns = {key: table[key].to_list() for key in ("case", "target", "seeds") if key in table}
    within = f" ({pooling.unit})" if pooling and pooling.unit else ""
    titles = {"r2": "R²", "rmse": f"RMSE{within}", "mae": f"MAE{within}"} | {
        key: HEADINGS.get(key, key) for key in FIGURES
    }
    for key, title in titles.items():
        if key in table and table[key].count():
            pairs = table.select(key, f"{key}_sd").iter_rows()
            columns[title] = [
                None if m is None else f"{m:.3g}" if sd is None else f"{m:.3g} ± {round(sd, 9):.2g}" for m, sd in pairs
            ]
    if pooling:
        columns[f"against the first: {pooling.gain_title}"] = [
            None if share is None else f"{share:.1f}" if low is None else f"{share:.1f} ({low:.1f} to {high:.1f})"
            for share, low, high in table.select("gain", "gain_low", "gain_high").iter_rows()
        ]
    return pl.DataFrame(columns)


def compare_page(study: Study, found: Mapping[str, Scored], splits: Mapping[str, str]) -> Page:
    sections = []
    for i, (name, one) in enumerate(found.items(), 1):
        classes = one.pooling.classes
        averaged = "All but accuracy are means over the classes" if classes else "R² is the mean over the targets"
        caption = f"Mean ± SD over the seeds. {averaged}. In brackets: the 95% confidence interval."
        blocks: list[Block] = [
            f"{splits[name]} Every case has the same folds, and is scored on the same {one.values:,} values. The "
            f"confidence in a difference of error comes from resampling {one.pooling.blocks}.",
            Table("Scores", readable(one.summary, one.pooling), caption),
            _gain_chart(f"gains-{i}", one.summary, one.pooling.gain_title),
            Table(
                "By class" if classes else "By target",
                readable(one.by_target),
                "In each target's own unit." * (not classes),
                folded=True,
            ),
        ]
        sections.append(Section(name, blocks))
    return Page(
        f"Comparisons: {study.name or 'rootzone'}",
        f"{sum(len(one.summary) for one in found.values())} cases, the naive answers among them, on identical splits.",
        [sentence(name, one) for name, one in found.items()],
        sections,
        simulated=study.simulated,
        footer="The best of many cases owes some of its score to luck. Confirm a choice on new data.",
    )


def _gain_chart(name: str, summary: pl.DataFrame, title: str) -> Chart:
    table = summary.drop_nulls("gain").select("case", "gain", "gain_low", "gain_high").head(_MOST_DRAWN)
    y = category("case", table["case"].to_list(), axis={"labelLimit": 260})
    span = {"y": y, "x": number("gain_low", title), "x2": {"field": "gain_high"}}
    layers = [
        {"mark": {"type": "rule", "strokeDash": [4, 4]}, "encoding": {"x": {"datum": 0}}},
        {"mark": {"type": "rule", "color": chart.SKY, "strokeWidth": 3}, "encoding": span},
        {
            "mark": {"type": "circle", "color": chart.BLUE, "size": 60, "opacity": 1},
            "encoding": {"y": y, "x": number("gain", title)},
        },
    ]
    caption = f"Against '{summary['case'][0]}', with 95% confidence intervals. To the right is better."
    return Chart(
        name, "Differences", caption, table, {"width": chart.WIDTH - 290, "height": 22 * len(table), "layer": layers}
    )
