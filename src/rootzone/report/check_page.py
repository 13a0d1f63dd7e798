"""The page of `check`: what is wrong, what is there, and the grower's daily figures."""

from dataclasses import dataclass

import polars as pl

from rootzone.analysis.completeness import SHORTEST_GAP
from rootzone.analysis.daily import titles, wide
from rootzone.report import chart
from rootzone.report.chart import Chart, category, moment, number, panels
from rootzone.report.data_blocks import screening_blocks
from rootzone.report.page import Block, Page, Section, Table, Warnings
from rootzone.samples.cells import FAULTS
from rootzone.samples.clock import DAY, spoken
from rootzone.samples.dataset import Dataset
from rootzone.samples.doubts import Doubt

_MOST_ROWS, _MOST_BINS, _MOST_LINES, _MOST_POINTS = 60, 120, 8, 200
_GROUPS = {
    "water": ("Water", ("water content", "dry-back", "irrigation", "drain", "rain", "EC")),
    "climate": ("Light and air", ("radiation", "light", "VPD")),
}


@dataclass(frozen=True)
class Survey:
    """All that a check found."""

    dataset: Dataset
    doubts: list[Doubt]
    coverage: pl.DataFrame
    by_day: pl.DataFrame
    gaps: pl.DataFrame
    daily: pl.DataFrame
    survival: pl.DataFrame | None


def summary(found: Survey) -> tuple[str, list[str]]:
    """The headline, and the sentences under it."""
    data, cover, clock = found.dataset, found.coverage, found.dataset.clock
    fatal, count = sum(doubt.fatal for doubt in found.doubts), len(found.doubts)
    headline = "Nothing looks wrong with the data."
    if count:
        headline = (
            f"{fatal} fault{'s' * (fatal > 1)} to mend before a fit."
            if fatal
            else f"{count} point{'s' * (count > 1)} to look at."
        )
    details = [f"{sheet.name}: {len(sheet.rows):,} rows." for sheet in data.sheets]
    if len(data.tally):
        readings, *faults = data.tally.select(pl.sum("readings", *FAULTS)).row(0)
        first, last = cover.select(pl.col("first").min().dt.epoch("us"), pl.col("last").max().dt.epoch("us")).row(0)
        span = f", from {clock.date(first)} to {clock.date(last)}" if first is not None else ""
        dropped = ", ".join(f"{n:,} {fault.replace('_', ' ')}" for fault, n in zip(FAULTS, faults, strict=True) if n)
        variables = data.tally["variable"].n_unique()
        details[:0] = [
            f"{readings:,} readings of {variables} variable(s) at {len(data.tracks)} site(s){span}.",
            f"Screened out: {dropped}." if dropped else "No reading was screened out.",
        ]
    if len(cover):
        worst = cover.sort("coverage").row(0, named=True)
        details.append(
            f"Coverage is {cover['coverage'].to_numpy().mean():.0f}% on average, and lowest for {worst['variable']} "
            f"at {worst['site']} ({worst['coverage']:.0f}%)."
        )
    if len(found.gaps):
        longest = found.gaps.sort("hours").row(-1, named=True)
        details.append(
            f"{len(found.gaps):,} gap(s) of over {spoken(SHORTEST_GAP)}. The longest is {longest['hours']:,.0f} h, in "
            f"{longest['variable']} at {longest['site']} from {clock.date(clock.moment(longest['start']))}."
        )
    if found.survival is not None:
        counts = found.survival.drop("site").sum().row(0, named=True)
        names = list(counts)
        lost = ", ".join(f"{counts[why]:,} {why}" for why in names[1 : names.index("samples")] if counts[why])
        details.append(
            f"{counts['samples']:,} of {counts[names[0]]:,} {names[0]} give a "
            f"sample.{f' The rest: {lost}.' * bool(lost)}"
        )
    return headline, details


def check_page(found: Survey) -> Page:
    study, clock = found.dataset.study, found.dataset.clock

    def local(table: pl.DataFrame) -> pl.DataFrame:
        stamps = (
            clock.text(column).str.replace("T", " ").str.slice(0, 16)
            for column in table.select(pl.selectors.datetime())
        )
        return table.with_columns(stamps)

    cover = local(found.coverage).rename({"coverage": "coverage (%)", "longest_gap": "longest gap (h)"})
    there: list[Block] = [
        *([_coverage_chart(found)] if len(found.by_day) else []),
        Table(
            "By site and variable",
            cover,
            "Over each site's own span, after screening.",
            len(cover) > 30,
            "coverage-by-site",
        ),
        Table("Gaps, the longest first", local(found.gaps.sort("hours", descending=True)), folded=True, file="gaps"),
    ]
    samples: list[Block] = []
    if found.survival is not None:
        caption = "A sample with gaps in its history is still used."
        samples.append(Table("What survives, and why the rest does not", found.survival, caption, file="samples"))
    return Page(
        f"Data check: {study.name or 'rootzone'}",
        *summary(found),
        [
            Section("To look at", [Warnings([doubt.message for doubt in found.doubts])] * bool(found.doubts)),
            Section("Coverage", there if len(cover) else []),
            Section("Screening", screening_blocks(found.dataset)),
            Section("Samples for the task", samples),
            Section("Daily figures", _daily_blocks(found) if len(found.daily) else []),
        ],
        simulated=study.simulated,
        good=not found.doubts,
        footer=f"Times are in {clock.timezone}. The logs were looked at in steps of {spoken(clock.step)}.",
    )


def _coverage_chart(found: Survey) -> Chart:
    table = found.by_day.with_columns(
        row=pl.format("{}: {}", "site", "variable") if len(found.dataset.tracks) > 1 else "variable"
    )
    rows = table["row"].unique(maintain_order=True)
    first, last = table.select(first=pl.min("day"), last=pl.max("day")).row(0)
    days = -(-(last - first + 1) // _MOST_BINS)
    start = (pl.col("day") - first) // days * days + first
    full = pl.min_horizontal(days, last + 1 - pl.col("start")) * found.dataset.clock.steps_per_day
    table = (
        table.filter(pl.col("row").is_in(rows.head(_MOST_ROWS).to_list()))
        .group_by("row", start=start, maintain_order=True)
        .agg(pl.sum("steps"))
        .with_columns(usable=(100 * pl.col("steps") / full).clip(0, 100).round(), end=pl.col("start") + days)
        .group_by(
            "row",
            pl.struct("row", "usable", pl.col("start") - days * pl.int_range(pl.len()).over("row")).alias("run"),
            maintain_order=True,
        )
        .agg(pl.first("start", "usable"), pl.last("end"))
    )
    # Equal bins that are not neighbours differ in `run`, so each bar is one unbroken stretch.
    table = table.select("row", (pl.col("start", "end") * DAY).cast(pl.Datetime("us")), "usable")
    colour = number("usable", "Usable (%)", scale={"domain": [0, 90, 100], "range": [chart.RED, "#f6dfae", chart.SKY]})
    encoding = {
        "x": moment("start"),
        "x2": {"field": "end"},
        "y": category("row", rows.head(_MOST_ROWS).to_list()),
        "color": colour,
    }
    spec = {"width": chart.WIDTH - 190, "height": 15 * min(len(rows), _MOST_ROWS), "mark": "bar", "encoding": encoding}
    caption = f"The share of steps with a usable value, in bins of {days} day(s). White is outside a site's log."
    caption += f" These are the first {_MOST_ROWS} of {len(rows)} rows." * (len(rows) > _MOST_ROWS)
    return Chart("coverage", "Over time", caption, table, spec)


def _daily_blocks(found: Survey) -> list[Block]:
    blocks: list[Block] = [
        "Sums and means are for calendar days, and need nine tenths of the day. Dry-back runs from first light to the "
        "next first light. Detected irrigation events are rises of water content, so they include rain and miss shots "
        "onto a full slab."
    ]
    for name, (title, words) in _GROUPS.items():
        figures = found.daily.filter(pl.col("figure").str.contains_any(list(words)))
        if len(figures):
            blocks.append(_daily_chart(f"daily-{name}", title, figures))
    return [*blocks, Table("Day by day", wide(found.daily), "All rows are in daily.csv.", folded=True)]


def _daily_chart(name: str, title: str, daily: pl.DataFrame) -> Chart:
    """A panel for each figure, with a line for each site; or for each variable, where there is one site."""
    by_site = daily["site"].n_unique() > 1
    table = daily.with_columns(panel=titles(), line="site" if by_site else "variable")
    if by_site:
        table = table.filter(pl.col("variable") == pl.first("variable").over("panel"))
        table = table.with_columns(panel=pl.format("{}: {}", "panel", "variable"))
    lines = table["line"].unique(maintain_order=True)
    first_lines = pl.col("line").rle_id().over("panel") < _MOST_LINES
    table = table.filter(pl.col("line").is_in(lines.head(_MOST_LINES).to_list()) if by_site else first_lines)
    days = -(-table["date"].n_unique() // _MOST_POINTS)
    table = (
        table.group_by("panel", "line", time=pl.col("date").dt.truncate(f"{days}d"), maintain_order=True)
        .agg(pl.mean("value").round_sig_figs(4))
        .with_columns(
            piece=(pl.col("time").diff().dt.total_days() > days).fill_null(False).cum_sum().over("panel", "line")
        )
        .cast({"time": pl.Datetime("us")})
    )
    colour: chart.Spec = {
        "field": "line",
        "type": "nominal",
        "title": None,
        "sort": None,
        "legend": {"columns": 4 if by_site else 3},
    }
    spec = {
        "mark": {"type": "line", "strokeWidth": 1.2, "point": table["time"].n_unique() < 30},
        "encoding": {"x": moment(), "y": number("value", None), "color": colour, "detail": {"field": "piece"}},
    }
    caption = "By day." if days == 1 else f"Daily figures, averaged over {days} days."
    caption += " Each panel shows the first variable that gives its figure." * by_site
    caption += f" Up to {_MOST_LINES} lines are drawn." * (len(lines) > _MOST_LINES)
    numbers, faceted = panels(table, spec, columns=2, height=120, free="y")
    if not by_site:
        faceted["resolve"]["scale"]["color"] = "independent"
        colour["legend"] = {"orient": "right", "labelFontSize": 10, "labelLimit": 130}
        faceted["spec"]["width"] -= 110
    return Chart(name, title, caption, numbers, faceted)
