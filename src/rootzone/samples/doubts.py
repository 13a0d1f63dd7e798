"""What looks wrong with a data set as a whole: units that cannot be right, clocks, dead columns, duplicates."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from rootzone.quantities import pretty
from rootzone.samples.dataset import Dataset
from rootzone.samples.derived import DAYLIGHT
from rootzone.samples.layout import Column
from rootzone.samples.noon import sun_against_clock
from rootzone.samples.variables import column_of

_OF_ONE_PLACE = ("water_content", "pore_ec", "bulk_ec", "water_potential")
_ENOUGH = 20
"""Readings, before their range says anything about the unit."""


@dataclass(frozen=True)
class Doubt:
    message: str
    variable: str | None = None
    sites: tuple[str, ...] = ()
    """Those concerned; none for all."""
    fatal: bool = False
    """A model trained on this would be wrong."""


def listed(names: list[str] | tuple[str, ...], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def unit_doubts(data: Dataset) -> Iterator[Doubt]:
    for (name,), tally in data.tally.group_by("variable", maintain_order=True):
        column = column_of(name, data.study.variable(name))
        tally = tally.with_columns(numbers=pl.col("readings") - pl.col("error_codes"))
        whole = tally.select(
            pl.col("numbers", "out_of_range", "ones", "above_zero").sum(), pl.min("lowest"), pl.max("highest")
        )
        if reason := _unit_doubt(column, seen := whole.row(0, named=True)):
            yield Doubt(f"{tally['log'][0]}: {reason}", name, fatal=True)
            continue
        if _suspiciously_low(column, seen):
            yield Doubt(
                f"{tally['log'][0]}: '{name}' never passes {seen['highest']:.3g} {pretty(column.kind.unit)} if it is "
                f"in {pretty(column.unit)}. If it is really in {pretty(column.kind.unit)}, correct its `unit`.",
                name,
            )
        doubted = {row["site"]: reason for row in tally.iter_rows(named=True) if (reason := _unit_doubt(column, row))}
        if doubted:
            yield Doubt(
                f"At {listed(list(doubted))}: {next(iter(doubted.values()))}", name, tuple(filter(None, doubted))
            )


def _suspiciously_low(column: Column, seen: dict[str, float]) -> bool:
    usual, converted = column.kind.usually_above, (column.scale, column.offset) != (1, 0)
    return bool(usual and converted and not column.limits and seen["numbers"] >= _ENOUGH and seen["highest"] <= usual)


def _unit_doubt(column: Column, seen: dict[str, float]) -> str | None:
    if seen["numbers"] < _ENOUGH:
        return None
    kind, unit = column.kind, pretty(column.unit)
    lowest, highest, low, high = (
        (value - column.offset) / column.scale for value in (seen["lowest"], seen["highest"], kind.low, kind.high)
    )
    found = f"'{column.name}' runs from {lowest:.4g} to {highest:.4g}"
    cure = "Correct its `unit`, add a `calibration` for raw counts, or give its true `range`."
    if seen["out_of_range"] > seen["numbers"] / 2:
        return f"{found}, but {kind.label or 'it'} can only be {low:.4g} to {high:.4g} {unit}. {cure}"
    if column.limits:
        return None
    if kind.peak_above and seen["lowest"] < seen["highest"] <= kind.peak_above:
        return f"{found}, which is too small for {kind.label} in {unit}. {cure}"
    if seen["ones"] >= max(_ENOUGH, 0.8 * seen["above_zero"]) and seen["highest"] < 1.01:
        return (
            f"'{column.name}' holds only 0 and 1, like a flag and not like {unit}. "
            'Declare it as quantity = "state", or give its true `range`.'
        )
    return None


def dead_columns(data: Dataset) -> Iterator[Doubt]:
    """Columns that are empty or constant at a site."""
    targets = data.study.needed(data.study.task.targets)
    for name in dict.fromkeys(name for log in data.logs for name in log.channels):
        empty, constant = [], []
        for site, tracks in data.tracks.items():
            values = tracks[name].channel.values[tracks[name].places] if name in tracks else np.full(1, np.nan)
            low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
            empty += [site] * bool(np.isnan(low))
            constant += [site] * bool(low == high)
        if len(empty) == len(data.tracks):
            files = " or ".join(log.name for log in data.logs if name in log.channels)
            fatal = name in targets and name in data.study.task.targets
            yield Doubt(f"{files}: '{name}' has no usable reading. Take it out of the study.", name, fatal=fatal)
        elif empty:
            yield Doubt(f"'{name}' has no usable reading at {listed(empty)}.", name, tuple(empty))
        if constant:
            yield Doubt(f"'{name}' never changes at {listed(constant)}.", name, tuple(constant))


def duplicate_sites(data: Dataset) -> Iterator[Doubt]:
    """Sites with the same target readings: testing on one after training on the other would flatter a model."""
    study = data.study
    own = [name for log in data.logs for name in log.channels if study.quantity(name) in _OF_ONE_PLACE]
    for name in dict.fromkeys([*study.needed(study.task.targets), *own]):
        alike: dict[bytes, list[str]] = {}
        for site, tracks in data.tracks.items():
            if name in tracks:
                values = tracks[name].channel.values[tracks[name].places]
                values = values[~np.isnan(values)]
                if len(values) >= _ENOUGH and values.min() < values.max():
                    alike.setdefault(hashlib.sha256(values.data).digest(), []).append(site)
        for sites in alike.values():
            if len(sites) > 1:
                yield Doubt(f"{listed(sites)} are duplicates: their '{name}' is identical.", name, tuple(sites))


def conflicts(data: Dataset) -> Iterator[Doubt]:
    """Stamps that come again with another value: two places taken for one, or a clock that was set back."""
    targets = data.study.needed(data.study.task.targets)
    counts = data.tally.group_by("log", "variable", maintain_order=True).agg(pl.sum("conflicts", "readings"))
    for (log,), own in counts.filter(pl.col("conflicts") > 0).group_by("log", maintain_order=True):
        worst = own.sort(pl.col("conflicts") / pl.col("readings")).row(-1, named=True)
        mixed = own.filter(pl.col("variable").is_in(targets), pl.col("conflicts") > _ENOUGH + pl.col("readings") / 2)
        yield Doubt(
            f"{log}: {worst['conflicts']:,} of {worst['readings']:,} stamps come again with another value of "
            f"'{worst['variable']}'{'' if len(mixed) else ', and were averaged'}. If the rows are of different places, "
            "name them with `site`, or {site} in the path. If the clock was set back, `exclude` that time.",
            worst["variable"],
            fatal=not mixed.is_empty(),
        )


def clock_doubts(data: Dataset) -> Iterator[Doubt]:
    """Light that peaks at night, or whose noon jumps from one day to the next."""
    for log in data.logs:
        for name in (name for name in log.channels if data.study.quantity(name) in DAYLIGHT):
            found: dict[str, list[str]] = {}
            for key, site in enumerate(log.keys):
                places = log.of(key)
                for remark in sun_against_clock(log.channels[name].values[places], log.cell[places], data.clock):
                    found.setdefault(remark, []).append(site)
            for remark, sites in found.items():
                where = f" at {listed(sites)}" * any(sites)
                yield Doubt(f"{log.name}: '{name}'{where} {remark}", name, tuple(filter(None, sites)))


def all_doubts(data: Dataset) -> list[Doubt]:
    return [*unit_doubts(data), *conflicts(data), *clock_doubts(data), *dead_columns(data), *duplicate_sites(data)]
