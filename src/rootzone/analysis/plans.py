"""Irrigation plans side by side: each takes the place of the irrigation that a forecast knows ahead."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from rootzone.analysis.bucket import Bucket
from rootzone.analysis.drying import LINES, crossing, dry_words, spoken_time
from rootzone.errors import RootzoneError, suggest
from rootzone.models.predictor import Predictor
from rootzone.quantities import pretty
from rootzone.read import zone
from rootzone.samples.arrays import Bools, Floats, Ints
from rootzone.samples.batch import Batch
from rootzone.samples.clock import DAY, HOUR, Clock, datetimes
from rootzone.samples.derived import Steps, derive
from rootzone.samples.layout import Column, Layout
from rootzone.samples.samples import Samples
from rootzone.study import Study

AMOUNTS = ("irrigation", "irrigation_volume", "irrigation_time")
_FOLLOWING = (*AMOUNTS, "irrigation_events", "drain", "drain_volume", "drain_share")
"""What another plan would change too, so that its logged future no longer holds."""
_WETNESS = ("water_content", "water_potential")
_RARE, _LEEWAY, _MOST_SEEN = 0.01, 0.05, 20_000
MODEL, BALANCE = "model", "water balance"
_VALUES = [f"{what}{end}" for what in ("lowest", "last") for end in ("", "_low", "_high")]
SCHEMA: dict[str, Any] = {"site": pl.String, "plan": pl.String, "water": pl.Float64, "water_unit": pl.String}
SCHEMA |= dict.fromkeys(["target", "unit", "method"], pl.String) | dict.fromkeys([*_VALUES, "threshold"], pl.Float64)
SCHEMA |= dict.fromkeys(LINES, pl.Datetime("us", "UTC"))
SCHEMA |= {"outside": pl.Boolean, "responds": pl.Boolean, "caution": pl.String, "words": pl.String}
_CURVES: dict[str, Any] = dict.fromkeys(["site", "plan", "target"], pl.String) | {"time": pl.Datetime("us", "UTC")}
_CURVES |= dict.fromkeys(["water", "value", "low", "high"], pl.Float64)


def planned(layout: Layout) -> int | None:
    """The position among the known-ahead series of the irrigation that a plan sets, if there is any."""
    quantities = [layout.series[i].quantity for i in layout.known_ahead]
    return next((quantities.index(quantity) for quantity in AMOUNTS if quantity in quantities), None)


def planned_column(layout: Layout) -> Column:
    if (place := planned(layout)) is None:
        raise RootzoneError(
            "This run does not know irrigation ahead, so it cannot compare plans. In a forecast's study, declare the "
            "irrigation's quantity and add it to `known_ahead`; then fit again."
        )
    return layout.series[layout.known_ahead[place]]


def _hours(clock: Clock, time: Ints) -> Ints:
    """The local hour that each step ends in."""
    return np.asarray((clock.local(time) - 1) % DAY // HOUR)


@dataclass(frozen=True)
class Seen:
    """The irrigation that a model has met, in its working unit. The rarest hundredth teaches it little."""

    totals: Floats
    """[hour of the forecast's start, 2] the least and most over a horizon: a dry night is usual, a dry day is not."""
    largest: Floats
    """[1] in one step."""
    hours: Bools
    """[24] in which water was given."""

    @classmethod
    def of(cls, *parts: Samples) -> Self | None:
        layout = parts[0].layout
        if (place := planned(layout)) is None:
            return None
        chunks = [chunk for part in parts for chunk in part.thinned(_MOST_SEEN).chunks()]
        windows = parts[0].grid.windows(layout.horizon)[..., layout.known_ahead[place]]
        water = np.concatenate([windows[chunk.row + 1] for chunk in chunks])
        start = _hours(layout.clock, np.concatenate([chunk.time for chunk in chunks]))
        hour = _hours(layout.clock, np.concatenate([chunk.lead_times()[:, 0] for chunk in chunks]))
        if not (whole := np.isnan(water).mean(axis=1) <= 0.1).any():
            return None
        total, totals = np.nansum(water, axis=1), np.zeros((24, 2))
        for h in range(24):
            near = whole & ((start - h + 1) % 24 <= 2)
            totals[h] = np.quantile(total[near if near.any() else whole], [_RARE, 1 - _RARE])
        shots = water[water > 0]
        largest = np.quantile(shots, 1 - _RARE, method="higher") if shots.size else 0
        wet = np.bincount(hour, water[:, 0] > 0, 24) > _RARE * np.bincount(hour, minlength=24)
        return cls(totals, np.array([largest], dtype=np.float64), wet)

    def beyond(self, water: Floats, time: Ints, column: Column, clock: Clock) -> Iterator[str]:
        """How a plan's `water` [lead], in the steps that end at `time`, lies outside this."""

        def amount(x: float) -> str:
            return f"{x / column.scale:.3g} {pretty(column.unit)}"

        least, most = self.totals[_hours(clock, time[:1] - clock.step)[0]]
        if not least * (1 - _LEEWAY) <= (total := water.sum()) <= most * (1 + _LEEWAY):
            yield f"{amount(total)} in all, against {least / column.scale:.3g} to {amount(most)} from this time of day"
        if water.max() > self.largest[0] * (1 + _LEEWAY):
            yield f"{amount(water.max())} in one step, against up to {amount(self.largest[0])}"
        if odd := [f"{h:02}:00" for h in np.unique(_hours(clock, time[water > 0])) if not self.hours[h]]:
            yield f"water in the hour{'s' * (len(odd) > 1)} from {', '.join(odd)}"


@dataclass(frozen=True)
class Compared:
    table: pl.DataFrame
    """A row for each site, plan and target, as in `SCHEMA`."""
    curves: pl.DataFrame
    """site, plan, target, time, water, value, low, high"""


@dataclass(frozen=True)
class _Case:
    sample: int
    site: str
    plan: str
    water: Floats
    """[lead] in the working unit."""
    left_out: int
    """Shots before the forecast's start or after its end."""


def compare_plans(
    study: Study,
    predictor: Predictor,
    seen: Seen | None,
    samples: Samples,
    plans: pl.DataFrame,
    thresholds: Mapping[tuple[str, str], float],
) -> Compared:
    """Forecast from each of `samples`, one a site, under each plan. A step with no shot gets no water.

    `plans` has plan, time, amount (in the irrigation's declared unit) and site (null for every site). Its times have a
    zone, or are times of day, which repeat daily.
    """
    layout = samples.layout
    column, times = planned_column(layout), samples.lead_times()
    cases = list(_cases(samples, plans, column))
    if not cases:
        return Compared(pl.DataFrame(schema=SCHEMA), pl.DataFrame(schema=_CURVES))
    if any(case.left_out for case in cases) and not any(case.water.any() for case in cases):
        raise RootzoneError(
            f"No shot of the plans falls within the forecast, which runs {_span(layout, int(samples.time.max()))}. "
            "Correct their times, or write them as times of day, such as 08:30."
        )
    batch = samples.batch().take(np.array([case.sample for case in cases]))
    water = np.array([case.water for case in cases])
    answers, half, none = (predictor.answer(with_water(batch, water * share, study)) for share in (1, 0.5, 0))
    responds = _wetter(layout, water, answers["value"], half["value"], none["value"])
    balanced, rows = np.zeros((len(cases), len(layout.targets)), dtype=bool), []
    for sample in {case.sample for case in cases}:
        own = np.flatnonzero([case.sample == sample for case in cases])
        overruled = _overrule(batch, own, water, answers, none)
        balanced[own] = [overruled.get(k, False) for k in range(len(layout.targets))]
        for i in own.tolist():
            # The right direction is no proof of the right size: that takes the balance.
            responds[i] = False if balanced[i].any() or responds[i] is False else (bool(overruled) or None)
    for i, case in enumerate(cases):
        time = times[case.sample]
        beyond = None if seen is None else list(seen.beyond(case.water, time, column, layout.clock))
        shared = {"site": case.site, "plan": case.plan, "water": case.water.sum() / column.scale}
        shared |= {"water_unit": pretty(column.unit), "outside": None if beyond is None else bool(beyond)}
        cautions = [*_on_model(layout, responds[i], balanced[i]), *_on_plan(case, beyond, batch, i)]
        shared |= {"responds": responds[i], "caution": " ".join(cautions) or None}
        for k, target in enumerate(layout.targets):
            lines = {name: values[i, :, k] for name, values in answers.items()}
            outcome = _outcome(target, lines, time, thresholds.get((case.site, target.name)), layout.clock)
            rows.append(shared | outcome | {"method": BALANCE if balanced[i, k] else MODEL})
    table = pl.DataFrame(rows, SCHEMA | dict.fromkeys(LINES, pl.Int64)).cast(SCHEMA).fill_nan(None)  # type: ignore[arg-type]
    table = table.with_columns(
        *(layout.clock.zoned(table[name]) for name in LINES),
        words=pl.concat_str("words", "caution", separator=" ", ignore_nulls=True),
    )
    return Compared(table, _curves(cases, answers, times, layout, column))


def with_water(batch: Batch, water: Floats, study: Study) -> Batch:
    """The batch with `water` [n, lead] as its coming irrigation, and with what follows from that made to agree."""
    layout, future, place = batch.layout, batch.future.copy(), planned(batch.layout)
    assert place is not None
    column = layout.series[layout.known_ahead[place]]
    for k, other in enumerate(layout.series[i] for i in layout.known_ahead):
        variable = study.variable(other.name)
        if k == place:
            future[..., k] = water
        elif variable.derive and variable.using == (column.name,):
            flows = np.column_stack([batch.past[:, -1, layout.known_ahead[place]], water])
            for i, cell in enumerate(layout.clock.cell(batch.time)):
                steps = Steps(cell + np.arange(layout.horizon + 1), layout.clock, study.growing)
                future[i, :, k] = derive(variable.derive, [flows[i]], [str(column.quantity)], steps)[1:]
        elif any(study.quantity(name) in _FOLLOWING for name in study.needed((other.name,))):
            future[..., k] = np.nan
    return replace(batch, future=future)


def _cases(samples: Samples, plans: pl.DataFrame, column: Column) -> Iterator[_Case]:
    layout, sites = samples.layout, samples.grid.sites
    clock, daily = layout.clock, plans.schema["time"] == pl.Time
    for site in sorted(set(plans["site"].drop_nulls()) - set(sites)):
        raise RootzoneError(f"The plans name the unknown site '{site}'. {suggest(site, sites)}")
    stamps = pl.col("time").cast(pl.Int64) // 1000 if daily else pl.col("time").dt.epoch("us")
    shots = plans.with_columns(stamps).partition_by("plan", as_dict=True, maintain_order=True)
    for i, site in enumerate(samples.site_names):
        for (plan,), every in shots.items():
            if (own := every.filter(pl.col("site").is_null() | (pl.col("site") == site))).is_empty():
                continue
            time, amount = own["time"].to_numpy(), own["amount"].to_numpy() * column.scale
            if daily:
                days = clock.local(samples.time[i : i + 1]) // DAY + np.arange(layout.horizon * clock.step // DAY + 2)
                time, amount = clock.instant((days[:, None] * DAY + time).ravel()), np.tile(amount, len(days))
            lead = clock.cell(time) - clock.cell(samples.time[i : i + 1]) - 1
            within = (lead >= 0) & (lead < layout.horizon)
            water = np.bincount(lead[within], amount[within], layout.horizon).astype(np.float64)
            yield _Case(i, site, plan, water, 0 if daily else int(np.count_nonzero(amount[~within])))


def _wetter(layout: Layout, water: Floats, *values: Floats) -> list[bool | None]:
    """Whether the `values` with each plan are wetter than with half of it and with none; None where none can tell.

    Logged irrigation comes when the root zone is dry, so a model can learn that water means drought.
    """
    wet = [k for k, target in enumerate(layout.targets) if target.quantity in _WETNESS]
    if not wet:
        return [None] * len(water)
    full, half, none = (one[..., wet].mean(axis=(1, 2)) for one in values)
    gain = full - none
    # A full slab drains what more it gets, so the second half may add nothing.
    sound = (gain > 1e-4 * np.abs(full)) & (full - half >= -0.1 * gain)
    asked = np.asarray(water.any(axis=1) & ~np.isnan(gain))
    return [bool(ok) if given else None for ok, given in zip(sound, asked, strict=True)]


def _overrule(
    batch: Batch, own: Ints, water: Floats, answers: Mapping[str, Floats], none: Mapping[str, Floats]
) -> dict[int, bool]:
    """By each target that a water balance fits at one site: whether that has taken the model's place in `answers`.

    It does so where their intervals part, under any of the site's plans or with no water, or where the model credits
    the water with under half of its effect; and then for all the plans, so that they stay comparable.
    """
    layout, found = batch.layout, {}
    supply = layout.series.index(planned_column(layout))
    for k, target in enumerate(layout.targets):
        if target.quantity != "water_content" or not (bucket := Bucket.fitted(batch, own[0], k, supply)):
            continue
        each = [bucket.lines(one) for one in (*water[own], 0 * water[0])]
        ours = {name: (np.array([one[name] for one in each]) - target.offset) / target.scale for name in answers}
        model = {name: np.vstack([answers[name][own, :, k], none[name][own[0], :, k]]) for name in answers}
        effect, credited = ((one["value"][:-1] - one["value"][-1]).mean() for one in (ours, model))
        parted = (ours["high"] < model["low"]) | (ours["low"] > model["high"])
        found[k] = bool(parted.any() or (effect > bucket.scatter / target.scale and credited < effect / 2))
        for name in answers if found[k] else ():
            answers[name][own, :, k] = ours[name][:-1]
    return found


def _on_model(layout: Layout, responds: bool | None, balanced: Bools) -> Iterator[str]:
    if balanced.any():
        ours, rest = (", ".join(layout.targets[k].name for k in np.flatnonzero(one)) for one in (balanced, ~balanced))
        yield f"The model misjudges what water does here, so {ours} is from a water balance of the last days."
        if rest:
            yield f"Do not rely on {rest}."
    elif responds is False:
        yield "Do not rely on this: the model forecasts no wetter a root zone with this water than with less."
    elif responds is None:
        yield "No water balance could check the model here, and it may much understate how the plans differ."


def _on_plan(case: _Case, beyond: list[str] | None, batch: Batch, i: int) -> list[str]:
    layout, words = batch.layout, []
    if beyond is None:
        words.append("Whether the model has seen such a plan is unknown: fit the run again to keep that.")
    elif beyond:
        words.append(f"Outside what the model has seen: {'; '.join(beyond)}.")
    if case.left_out:
        span = _span(layout, int(batch.time[i]))
        words.append(f"Left out: {case.left_out} shot(s) outside the forecast, which runs {span}.")
    ahead = [layout.series[k] for k in layout.known_ahead]
    lacking = np.isnan(batch.future[i]).all(axis=0)
    if names := [
        one.name
        for one, gone in zip(ahead, lacking, strict=True)
        if gone and one.quantity not in (*_FOLLOWING, "state")
    ]:
        words.append(f"No future values of {', '.join(names)}, so the intervals are wider.")
    return words


def _span(layout: Layout, time: int) -> str:
    clock = layout.clock
    start, end = (spoken_time(time + n * clock.step, zone(clock.timezone)) for n in (0, layout.horizon))
    return f"from {start} to {end}"


def _outcome(
    target: Column, lines: Mapping[str, Floats], time: Ints, dry: float | None, clock: Clock
) -> dict[str, Any]:
    row: dict[str, Any] = {"target": target.name, "unit": pretty(target.unit), "threshold": dry}
    if np.isnan(lines["value"]).any():
        return row | {"words": f"{target.name} has no usable reading to forecast from."}
    said = {}
    for what, at in {"lowest": int(lines["value"].argmin()), "last": -1}.items():
        value, low, high = (float(lines[name][at]) for name in ("value", "low", "high"))
        row |= {what: value, f"{what}_low": low, f"{what}_high": high}
        said[what] = f"{value:.3g} ({low:.3g} to {high:.3g})"
    words = f"{target.title} ends at {said['last']}"
    if target.quantity in _WETNESS or dry is not None:
        words += f", and is {said['lowest']} at its lowest"
    if dry is not None:
        found = {name: crossing(time, lines[line], dry) for name, line in LINES.items()}
        row, words = row | found, f"{words}. It {dry_words(found, time, dry, zone(clock.timezone))}"
    return row | {"words": f"{words}."}


def _curves(
    cases: list[_Case], answers: Mapping[str, Floats], times: Ints, layout: Layout, column: Column
) -> pl.DataFrame:
    case, lead, target = np.indices(answers["value"].shape).reshape(3, -1)
    table = {
        "site": pl.Series([one.site for one in cases]).gather(case),
        "plan": pl.Series([one.plan for one in cases]).gather(case),
        "target": pl.Series([one.name for one in layout.targets]).gather(target),
        "time": layout.clock.zoned(datetimes(times[[one.sample for one in cases]][case, lead])),
        "water": np.array([one.water for one in cases])[case, lead] / column.scale,
    }
    return pl.DataFrame(table | {name: values.ravel() for name, values in answers.items()}, nan_to_null=True)
