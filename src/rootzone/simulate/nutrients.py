"""Ions in a closed loop: the drain goes back into the feed, and the crop takes up some ions faster than others."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rootzone.agronomy.balance import CONDUCTANCE
from rootzone.ions import IONS
from rootzone.simulate.slabs import VOLUME, slabs
from rootzone.simulate.weather import Floats, drifting, weather

NAMES = ("K", "Ca", "Mg", "Na", "NO3", "SO4", "PO4", "Cl")
_STOCK = np.array([10.5, 5.0, 2.2, 0.6, 17.5, 3.0, 1.5, 0.5])
_APPETITE = np.array([11.0, 3.9, 1.6, 0.0, 16.0, 2.0, 1.6, 0.0])
"""mmol per litre of water taken up, where there is plenty."""
_HALF_SATURATED = np.array([2.0, 2.0, 1.0, 1.0, 3.0, 1.0, 0.3, 1.0])
_PASSIVE = np.array([0.05, 0.03, 0.03, 0.15, 0.05, 0.03, 0.03, 0.15])
"""The share of the slab's concentration that comes in with the water."""
_REUSED, _MOST_REUSED_EC = 0.2, 0.8
_CHARGE = np.array([IONS[name].charge for name in NAMES])
_CONDUCTANCE = np.array([CONDUCTANCE[name] for name in NAMES])
_SECONDS = 600
_START = np.datetime64("2025-02-01T00:00", "us")


@dataclass(frozen=True)
class Trial:
    """Stamps are in solar time. Ions are in mmol/L."""

    log: pl.DataFrame
    """Hourly: time, site, slab_ec, irrigation, drain, sun"""
    lab: pl.DataFrame
    """time, site, and EC and ions as drain_K and feed_K, with a lab's errors"""
    truth: pl.DataFrame
    """The same for every day, without errors."""


def nutrient_trial(days: int = 140, sites: int = 3, every: int = 10, seed: int = 0) -> Trial:
    rng = np.random.default_rng(seed)
    day = 31 + np.arange(1, days * 86_400 // _SECONDS + 1) * _SECONDS / 86_400
    climate = weather(day, rng)
    water = slabs(climate, day % 1 * 24, _SECONDS, sites, rng)
    given, drained, taken = (
        x.reshape(days * 24, -1, sites).sum(axis=1) for x in (water.irrigation, water.drain, water.uptake)
    )
    root, feed = _concentrations(given, drained, taken, rng)

    hours, names = (
        _START + np.arange(1, days * 24 + 1) * np.timedelta64(1, "h"),
        [f"line-{i + 1}" for i in range(sites)],
    )
    keys = pl.DataFrame({"time": hours.repeat(sites), "site": np.tile(names, len(hours))})
    probe = _ec(root) * np.exp(0.06 * _drift(rng, len(hours), 5 * 24, (sites,))) * rng.uniform(0.95, 1.2, sites)
    sun = climate.sun.reshape(len(hours), -1).mean(axis=1).repeat(sites)
    logged = {"slab_ec": probe, "irrigation": given, "drain": drained, "sun": sun}
    columns = {}
    for side, ions in {"drain": root, "feed": feed}.items():
        columns[f"{side}_EC"] = _ec(ions).ravel()
        columns |= {f"{side}_{name}": ions[..., k].ravel() for k, name in enumerate(NAMES)}
    truth = keys.with_columns(**columns).filter(pl.col("time").dt.hour() == 0)
    lab = truth.filter(pl.int_range(1, pl.len() + 1).over("site") % every == 0)
    lab = lab.with_columns((lab[name] * rng.normal(1, 0.03, len(lab))).round(2) for name in columns)
    return Trial(keys.with_columns(**{name: x.ravel().round(3) for name, x in logged.items()}), lab, truth)


def _ec(ions: Floats) -> Floats:
    return np.asarray(4 * (ions @ _CONDUCTANCE / 4) ** 0.92)


def _drift(rng: np.random.Generator, hours: int, memory: float, shape: tuple[int, ...]) -> Floats:
    return np.stack([drifting(rng, hours, memory) for _ in range(np.prod(shape))], axis=1).reshape(hours, *shape)


def _neutral(ions: Floats) -> Floats:
    """With the anions scaled to the charge of the cations."""
    cations, anions = ((ions * np.maximum(sign * _CHARGE, 0)).sum(axis=-1, keepdims=True) for sign in (1, -1))
    return np.where(_CHARGE < 0, ions * cations / anions, ions)


def _concentrations(given: Floats, drained: Floats, taken: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The slab's and the feed's ions [hour, site, ion], from the hours' flows."""
    hours, sites = given.shape
    shape, months = (sites, len(NAMES)), np.arange(hours) // (25 * 24)
    stock = _neutral(_STOCK * np.exp(rng.normal(0, 0.12, (months[-1] + 1, *shape))))[months]
    feed_ec = rng.uniform(2.8, 3.3, sites) * np.exp(0.07 * _drift(rng, hours, 12 * 24, (sites,)))
    # A fruiting crop wants more potassium, and in summer it takes up more water for the same food.
    season = np.linspace(0, 1, hours)[:, None, None]
    appetite = _APPETITE * np.exp(0.08 * _drift(rng, hours, 20 * 24, shape) - 0.1 * season)
    appetite[..., :1] *= 0.9 + 0.3 * np.sin(np.pi * season)
    slab, litres = 1.3 * stock[0], np.full((sites, 1), 0.7 * VOLUME)
    history = np.zeros((2, hours, *shape))
    for t in range(hours):
        # The grower discharges more of the drain as it gets stronger.
        reused = slab * np.minimum(_REUSED, _MOST_REUSED_EC / (slab @ _CONDUCTANCE))[:, None]
        feed = (
            reused
            + stock[t] * ((feed_ec[t] - reused @ _CONDUCTANCE).clip(min=0.5) / (stock[t] @ _CONDUCTANCE))[:, None]
        )
        uptake = _neutral(appetite[t] * slab / (slab + _HALF_SATURATED) + _PASSIVE * slab)
        held = slab * litres + given[t, :, None] * feed - taken[t, :, None] * uptake
        litres = litres + (given[t] - taken[t])[:, None]
        slab = (held / litres).clip(min=0.01)
        litres = litres - drained[t, :, None]
        history[:, t] = slab, feed
    return history[0], history[1]
