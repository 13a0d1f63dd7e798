"""Irrigation, drain and dry-back. Amounts of water may be in any one unit, unless a function names it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]
LEAST_RISE = 0.5
"""Points of water content: above a probe's noise and its daily swing with temperature from one reading to the next."""


@dataclass(frozen=True)
class DryBack:
    peak: float
    low: float
    """The lowest reading after the peak."""

    @property
    def points(self) -> float:
        """From 60 to 48% is 12."""
        return self.peak - self.low

    @property
    def relative(self) -> float:
        """In % of the peak: from 60 to 48% is 20."""
        return 100 * self.points / self.peak if self.peak > 0 else np.nan


def dry_back(water_content: ArrayLike) -> DryBack:
    """Of one day's readings, in order from first light to the next first light."""
    values = np.asarray(water_content, dtype=float)
    if np.isnan(values).all():
        return DryBack(np.nan, np.nan)
    at = np.nanargmax(values)
    return DryBack(float(values[at]), float(np.nanmin(values[at:])))


def drain_share(drain: ArrayLike, supply: ArrayLike) -> Numbers:
    """Drain in % of the supply; NaN without supply. It passes 100 when a slab is let out."""
    supplied = np.asarray(supply, dtype=float)
    return np.asarray(100 * np.asarray(drain, dtype=float) / np.where(supplied > 0, supplied, np.nan))


def supply_for(uptake: ArrayLike, drain_percent: ArrayLike) -> Numbers:
    """The supply that covers `uptake` and leaves this share as drain; NaN outside 0 to under 100%."""
    kept = 1 - np.asarray(drain_percent, dtype=float) / 100
    return np.asarray(np.asarray(uptake, dtype=float) / np.where((kept > 0) & (kept <= 1), kept, np.nan))


def uptake_concentration(supply: ArrayLike, in_feed: ArrayLike, drain: ArrayLike, in_drain: ArrayLike) -> Numbers:
    """What the crop took up per volume of water, in the concentrations' unit. It holds while storage is unchanged."""
    given, lost = np.asarray(supply, dtype=float), np.asarray(drain, dtype=float)
    taken = given * np.asarray(in_feed) - lost * np.asarray(in_drain)
    return np.asarray(taken / np.where(given > lost, given - lost, np.nan))


def fit_uptake(uptake: ArrayLike, *drivers: ArrayLike) -> Numbers:
    """Daily uptake (supply less drain) as a sum of `drivers`, such as the sums of sun and lamps, and a constant.

    Returns a slope for each, then the constant; none is negative. A book figure per joule fails under lamps, so fit
    the site's own recent days. NaN with fewer than two complete days for each number.
    """
    from scipy.optimize import nnls

    table = np.column_stack([*drivers, np.ones(np.size(uptake)), uptake]).astype(float)
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < 2 * (len(drivers) + 1):
        return np.full(len(drivers) + 1, np.nan)
    return np.asarray(nnls(table[:, :-1], table[:, -1])[0])


def logged_starts(irrigation: ArrayLike) -> Numbers:
    """1 in each step where water begins to flow, from an amount or an on/off state; NaN where that is missing."""
    amount = np.asarray(irrigation, dtype=float)
    flowing = amount > 0
    return np.where(np.isnan(amount), np.nan, flowing & ~np.r_[False, flowing[:-1]])


def detected_starts(water_content: ArrayLike, least_rise: float = LEAST_RISE) -> Numbers:
    """1 in each step where an unbroken rise of water content first passes `least_rise` points. It looks only back.

    Rain counts too, and a shot onto a full slab that runs straight to the drain does not.
    """
    values = np.asarray(water_content, dtype=float)
    change = np.diff(values, prepend=np.nan)
    # A creep of under a quarter of the threshold in a step is drift, and ends the rise.
    foot = np.maximum.accumulate(np.where(change > least_rise / 4, 0, np.arange(len(values))))
    return logged_starts(np.where(np.isnan(change), np.nan, values - values[foot] >= least_rise))
