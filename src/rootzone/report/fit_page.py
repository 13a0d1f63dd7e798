"""The report of a fit: verdict, charts, data, method."""

import polars as pl

from rootzone.quantities import pretty
from rootzone.report import analysis_charts, forecast_charts
from rootzone.report.chart import in_depth_order
from rootzone.report.data_blocks import screening_blocks, split_chart
from rootzone.report.findings import Findings
from rootzone.report.page import Block, Page, Section, Table, Warnings
from rootzone.report.verdict import block_length
from rootzone.samples.clock import spoken

_HEADINGS = {"mse": "MSE", "rmse": "RMSE", "mae": "MAE", "mape": "MAPE (%)", "r2": "R²", "n": "values"}


def fit_page(found: Findings) -> Page:
    study, layout, held_out = found.dataset.study, found.samples.layout, found.held_out
    accuracy: list[Block] = [
        forecast_charts.error_chart(held_out, layout, study.model.name),
        forecast_charts.series_chart(held_out, layout),
        forecast_charts.scatter_chart(held_out, layout),
        forecast_charts.coverage_chart(held_out, layout),
        *_score_tables(found),
    ]
    data = [
        Warnings([doubt.message for doubt in found.doubts]),
        split_chart(found.samples, found.folds),
        *screening_blocks(found.dataset),
    ]
    attribution = found.analyses.attribution
    versions = ", ".join(f"{name} {version}" for name, version in found.about["versions"].items())
    return Page(
        study.name or "rootzone",
        found.verdict.headline,
        found.verdict.details,
        [
            Section("Accuracy on held-out data", accuracy),
            Section(
                "What drives the forecasts",
                analysis_charts.attribution_blocks(attribution, layout) if attribution else [],
            ),
            Section("Further analyses", _analyses(found)),
            Section("Data used and dropped", data),
            Section("Method", _method(found)),
        ],
        simulated=study.simulated,
        good=found.verdict.good,
        footer=f"Made on {found.about['created'][:10]} with {versions}. The run folder has each chart's files.",
    )


def _score_tables(found: Findings) -> list[Block]:
    targets, model = in_depth_order(found.samples.layout.targets), found.dataset.study.model.name
    units = pl.DataFrame({"target": [t.name for t in targets], "unit": [pretty(t.unit) for t in targets]})
    table = units.join(found.metrics, on="target", maintain_order="left_right").rename(_HEADINGS)
    table = table.sort(pl.col("site").cast(pl.Enum(found.samples.grid.sites)), maintain_order=True)
    table = table.select(pl.col("site").fill_null("(all sites)"), pl.exclude("site"))
    naive = table.filter(model="last_reading").select(pl.col("RMSE", "MAE").name.prefix("last reading: "))
    own = table.filter(model="value").drop("model").hstack(naive)
    pooled = found.metrics.filter(pl.col("site").is_null(), model="value").height
    every = table.with_columns(pl.col("model").replace(forecast_charts.model_names(model)))
    caption = "Over all lead times. MAPE leaves out measurements of zero."
    return [
        Table(f"Scores of {model} by target", own.head(pooled).drop("site"), caption),
        Table("The same by site", own.slice(pooled), caption, folded=len(own) > 4 * pooled),
        Table("Scores of every answer", every, caption, folded=True, file="scores"),
    ]


def _analyses(found: Findings) -> list[Block]:
    done, layout = found.analyses, found.samples.layout
    blocks: list[Block] = []
    if done.lags is not None:
        blocks.append(analysis_charts.lag_chart(done.lags, layout))
    if done.noise is not None:
        blocks += [
            analysis_charts.noise_chart(done.noise, layout),
            Table("Scores under noise", done.noise.rename(_HEADINGS), folded=True),
        ]
    if done.correlations is not None:
        blocks.append(analysis_charts.correlation_chart(done.correlations))
    return blocks


def _method(found: Findings) -> list[Block]:
    study, layout = found.dataset.study, found.samples.layout
    step, task = layout.clock.step, study.task
    ahead = f", and the coming {', '.join(task.known_ahead)}" * bool(task.known_ahead)
    gaps = (
        f"Gaps of up to {spoken(layout.max_gap * step)} are interpolated inside a window; longer ones stay"
        if layout.max_gap
        else "Gaps stay"
    )
    final = (
        "then trained on all the data, with the choices made on validation data"
        if study.split.refit
        else "the one that was tested last"
    )
    timings = [
        (
            device,
            "no GPU on this machine" if timing is None else "",
            *((timing and (timing[0], timing[1] * 1000)) or (None, None)),
        )
        for device, timing in found.analyses.timings.items()
    ]
    speed = pl.DataFrame(timings, ["device", " ", "training (s)", "one forecast (ms)"], orient="row")
    files = pl.DataFrame(list(found.about["inputs"].items()), {"file": pl.String, "SHA-256": pl.String}, orient="row")
    return [
        f"The task is to forecast {', '.join(task.targets)} every {spoken(step)} up to {spoken(layout.horizon * step)} "
        f"ahead, from the last {spoken(layout.history * step)} of {', '.join(task.series)}{ahead}. Times are in "
        f"{layout.clock.timezone}.{f' It follows the recipe {study.recipe}.' * bool(study.recipe)}",
        f"Screening and gap filling look only backwards from the moment of each forecast. {gaps} missing. "
        "Forecasts are scored against real readings only.",
        f"{found.split} Scaling and every other fitted quantity saw the training data only.",
        f"The model is {study.model.name}, with seed {study.seed}. {found.about['method']} The saved model "
        f"was {final}.",
        "The intervals are calibrated on held-out errors, for each target and lead time, and widen when conditions are "
        "unsettled or inputs are missing. Those of the saved model use the errors on both validation and test data.",
        f"Error is the mean absolute error over {len(found.held_out):,} held-out values. The confidence in "
        "a gain comes "
        f"from resampling blocks of {spoken(block_length(layout))}, all sites together.",
        Table("Time", speed, "Training for the evaluation, and forecasting in a batch of up to 256."),
        Table("Input files", files, folded=True),
    ]
