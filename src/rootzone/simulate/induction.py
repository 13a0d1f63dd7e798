"""The overgrowth paper's experiment: strawberry seedlings made leggy by warm nights, dim days or wet substrate.

The treatments and their timing are the paper's. How a plant responds to them is invented.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.simulate.seedlings import FAULTS, Fault, photo, strawberry, write_photo
from rootzone.simulate.weather import Floats, Weather, drifting, weather

STAGES = ("normal", "early overgrowth", "overgrowth")
START = datetime(2025, 4, 7)
ADAPTED, INDUCED, DAYS = 7, 17, 19
"""The days on which the treatment starts and ends, and on which the log ends."""
PER_DAY = 144
_HISTORY, _PHOTO_HOUR = 10, 10
_FIELD_CAPACITY = 0.6
"""m³/m³, as of a peat mix."""
_THRESHOLDS = 0.24, 0.46
"""Of the overgrowth, between the stages. They give about even shares."""
_DAY = np.arange(DAYS * PER_DAY) / PER_DAY
_LIT = (_DAY % 1 >= 0.25) & (_DAY % 1 < 0.75)


@dataclass(frozen=True)
class Regime:
    night: float = 10.0
    """°C."""
    par: float = 400.0
    """µmol/m²/s, for twelve hours."""
    wetness: float = 75.0
    """% of field capacity."""


BASELINE, CONTROL = Regime(), "control"
TREATMENTS = {
    CONTROL: BASELINE,
    "temperature low": Regime(night=12),
    "temperature high": Regime(night=15),
    "PAR low": Regime(par=260),
    "PAR high": Regime(par=140),
    "water low": Regime(wetness=82),
    "water high": Regime(wetness=87),
}
"""Low and high are the treatment's intensity, as in the paper: "PAR high" is the dimmest."""


@dataclass(frozen=True)
class Climate:
    """Every ten minutes, from `START`."""

    air_t: Floats
    """°C."""
    par: Floats
    """µmol/m²/s."""
    vwc: Floats
    """% by volume."""


def climate(treatment: str, greenhouse: Weather, rng: np.random.Generator) -> Climate:
    """A control stays in the greenhouse. The others are in a chamber until their treatment ends."""
    regime, steps = TREATMENTS[treatment], len(_DAY)
    treated, chamber = (_DAY >= ADAPTED) & (_DAY < INDUCED), (_DAY < INDUCED) & (treatment != CONTROL)
    setpoint = np.where(_LIT, 22, np.where(treated, regime.night, BASELINE.night))
    air = np.where(chamber, _lagged(setpoint, 3), BASELINE.night + 1.6 * (greenhouse.air - 17.5))
    par = np.where(chamber, _LIT * np.where(treated, regime.par, BASELINE.par), 1.15 * greenhouse.sun)
    wetness = _lagged(np.where(treated, regime.wetness, BASELINE.wetness), 36)
    dry_back = 2.5 - 5 * ((_DAY - 1 / 3) % 1)  # watered at 08:00
    return Climate(
        air + rng.normal(0, 0.3) + 0.25 * drifting(rng, steps, 30),
        par * rng.normal(1, 0.03),
        _FIELD_CAPACITY * (wetness + dry_back + rng.normal(0, 0.8) + 0.7 * drifting(rng, steps, PER_DAY)),
    )


def overgrowth(lived: Climate, rng: np.random.Generator) -> Floats:
    """[day] from 0 to 1, on its morning: only earlier days count. Plants differ in how readily they respond."""
    night = lived.air_t.reshape(DAYS, -1)[:, : PER_DAY // 4].mean(axis=1)
    light = lived.par.reshape(DAYS, -1).mean(axis=1) / _LIT.mean()
    wetness = lived.vwc.reshape(DAYS, -1).mean(axis=1) / _FIELD_CAPACITY
    # Each is 1 under its high treatment.
    pushes = (night - BASELINE.night) / 5, (BASELINE.par - light) / 260, (wetness - BASELINE.wetness) / 12
    rate = 0.1 * rng.lognormal(0, 0.35) * np.clip(pushes, -0.1, 1.5).sum(axis=0) + rng.normal(0, 0.012, DAYS)
    levels = [rng.uniform(0, 0.06)]
    for today in rate[:-1]:
        levels.append(float(np.clip(0.98 * levels[-1] + today * (1 - 0.5 * levels[-1]), 0, 1)))
    return np.array(levels)


def stage(level: float, rng: np.random.Generator) -> str:
    """As a scorer would give it, who wavers near a boundary."""
    return STAGES[int(np.searchsorted(_THRESHOLDS, level + rng.normal(0, 0.015)))]


def write(folder: Path, plants: int, rng: np.random.Generator, every: int = 1) -> None:
    """log.csv, plants.csv, and for `every` so many days with ten days of log behind them, photos/ and scores.csv.

    A quarter of the plants are controls. One in 20 falls ill and is stopped, one in 8 has a short gap in its log and
    one in 16 a long one, and one photo in 30 is faulty. Times are local, with no offset.
    """
    if plants < 1 or every < 1:
        raise RootzoneError(f"`plants` ({plants}) and `every` ({every}) must both be at least 1.")
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    greenhouse, order = weather(START.timetuple().tm_yday + _DAY, rng), [*TREATMENTS, CONTROL]
    stopped, short, long = (rng.permutation(plants) < round(plants / one_in) for one_in in (20, 8, 16))
    logs, scores, sites = [], list[tuple[int, datetime, str, str, str]](), []
    for i, own in enumerate(rng.spawn(plants)):
        site, treatment = f"plant{i + 1:03}", order[i % len(order)]
        lived, plant = climate(treatment, greenhouse, own), strawberry(own)
        levels, end = overgrowth(lived, own), int(own.integers(_HISTORY + 2, INDUCED)) if stopped[i] else DAYS
        logs.append(_logged(site, lived, end, [9] * int(short[i]) + [48] * int(long[i]), own))
        sites.append((site, treatment, "yes" if stopped[i] else "no"))
        for day in range(_HISTORY, end, every):
            moment, name = START + timedelta(days=day, hours=_PHOTO_HOUR), f"photos/{site}_day{day}.jpg"
            chlorosis = max(0, 1 - (end - day) / 6) if stopped[i] else 0
            write_photo(folder / name, photo(plant, day, levels[day], own, _fault(len(scores)), chlorosis), moment)
            scores.append((len(scores) + 1, moment, site, name, stage(levels[day], own)))
    for file, table in {
        "log.csv": pl.concat(logs),
        "scores.csv": pl.DataFrame(scores, ["id", "time", "site", "photo", "stage"], orient="row"),
        "plants.csv": pl.DataFrame(sites, ["site", "treatment", "stopped"], orient="row"),
    }.items():
        table.write_csv(folder / file, datetime_format="%Y-%m-%d %H:%M", float_precision=1)


def _fault(number: int) -> Fault | None:
    """In turn, so that even a small experiment has one of each."""
    return FAULTS[number // 30 % len(FAULTS)] if number % 30 == 13 else None


def _lagged(setpoint: Floats, steps: float) -> Floats:
    fading = np.exp(-np.arange(int(6 * steps)) / steps)
    return np.convolve(np.pad(setpoint, (len(fading) - 1, 0), "edge"), fading / fading.sum(), "valid")


def _logged(site: str, lived: Climate, days: int, gaps: list[int], rng: np.random.Generator) -> pl.DataFrame:
    """With the sensors' noise, and without the rows of `gaps`, which are lengths in steps."""
    steps, kept = len(_DAY), days > _DAY
    for length in gaps:
        start = rng.integers(PER_DAY, (days - 1) * PER_DAY)
        kept[start : start + length] = False
    columns = {
        "time": np.datetime64(START, "ms") + np.arange(steps) * np.timedelta64(10, "m"),
        "site": [site] * steps,
        "air_t": lived.air_t + rng.normal(0, 0.1, steps),
        "par": lived.par * rng.normal(1, 0.015, steps),
        "vwc": lived.vwc + rng.normal(0, 0.2, steps),
    }
    return pl.DataFrame(columns).filter(kept)
