"""The hourly work: daily figures, tomorrow's supply, the feed, and the watch over the probes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.polynomial.polynomial import polyval

from rootzone.analysis.daily import SCHEMA, daily_figures, with_figures
from rootzone.analysis.probes import WATCHED, probe_flags
from rootzone.analysis.supply import SUPPLY_DAYS, supply_advice, supply_variables
from rootzone.ions import IONS
from rootzone.live.board import Outlook
from rootzone.live.running import dataset_for
from rootzone.live.setup import Setup
from rootzone.samples.clock import DAY, HOUR
from rootzone.samples.stored import Window
from rootzone.samples.timeline import timelines
from rootzone.workflows.advise import estimates_ions, feed_tables

_WATER = ("irrigation", "drain", "irrigation_volume", "drain_volume")
_DAILY = ("water_content", *_WATER, "solar_radiation")
_DAYS_SHOWN = 8


def outlook(setup: Setup, guarded: Callable[[str, Callable[[], pl.DataFrame]], pl.DataFrame | None]) -> Outlook:
    """`guarded` runs each part, so that one that fails leaves the others."""
    parts = {"daily": _daily, "supply": _supply, "feed": _feed, "flags": _flags}
    titles = {"daily": "daily figures", "supply": "supply advice", "feed": "feed advice", "flags": "probe watch"}
    found = {key: guarded(titles[key], lambda work=work: work(setup)) for key, work in parts.items()}  # type: ignore[misc]
    return Outlook(**{key: table for key, table in found.items() if table is not None})


def _daily(setup: Setup) -> pl.DataFrame:
    context, now = setup.context, setup.context.now()
    names = setup.stored([name for name in setup.study.declared if setup.study.quantity(name) in _DAILY])
    if not names:
        return pl.DataFrame()
    dataset = setup.dataset(Window(context.store, now - _DAYS_SHOWN * DAY, now), names, sheets=False)
    plan = with_figures(dataset.study, names, {name: pace for (_, name), pace in context.store.intervals(now).items()})
    lines = timelines(replace(dataset, study=plan.study), [*names, *plan.origins])
    return pl.concat([pl.DataFrame(schema=SCHEMA), *(daily_figures(line, plan, dataset.clock) for line in lines)])


def _supply(setup: Setup) -> pl.DataFrame:
    names, now = setup.stored(supply_variables(setup.study)), setup.context.now()
    if not names:
        return pl.DataFrame()
    light = [name for name in names if setup.study.quantity(name) not in _WATER]  # tomorrow's may be known
    window = Window(setup.context.store, now - SUPPLY_DAYS * DAY, now, setup.study.needed(tuple(light)))
    return supply_advice(setup.dataset(window, names, sheets=False), setup.study.advice)


def _feed(setup: Setup) -> pl.DataFrame:
    store, study = setup.context.store, setup.study
    if not any(study.quantity(name) in IONS for sheet in store.sheets() for name in store.observations(sheet).columns):
        return pl.DataFrame()
    runs = (one for one in setup.records.values() if estimates_ions(one.layout))
    record = next(runs, None)
    dataset = dataset_for(setup, record) if record else setup.dataset(Window(store, end=setup.context.now()), ())
    return feed_tables(dataset, record, study.advice)[0]


def _flags(setup: Setup) -> pl.DataFrame:
    store, study, now = setup.context.store, setup.study, setup.context.now()
    columns = {name: column for _, name in store.channels() if (column := setup.column(name)).kind.stuck_hours}
    if not columns:
        return pl.DataFrame()
    parts = []
    for (name,), own in store.hourly(columns, now - WATCHED, now).partition_by("variable", as_dict=True).items():
        column, curve = columns[name], study.variable(name).curve
        own = own.with_columns(
            pl.Series(key, polyval(own[key].to_numpy(), curve) * column.scale + column.offset)
            for key in ("value", "low", "high")
        )
        expected = _expected(setup, name, own["site"].unique().to_list(), now)
        parts.append(
            own.join(expected, ["site", "time"], "left").with_columns(pl.col("expected") * column.scale + column.offset)
        )
    if not parts:
        return pl.DataFrame()
    by, sites = study.live.group, setup.sites()
    groups = dict(zip(sites, setup.attributes.attribute(by, sites), strict=True)) if by and setup.attributes else None
    quantities = {name: column.quantity for name, column in columns.items()}
    depths = {name: (column.depth_cm, column.of) for name, column in columns.items()}
    return probe_flags(pl.concat(parts), now, quantities, groups, depths=depths)


def _expected(setup: Setup, name: str, sites: list[str], now: int) -> pl.DataFrame:
    """site, time, expected: what the first run that forecasts a variable had said of each hour."""
    runs = [run for run, record in setup.records.items() if record.layout.horizon and name in record.study.task.targets]
    rows = [
        row
        for run in runs[:1]
        for site in sites
        for row in setup.results.predictions(site, run, name, now - WATCHED, now, 10_000)
    ]
    times = -(-np.array([row.time for row in rows], dtype=np.int64) // HOUR) * HOUR
    schema = {"site": pl.String, "time": pl.Int64, "expected": pl.Float64}
    table = pl.DataFrame(
        {"site": [row.site for row in rows], "time": times, "expected": [row.value for row in rows]}, schema
    )
    return table.group_by("site", "time").mean()
