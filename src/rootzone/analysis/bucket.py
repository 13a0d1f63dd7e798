"""A root zone's water balance, fitted to its last days: water raises it, light and time lower it, and it overflows.

Logged irrigation follows the light, so a learned model sees the two cancel and may credit neither. A balance cannot
do that, which makes it the check on a model that is asked about other irrigation than the usual.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootzone.samples.arrays import Floats, mean
from rootzone.samples.batch import Batch
from rootzone.samples.clock import DAY, HOUR
from rootzone.samples.derived import DAYLIGHT

_FITTED_DAYS, _FEWEST_STEPS, _FEWEST_SHOTS = 4, 24, 2
_EXPLAINED = 0.7
"""The share of the variance of its own days that a balance must explain to be heard."""
_UPTAKE_ERROR, _WITHOUT_LIGHT = 0.2, 0.5
"""The share by which the coming uptake may be off, with and without the coming light."""


def filled(start: float, change: Floats, full: float) -> Floats:
    """[..., step] the level after each change, where what passes `full` drains."""
    level = start + np.cumsum(change, axis=-1)
    return np.asarray(level - np.maximum.accumulate(np.maximum(level - full, 0), axis=-1))


def _centred(flow: Floats, before: float) -> Floats:
    """Readings are means over their step, so half of a step's flow shows only in the next."""
    return np.asarray((flow + np.r_[before, flow[:-1]]) / 2)


@dataclass(frozen=True)
class Bucket:
    """In points of water content."""

    start: float
    full: float
    per_water: float
    last_water: float
    uptake: Floats
    """[lead]"""
    uptake_error: float
    scatter: float

    @classmethod
    def fitted(cls, batch: Batch, i: int, target: int, supply: int) -> Self | None:
        """For sample `i`, from the series at the positions `target` and `supply`; None unless it fits them well."""
        from scipy.optimize import least_squares

        steps = round(_FITTED_DAYS * batch.layout.clock.steps_per_day)
        light, coming, known = _light(batch, i)
        level, water, light = (x[-steps:].astype(np.float64) for x in (*batch.past[i].T[[target, supply]], light))
        # Water may have come in a gap, so only the days since the last one count.
        first = np.flatnonzero(np.isnan(water)).max(initial=-1) + 1
        level, water, light = level[first:], water[first:], light[first:]
        read = ~np.isnan(level)
        if read.sum() < max(_FEWEST_STEPS, steps / _FITTED_DAYS) or not read[-1] or np.ptp(level[read]) == 0:
            return None
        if np.count_nonzero(water) < _FEWEST_SHOTS:
            return None
        # Each flow is scaled to a mean of 1, so that all three rates are in points a step.
        sizes = np.array([water.mean(), max(light.mean(), 1e-9), 1])
        flows = np.array([_centred(water, 0), -_centred(light, light[0]), -np.ones(len(level))]) / sizes[:, None]

        def misses(x: Floats) -> Floats:
            return np.asarray((filled(x[3], x[:3] @ flows, x[4]) - level)[read])

        swing, moves = level[read].std(), np.abs(np.diff(level[read])).mean()
        guess = [moves, moves / 3, moves / 3, level[read][0], level[read].max()]
        fit = least_squares(misses, guess, bounds=([0, 0, 0, -np.inf, -np.inf], np.inf), x_scale="jac", max_nfev=50)
        if (scatter := float(np.sqrt(np.mean(fit.fun**2)))) ** 2 > (1 - _EXPLAINED) * swing**2:
            return None
        per_water, per_light, steady = fit.x[:3] / sizes
        # One that never overflowed says nothing of how full it can get, and is taken to be no fuller than it has been.
        full = max(min(fit.x[4], level[read].max()), level[-1])
        uptake = per_light * _centred(coming, light[-1]) + steady
        return cls(level[-1], full, per_water, water[-1], uptake, _UPTAKE_ERROR if known else _WITHOUT_LIGHT, scatter)

    def lines(self, water: Floats) -> dict[str, Floats]:
        """`value`, `low` and `high` [lead] with this water."""
        gained, side = self.per_water * _centred(water, self.last_water), np.array([[0], [-1], [1]])
        levels = filled(self.start, gained - self.uptake * (1 - side * self.uptake_error), self.full)
        return dict(zip(("value", "low", "high"), (levels + side * 2 * self.scatter).clip(0, 100), strict=True))


def _light(batch: Batch, i: int) -> tuple[Floats, Floats, bool]:
    """The light of the history and of the horizon, and whether that is known. Gaps get what is usual at their hour."""
    layout, clock = batch.layout, batch.layout.clock
    local = batch.local_time[i] + np.arange(1 - layout.history, layout.horizon + 1) * clock.step - clock.step // 2
    light = np.full(len(local), np.nan)
    lights = [k for k, column in enumerate(layout.series) if column.quantity in DAYLIGHT]
    for k in sorted(lights, key=lambda k: k not in layout.known_ahead)[:1]:
        light[: layout.history] = batch.past[i, :, k]
        if k in layout.known_ahead:
            light[layout.history :] = batch.future[i, :, layout.known_ahead.index(k)]
    known = bool(np.isnan(light[layout.history :]).mean() <= 0.1)
    if np.isnan(light).all():
        light = np.sin(2 * np.pi * (local % DAY - 6 * HOUR) / DAY).clip(min=0)
    slot = local % DAY // max(clock.step, HOUR)
    for one in np.unique(slot[np.isnan(light)]):
        light[(slot == one) & np.isnan(light)] = mean(light[slot == one], empty=0)
    return light[: layout.history], light[layout.history :], known
