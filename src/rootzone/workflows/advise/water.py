"""Dry times and irrigation plans from a forecast run, and the logs for tomorrow's supply."""

from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from rootzone.analysis.drying import dry_times
from rootzone.analysis.plans import Compared, compare_plans, planned_column
from rootzone.analysis.supply import SCHEMA, supply_advice, supply_variables
from rootzone.errors import RootzoneError
from rootzone.read import Reading, Table, read_log, read_table, zone
from rootzone.runs.folder import Record
from rootzone.samples.clock import HOUR, SECOND, instants
from rootzone.samples.dataset import Dataset
from rootzone.samples.doubts import refuse_fatal, unit_doubts
from rootzone.samples.layout import Layout
from rootzone.samples.loading import read_logs
from rootzone.samples.sources import Sources
from rootzone.study.advice import Advice
from rootzone.study.task import NO_TASK

_TIME_OF_DAY = r"^([01]?\d|2[0-3]):[0-5]\d(:00)?$"


def dry_table(forecast: pl.DataFrame, settings: Advice, timezone: str) -> pl.DataFrame:
    """`dry_times` of what `predict` gives, at the thresholds that hold as each forecast begins, and with its notes."""
    starts = forecast.group_by("site", "target", maintain_order=True).agg(pl.min("time"), pl.first("note"))
    thresholds = {
        (site, target): dry
        for site, target, time, _ in starts.iter_rows()
        if (dry := settings.dry_of(site, target, time and time.astimezone(zone(timezone)))) is not None
    }
    found = dry_times(forecast, thresholds, timezone=timezone)
    found = found.join(starts.drop("time"), on=["site", "target"], how="left", maintain_order="left")
    note = pl.format("Note: {}.", pl.col("note").str.strip_suffix("."))
    return found.with_columns(words=pl.concat_str("words", note, separator=" ", ignore_nulls=True)).drop("note")


def supply_table(sources: Sources, settings: Advice) -> pl.DataFrame:
    """`supply_advice` from logs that are read for it alone, as a task's own step may be too long to tell whole days."""
    study = sources.study
    if not (names := supply_variables(study, settings)):
        return pl.DataFrame(schema=SCHEMA)
    # Only what the settings name must be there: a run's new data needs no column that its model does not use.
    named = tuple(name for name in names if name in (settings.supply, settings.drain, settings.sun, *settings.lamps))
    wanted, logs = study.needed(names), sources.study.series
    series = {key: one for key, one in logs.items() if named or sources.has(f"series.{key}", one.path)}
    sources.study = study.model_copy(update={"task": NO_TASK, "series": series, "observations": {}, "captures": {}})
    dataset = read_logs(sources, named, lambda name: name in wanted).screened(HOUR, release=True)
    refuse_fatal(unit_doubts(dataset))
    return supply_advice(dataset, settings)


def plan_table(record: Record, dataset: Dataset, plans: Any, settings: Advice) -> pl.DataFrame:
    """The plans side by side: a row for each site, plan and target. `plans` is whatever `read_plans` takes."""
    return plan_forecasts(record, dataset, plans, settings).table


def plan_forecasts(record: Record, dataset: Dataset, plans: Any, settings: Advice) -> Compared:
    """`plan_table`, and each plan's whole forecast."""
    layout = record.layout
    shots = read_plans(plans, layout)
    samples, tz = dataset.latest(), zone(layout.clock.timezone)
    ends = samples.lead_times()[:, -1]
    # As in `predict`: the last reading says nothing of the time after a probe was moved or a tank flushed.
    sound = [not dataset.breaks.between(*one) for one in zip(samples.site_names, samples.time, ends, strict=True)]
    samples = samples.take(pl.Series(sound, dtype=pl.Boolean).to_numpy())
    thresholds = {
        (site, target.name): dry
        for site, time in zip(samples.site_names, samples.lead_times()[:, 0].tolist(), strict=True)
        for target in layout.targets
        if (dry := settings.dry_of(site, target.name, datetime.fromtimestamp(time // SECOND, tz))) is not None
    }
    return compare_plans(record.study, record.predictor, record.examples.seen, samples, shots, thresholds)


def read_plans(source: Any, layout: Layout) -> pl.DataFrame:
    """A file or frame of shots as plan, time, amount and site, which is null for every site.

    The amount's column is `amount`, or the irrigation's own name. Times are the study's, or times of day.
    """
    column = planned_column(layout)
    source = Path(source) if isinstance(source, str | PathLike) else source
    if isinstance(source, pl.DataFrame):
        source = source.with_columns(pl.col(pl.Time).dt.to_string("%H:%M"))
    table = read_table(source)
    names = {name.casefold(): name for name in table.columns}
    amount = names.get("amount") or names.get(column.name.casefold())
    if not (amount and {"plan", "time"} <= names.keys() and len(table)):
        raise RootzoneError(
            f"{table.name}: plans need a row for each shot, with the headers plan, time and amount (in {column.unit}), "
            f"and optionally site. It has {len(table)} rows under {', '.join(table.columns)}."
        )
    site = table.text(names["site"]) if "site" in names else pl.Series([None] * len(table), dtype=pl.String)
    shots = pl.DataFrame(
        {"plan": table.text(names["plan"]), "time": table.text(names["time"]), "amount": table.numbers(amount)}
    ).with_columns(site=site.replace("", None))
    faults = {
        "names no plan. Fill that in": shots["plan"].fill_null("") == "",
        "has no time. Fill that in": shots["time"].fill_null("") == "",
        "has no amount of 0 or more. Correct it": ~(shots["amount"].is_finite() & (shots["amount"] >= 0)).fill_null(
            False
        ),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise RootzoneError(f"{table.place(rows.arg_true().head(1).to_list())}: this shot {fault}.")
    return shots.with_columns(time=_times(source, table, names["time"], layout.clock.timezone))


def _times(source: Any, table: Table, header: str, timezone: str) -> pl.Series:
    text = table.text(header)
    if (of_day := text.str.contains(_TIME_OF_DAY)).all():
        return text.str.extract(r"^(\d+:\d+)").str.to_time("%H:%M")
    log = None if of_day.any() else read_log(source, Reading(time=header, timezone=timezone), ())
    if log is None or len(log.time) != len(table):
        raise RootzoneError(
            f"{table.name}: write every time with its date, such as 2025-05-01 08:30, or every one as a time of day."
        )
    return instants(log.time, log.name).cast(pl.Datetime("us", "UTC"))
