"""Charts of held-out forecasts. Those of error and scatter serve estimates too."""

import numpy as np
import polars as pl

from rootzone.models.registry import naive_for
from rootzone.report import chart
from rootzone.report.chart import Chart, by_target, category, colours, moment, number, panels
from rootzone.report.findings import compared
from rootzone.samples.clock import spoken
from rootzone.samples.layout import Layout
from rootzone.scoring.intervals import LEVEL
from rootzone.scoring.metrics import coverage, scores
from rootzone.scoring.sessions import BY_SESSION

_SERIES_POINTS, _SERIES_SITES, _SCATTER_POINTS = 240, 3, 250


def model_names(name: str) -> dict[str, str]:
    """What readers call the columns of answers."""
    naive = {"last_reading": "last reading", "yesterday": "same time yesterday", "mean": "training mean"}
    blind = {"without_future": f"{name}, no future values", "without_features": f"{name}, no features"}
    names = {"value": name, "ec_scaled": "scaled by EC", "neighbours": "neighbours' mean", **blind, **naive}
    return names | {column + BY_SESSION: shown + BY_SESSION for column, shown in names.items()}


def error_chart(held_out: pl.DataFrame, layout: Layout, model: str) -> Chart:
    shown = [column for column in compared(held_out) if column != "mean" or column == naive_for(layout)[0]]
    names, (unit, size) = model_names(model), chart.lead_unit(layout.clock, layout.horizon)
    fixed = {"value": chart.BLUE, "without_future": chart.SKY, "last_reading": chart.GREY, "yesterday": chart.ORANGE}
    fixed |= {"without_features": chart.SKY, "ec_scaled": chart.ORANGE, "mean": chart.GREY, "neighbours": chart.ORANGE}
    spare = iter([chart.GREEN, chart.PINK, chart.RED, chart.INK] * len(shown))
    colour = colours("model", {names.get(column, column): fixed.get(column) or next(spare) for column in shown})
    table = scores(held_out, shown[::-1], ["target", "lead"]).select(
        "target", pl.col("model").replace(names), pl.col("lead") * size, "mae", "rmse"
    )
    error = number("mae", "Mean absolute error", zero=True)
    if layout.horizon > 1:
        spec = {"mark": "line", "encoding": {"x": number("lead", f"Lead time ({unit})"), "y": error, "color": colour}}
    else:
        spec = {
            "mark": "bar",
            "encoding": {"x": category("model", colour["scale"]["domain"], axis=None), "y": error, "color": colour},
        }
    caption = "Mean absolute error on held-out data, in each target's unit. Lower is better."
    return Chart(
        "error",
        "Error beside the naive answers",
        caption,
        *panels(by_target(table, layout.targets), spec, height=170 if layout.horizon > 1 else 110),
    )


def series_chart(held_out: pl.DataFrame, layout: Layout) -> Chart:
    far = held_out.filter(pl.col("lead") == pl.col("lead").max())
    ranked = (
        far.group_by("site")
        .agg(error=(pl.col("value") - pl.col("measured")).abs().mean())
        .sort("error", "site")["site"]
    )
    sites = ranked.gather(np.unique(np.linspace(0, len(ranked) - 1, _SERIES_SITES).round().astype(int))).sort()
    table = pl.concat(
        map(
            _liveliest,
            far.filter(pl.col("site").is_in(sites.to_list())).sort("site", "time").partition_by("site", "target"),
        )
    )
    table = by_target(table.select("site", "target", "time", "measured", "value", "low", "high"), layout.targets)
    apart = pl.col("time").diff().over("site", "target")
    table = table.with_columns(
        panel=pl.format("{} at {}", "panel", "site"),
        time=chart.wall_clock(table["time"], layout.clock),
        piece=(apart > 4 * apart.median().over("site", "target")).fill_null(False).cum_sum().over("site", "target"),
    )
    of = {"measured": chart.INK, "forecast": chart.BLUE, f"{LEVEL:.0%} interval": chart.BAND}
    measured, forecast, band = chart.legend(of)
    spec = {
        "encoding": {"x": moment(), "detail": {"field": "piece"}},
        "layer": [
            {"mark": "area", "encoding": {"y": number("low", None), "y2": {"field": "high"}, "color": band}},
            {"mark": {"type": "line", "strokeWidth": 1.3}, "encoding": {"y": number("value", None), "color": forecast}},
            {
                "mark": {"type": "line", "strokeWidth": 1},
                "encoding": {"y": number("measured", None), "color": measured},
            },
        ],
    }
    which = " The sites are those with the lowest, middle and highest error." * (len(ranked) > len(sites))
    caption = (
        f"Each point was forecast {spoken(layout.horizon * layout.clock.step)} earlier. Shown is the "
        "stretch of the test "
        f"data in which the measurements moved most, in local time.{which}"
    )
    return Chart("series", "Forecast and measured", caption, *panels(table, spec, columns=len(sites), height=130))


def _liveliest(series: pl.DataFrame) -> pl.DataFrame:
    moved, size = (series["last_reading"] - series["measured"]).abs().to_numpy(), min(_SERIES_POINTS, len(series))
    return series.slice(int(np.convolve(moved, np.hanning(size + 2)[1:-1], "valid").argmax()), size)


def scatter_chart(held_out: pl.DataFrame, layout: Layout) -> Chart:
    far = held_out.filter(pl.col("lead") == pl.col("lead").max())
    drawn = far.filter(pl.int_range(pl.len()).shuffle(seed=0).over("target") < _SCATTER_POINTS)
    table = by_target(drawn.select("target", "site", "measured", "value"), layout.targets)
    sites = table["site"].unique().sort().to_list()
    colour = (
        {"color": category("site", sites, legend={"columns": 4, "symbolOpacity": 1})} if 1 < len(sites) <= 8 else {}
    )
    x, what = number("measured", "Measured"), layout.kind.title()
    spec = {
        "layer": [
            {
                "mark": {"type": "line", "color": chart.GREY, "strokeWidth": 1},
                "encoding": {"x": x, "y": number("measured", what)},
            },
            {
                "mark": {"type": "circle", "size": 16 if len(drawn) > 200 else 36, "opacity": 0.6, "color": chart.BLUE},
                "encoding": {"x": x, "y": number("value", what), **colour},
            },
        ]
    }
    ahead = f", {spoken(layout.horizon * layout.clock.step)} ahead" * bool(layout.horizon)
    caption = (
        f"Up to {_SCATTER_POINTS} held-out {layout.kind}s of each target{ahead}. "
        "A slow signal lies close to the line for a naive answer too, so judge by the error above."
    )
    return Chart("scatter", f"{what} against measured", caption, *panels(table, spec, height=200))


def coverage_chart(held_out: pl.DataFrame, layout: Layout) -> Chart:
    unit, size = chart.lead_unit(layout.clock, layout.horizon)
    table = by_target(coverage(held_out, ["target", "lead"]), layout.targets)
    table = table.select("target", "panel", pl.col("lead") * size, pl.col("coverage") * 100, "width")
    x, colour = (
        number("lead", f"Lead time ({unit})"),
        category("panel", table["panel"].unique(maintain_order=True).to_list(), legend={"columns": 4}),
    )
    mark, size_of = {"type": "line", "point": layout.horizon < 8}, {"width": chart.WIDTH // 2 - 65, "height": 190}
    held = number("coverage", "Measurements inside the interval (%)")
    aim = {"mark": {"type": "rule", "strokeDash": [4, 4]}, "encoding": {"y": {"datum": LEVEL * 100}}}
    spec = {
        "hconcat": [
            {**size_of, "layer": [{"mark": mark, "encoding": {"x": x, "y": held, "color": colour}}, aim]},
            {
                **size_of,
                "mark": mark,
                "encoding": {"x": x, "y": number("width", "Mean width (target's unit)", zero=True), "color": colour},
            },
        ]
    }
    caption = (
        f"Measured on the test data, with intervals calibrated on the validation data alone. The aim is {LEVEL:.0%}."
    )
    return Chart("coverage", "How often the intervals held", caption, table, spec)
