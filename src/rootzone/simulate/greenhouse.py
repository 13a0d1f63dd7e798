"""The simulated greenhouse as its loggers would record it: with noise, rounding, faults and gaps."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rootzone.simulate.slabs import slabs
from rootzone.simulate.weather import Floats, weather

_SECONDS = 300
_START = np.datetime64("2025-04-01T00:05", "s")


@dataclass(frozen=True)
class Greenhouse:
    """Stamps are local clock times, five minutes apart."""

    climate: pl.DataFrame
    """time, sun, air_t, rh"""
    slabs: pl.DataFrame
    """time, site, wc, ec, irrigation, drain"""


def greenhouse(days: int = 42, sites: int = 4, seed: int = 0, plan: Floats | None = None) -> Greenhouse:
    """A `plan` gives every slab these L/m² in the last steps, and changes nothing before them."""
    rng = np.random.default_rng(seed)
    time = _START + np.arange(days * 86_400 // _SECONDS) * _SECONDS
    day = (time - time.astype("datetime64[Y]")) / np.timedelta64(1, "D")
    climate = weather(day, rng)
    true = slabs(climate, day % 1 * 24, _SECONDS, sites, rng, plan)

    def measured(values: Floats, noise: float, decimals: int) -> Floats:
        return np.asarray((values + rng.normal(0, noise, values.shape)).round(decimals))

    wc, ec = measured(true.water_content, 0.15, 1), measured(true.ec, 0.015, 2)
    for fault in (-9999, 0, 99):  # an error code, a lost signal, a spike
        wc[rng.integers(1, len(time), 3), rng.integers(sites, size=3)] = fault
    stamps, logs = time.astype("datetime64[us]"), []
    for i in range(sites):
        logged = np.ones(len(time), dtype=bool)
        for length in (6, 72):  # outages of half an hour and of six hours
            logged[(start := rng.integers(len(time) * 3 // 4)) : start + length] = False
        flows = {"irrigation": true.irrigation[:, i], "drain": true.drain[:, i].round(3)}
        logs.append(
            pl.DataFrame({"time": stamps, "site": f"slab-{i + 1}", "wc": wc[:, i], "ec": ec[:, i], **flows}).filter(
                logged
            )
        )
    air = {"air_t": measured(climate.air, 0.1, 1), "rh": measured(climate.humidity, 0.5, 1)}
    return Greenhouse(pl.DataFrame({"time": stamps, "sun": climate.sun.round(), **air}), pl.concat(logs))
