"""Tomorrow's supply, from a site's own recent uptake (supply less drain) on sun, lamps and a constant."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from rootzone.agronomy.water import supply_for
from rootzone.errors import RootzoneError, suggest
from rootzone.quantities import pretty
from rootzone.read import zone
from rootzone.samples.arrays import Bools, Floats, Ints, mean
from rootzone.samples.breaks import inside
from rootzone.samples.clock import DAY, HOUR, SECOND
from rootzone.samples.dataset import Dataset
from rootzone.samples.derived import COMPLETE
from rootzone.samples.lines import Track
from rootzone.samples.variables import column_of, rules_of
from rootzone.study import Study
from rootzone.study.advice import Advice

SCHEMA: dict[str, Any] = {"site": pl.String, "date": pl.Date}
SCHEMA |= dict.fromkeys(["supply", "low", "high", "uptake", "drain_share"], pl.Float64)
SCHEMA |= {"unit": pl.String, "light_known": pl.Boolean, "words": pl.String}
FITTED, CHECKED = 28, 28
SUPPLY_DAYS = FITTED + CHECKED + 2
"""How many days of logs the advice can use: each checked day has a fit of its own behind it."""
BOOK_DRAIN = 0.3
_OWN_DRAIN = (0.1, 0.5)
_PAIRS = {"irrigation": "drain", "irrigation_volume": "drain_volume"}
_SUN = ("solar_radiation", "radiation_sum", "par", "light_integral")
_FEWEST, _FEWEST_FOR_SLOPES, _FEWEST_ERRORS = 3, 6, 9
_SLOPES, _LEVEL, _LATEST = 14.0, 3.0, 1.0
"""Half-lives in days: of the fit, of the size of its errors, and of the light and the misses that carry on."""
_LONGEST_SILENCE, _SMALLEST = 7, 0.75
_UNCHECKED = 0.5
"""The range, as a share of the uptake, until there are errors to set it by."""
_WIDEST_ROWS = 3 * HOUR
"""Weather forecasts come in rows of up to three hours."""


@dataclass(frozen=True)
class Roles:
    supply: str
    drain: str
    sun: str | None
    lamps: tuple[str, ...]


@dataclass(frozen=True)
class Uptake:
    value: float
    low: float
    high: float
    days: int
    """How many it was fitted on."""
    checked: bool
    """The range comes from its own errors."""


def supply_variables(study: Study, settings: Advice | None = None) -> tuple[str, ...]:
    """What to read for `supply_advice`; nothing where the study has no supply and drain."""
    roles = roles_of(study, settings or study.advice)
    return tuple(dict.fromkeys(filter(None, (roles.supply, roles.drain, roles.sun, *roles.lamps)))) if roles else ()


def roles_of(study: Study, settings: Advice) -> Roles | None:
    logged = [name for name in study.declared if not study.variable(name).derive]

    def chosen(key: str, quantities: tuple[str, ...]) -> str | None:
        fitting = [name for quantity in quantities for name in logged if study.quantity(name) == quantity]
        if (name := getattr(settings, key)) and name not in fitting:
            cure = suggest(name, fitting) if fitting else "Declare it in [variables], with its quantity."
            raise RootzoneError(
                f"{study.label}: `advice.{key}` names '{name}', which is no logged {' or '.join(quantities)}. {cure}"
            )
        return name or next(iter(fitting), None)

    drains = {study.quantity(name) for name in logged}
    supply = chosen("supply", tuple(sorted(_PAIRS, key=lambda quantity: _PAIRS[quantity] not in drains)))
    drain = chosen("drain", (_PAIRS[str(study.quantity(supply))],) if supply else tuple(_PAIRS.values()))
    if not (supply and drain and study.series):
        return None
    for name in (name for name in settings.lamps if study.variable(name).derive):
        raise RootzoneError(f"{study.label}: `advice.lamps` names the derived '{name}'. Name a column of a log.")
    return Roles(supply, drain, chosen("sun", _SUN), settings.lamps)


def supply_advice(dataset: Dataset, settings: Advice) -> pl.DataFrame:
    """A row for each site with supply and drain, for the day after its last reading of them.

    Amounts are in the supply's declared unit, `low` to `high` is a 90% range, and `drain_share` is in %. They are null
    where a site has too few whole days, and the words say so. Give the data on a step of an hour or less.
    """
    roles, rows = roles_of(dataset.study, settings), []
    for site in dataset.tracks if dataset.clock.step <= DAY else ():
        if roles and (day := _tomorrow(dataset, site, roles)) is not None:
            rows.append(_advice(dataset, site, day, roles, settings))
    return pl.DataFrame(rows, SCHEMA)


def next_uptake(uptake: Floats, light: Floats) -> Uptake | None:
    """The uptake on the day after those of `uptake` [day], whose `light` [day + 1, source] may be NaN.

    The range is that of the method's own errors on the last days, each foretold from the days before it with the same
    knowledge of its light. It is never narrower for knowing less.
    """
    known, last = ~np.isnan(light[-1]), len(uptake)
    # The day in progress is no use yet, so the checks look as far ahead as the answer must.
    ahead = int(np.isnan(uptake[::-1]).argmin())
    days = np.arange(max(last - CHECKED - ahead, ahead), last + 1)
    said = np.array([_foretold(uptake[: day - ahead], light[: day - ahead], light[day], known) for day in days])
    if np.isnan(value := said[-1, 0]):
        return None
    # Errors grow with the crop; but those of days with next to no uptake would be without bound as shares of it.
    size = np.maximum(said[:, 2], _SMALLEST * np.nanmax(said[:, 2])) + 1e-9
    errors = np.abs(said[:-1, :2] - uptake[days[:-1], None]) / size[:-1, None]
    # The first days were foretold without slopes, which is another method.
    behind = np.r_[0, np.cumsum(~np.isnan(uptake))][days[:-1] - ahead]
    errors = np.sort(errors[~np.isnan(errors[:, 0]) & (behind >= _FEWEST_FOR_SLOPES)], axis=0)
    if checked := len(errors) >= _FEWEST_ERRORS:
        share = errors[int(np.ceil(0.9 * (len(errors) + 1))) - 1].max()
    else:
        share = errors.max(initial=_UNCHECKED)
    fitted = np.count_nonzero(~np.isnan(uptake[: last - ahead][-FITTED:]))
    return Uptake(value, max(value - share * size[-1], 0), value + share * size[-1], int(fitted), checked)


def _foretold(uptake: Floats, light: Floats, coming: Floats, known: Bools) -> tuple[float, float, float]:
    """The uptake with only the `known` sources of `coming` light; with all of them; and its recent level."""
    uptake, light = uptake[-FITTED:], light[-FITTED:]
    age = np.arange(len(uptake))[::-1]
    if (sound := ~np.isnan(uptake)).sum() < _FEWEST or age[sound].min() >= _LONGEST_SILENCE:
        return np.nan, np.nan, np.nan
    uptake, light, age = uptake[sound], light[sound], age[sound]
    level = float(np.average(uptake, weights=0.5 ** (age / _LEVEL)))
    usable = (~np.isnan(light)).sum(axis=0) >= _FEWEST_FOR_SLOPES
    light, coming, known = light[:, usable], coming[usable], known[usable]
    weights = np.where(np.isnan(light), 0, 0.5 ** (age / _LATEST)[:, None])
    usual = (np.nan_to_num(light) * weights).sum(axis=0) / weights.sum(axis=0)
    drivers = np.column_stack([np.where(np.isnan(light), usual, light), np.ones(len(uptake))])
    slopes, misses = _fitted(drivers, uptake, 0.5 ** (age / _SLOPES))
    carried = np.average(misses, weights=0.5 ** (age / _LATEST))
    coming = np.where(np.isnan(coming), usual, coming)
    partly, fully = (slopes @ np.append(one, 1) + carried for one in (np.where(known, coming, usual), coming))
    return max(float(partly), 0), max(float(fully), 0), max(level, 0)


def _fitted(drivers: Floats, uptake: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Slopes of zero or more by Huber's loss, and the misses cut at its corner: drain meters have bad days."""
    from scipy.optimize import nnls

    trust = np.ones(len(uptake))
    for _ in range(3):
        root = np.sqrt(weights * trust)
        slopes = nnls(drivers * root[:, None], uptake * root)[0]
        misses = uptake - drivers @ slopes
        corner = 2 * np.sort(np.abs(misses))[len(misses) // 2] + 1e-12
        trust = corner / np.maximum(np.abs(misses), corner)
    return slopes, misses * trust


def _advice(data: Dataset, site: str, day: int, roles: Roles, settings: Advice) -> dict[str, Any]:
    days = np.arange(day - SUPPLY_DAYS, day + 1)
    supply, drain = (daily(data, site, name, days)[:-1] for name in (roles.supply, roles.drain))
    sources = {"sun": (roles.sun,) if roles.sun else (), "lamps": roles.lamps}
    light = {
        key: np.sum([daily(data, site, n, days) for n in names], axis=0) for key, names in sources.items() if names
    }
    # An event, such as a new crop, ends what the days before it can say.
    starts = data.clock.instant(days * DAY)
    event = max((period.end for period in data.breaks.of(site) if period.end < starts[-1]), default=starts[0])
    uptake = np.where(starts[:-1] >= event, supply - drain, np.nan)
    found = next_uptake(uptake, np.array(list(light.values())).reshape(-1, len(days)).T)

    column, when = column_of(roles.supply, data.study.variable(roles.supply)), date(1970, 1, 1) + timedelta(day)
    row = {"site": site, "date": when, "unit": pretty(column.unit)}
    if found is None:
        return row | {"words": f"No supply advice yet: it needs {_FEWEST} whole recent days of supply and drain."}
    noon = datetime(when.year, when.month, when.day, 12, tzinfo=zone(data.clock.timezone))
    share, drained = settings.drain_share_of(site, noon), _recent_share(supply, uptake)
    if share is None:
        share = BOOK_DRAIN if settings.targets == "book" else round(float(np.clip(drained, *_OWN_DRAIN)), 2)
    given, low, high = supply_for(np.array([found.value, found.low, found.high]) / column.scale, 100 * share).tolist()
    guessed = [key for key, values in light.items() if np.isnan(values[-1])]
    row |= {"supply": given, "low": low, "high": high, "uptake": found.value / column.scale, "drain_share": 100 * share}
    row["light_known"] = bool(light) and not guessed
    return row | {"words": _words(row, found, list(light), guessed, drained)}


def _recent_share(supply: Floats, uptake: Floats) -> float:
    week = np.flatnonzero(~np.isnan(uptake))[-7:]
    return float(1 - uptake[week].sum() / supply[week].sum()) if supply[week].sum() > 0 else 0.0


def _words(row: dict[str, Any], found: Uptake, sources: list[str], guessed: list[str], drained: float) -> str:
    digits = max(0, 2 - len(f"{int(row['high'])}") + (row["high"] < 1))
    supply, low, high, uptake = (f"{row[key]:,.{digits}f}" for key in ("supply", "low", "high", "uptake"))
    words = [
        f"Give {supply} {row['unit']} on {row['date'].day} {row['date']:%b} ({low} to {high}), "
        f"for an uptake of {uptake} and {row['drain_share']:.0f}% drain."
    ]
    if guessed:
        words.append(
            f"The logs do not give that day's {' or '.join(guessed)}: recent days stand in, and widen the range."
        )
    if not sources:
        words.append("No light is logged, so this follows the recent uptake alone.")
    if not found.checked:
        words.append(f"It rests on only {found.days} days, so the range is a guess.")
    if drained < 0.02:
        words.append("There was next to no drain of late, so the crop may want more than it was given.")
    return " ".join(words)


def _tracks(data: Dataset, site: str, name: str) -> dict[str, Track]:
    tracks = data.tracks[site]
    return {part: tracks[part] for part in data.study.needed((name,)) if part in tracks}


def _tomorrow(data: Dataset, site: str, roles: Roles) -> int | None:
    """The first day to dawn after the last reading. Supply may hold a plan, and a log of events may end early."""
    ends: list[tuple[bool, int]] = []
    for name in (roles.drain, roles.supply):
        read = [
            (track.cells.settings.rows == "events", int(cells[-1]))
            for track in _tracks(data, site, name).values()
            if len(cells := track.cell[track.channel.read[track.places]])
        ]
        if not read:
            return None
        ends.append(max(read))
    last = next((cell for events, cell in ends if not events), max(cell for _, cell in ends))
    dawn = data.study.growing.first_light
    local = int(data.clock.local(data.clock.time(np.array([last])))[0])
    return (local - (dawn.hour * 60 + dawn.minute) * 60 * SECOND - 1) // DAY + 1


def daily(data: Dataset, site: str, name: str, days: Ints) -> Floats:
    """[day] for consecutive local days: the total of an amount, the peak of a running sum, or else the mean.

    NaN where the readings cover under nine tenths of the day. Working units.
    """
    found = [_daily(data, site, part, track, days) for part, track in _tracks(data, site, name).items()]
    return mean(np.array(found).reshape(-1, len(days)), axis=0)


def _daily(data: Dataset, site: str, name: str, track: Track, days: Ints) -> Floats:
    clock, variable = data.clock, data.study.variable(name)
    how = rules_of(column_of(name, variable), variable).aggregate
    edges = clock.instant(np.append(days, days[-1] + 1) * DAY)
    first, last = clock.cell(edges[[0, -1]])
    places = track.between(first, last + round(clock.steps_per_day / 2) + 1)
    cells, values = track.cells.cell[places], track.channel.values[places].astype(np.float64)
    if track.cells.settings.rows == "events" and how == "sum":
        return _of_events(data, site, name, cells, values, edges)
    read = track.channel.read[places]
    time, values = clock.time(cells[read]), values[read]
    if len(time) < 2:
        return np.full(len(days), np.nan)
    # Each reading stands for the time since the one before, unless that was an outage.
    gaps = np.diff(time)
    pace = int(np.median(gaps))
    longest = max(1.5 * pace, 0 if how == "sum" else _WIDEST_ROWS)
    span = np.r_[pace, np.where(gaps <= longest, gaps, pace)]
    day = np.searchsorted(edges, time - span // 2) - 1
    masked = inside(*data.breaks.cells(site, clock, name), cells[read])
    kept = ~np.isnan(values) & ~masked & (day >= 0) & (day < len(days)) & (span < 1.5 * DAY)
    time, day, span, values = time[kept], day[kept], span[kept], values[kept]
    covered = np.bincount(day, span, len(days))
    if how == "max":
        # A computer may clear its sum only at dawn, so the morning can still show yesterday's.
        figure, late = np.full(len(days), np.nan), time > edges[day] + DAY // 2
        np.fmax.at(figure, day[late], values[late])
    elif how == "sum":
        figure = np.bincount(day, values, len(days))
    else:
        figure = np.bincount(day, values * span, len(days)) / np.maximum(covered, 1)
    return np.where(covered >= COMPLETE * np.diff(edges), figure, np.nan)


def _of_events(data: Dataset, site: str, name: str, cells: Ints, values: Floats, edges: Ints) -> Floats:
    """No row means no water, from the first event on; but the day of the last may still be going on."""
    clock, count = data.clock, len(edges) - 1
    day = np.searchsorted(edges, clock.time(cells)) - 1
    kept = (day >= 0) & (day < count)
    values = np.where(inside(*data.breaks.cells(site, clock, name), cells), np.nan, values)
    totals = np.bincount(day[kept], values[kept], count).astype(np.float64)
    own = data.tracks[site]
    end = max(
        int(clock.time(one.cell[-1:])[0]) for one in own.values() if len(one.cell) and (one.own or one is own[name])
    )
    begun = edges[1:] > clock.time(own[name].cell[:1]).min(initial=edges[-1])
    return np.where(begun & (edges[:-1] + COMPLETE * np.diff(edges) <= end), totals, np.nan)
