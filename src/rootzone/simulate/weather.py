"""Sun and greenhouse air at a Dutch latitude."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
_LATITUDE = np.radians(52)


@dataclass(frozen=True)
class Weather:
    sun: Floats
    """Global radiation outside, W/m²."""
    air: Floats
    """Inside, °C."""
    humidity: Floats
    """Inside, %."""


def drifting(rng: np.random.Generator, steps: int, memory: float) -> Floats:
    """Noise of unit variance that forgets its past over about `memory` steps."""
    fading = np.exp(-np.arange(int(6 * memory) + 1) / memory)
    return np.convolve(rng.standard_normal(steps + len(fading) - 1), fading / np.linalg.norm(fading), "valid")


def weather(day_of_year: Floats, rng: np.random.Generator) -> Weather:
    """For evenly spaced fractional days of the year, in solar time."""
    steps, per_hour = len(day_of_year), 1 / (24 * (day_of_year[1] - day_of_year[0]))
    declination = np.radians(23.45) * np.sin(2 * np.pi * (day_of_year + 284) / 365)
    hour_angle = 2 * np.pi * (day_of_year % 1 - 0.5)
    height = np.sin(_LATITUDE) * np.sin(declination) + np.cos(_LATITUDE) * np.cos(declination) * np.cos(hour_angle)
    cloud = 1.3 * drifting(rng, steps, 20 * per_hour) + 0.6 * drifting(rng, steps, 0.7 * per_hour)
    sun = 1361 * height.clip(min=0) * (0.18 + 0.58 / (1 + np.exp(cloud - 0.3)))
    lag = np.exp(-np.arange(int(5 * per_hour)) / per_hour)
    warming = np.convolve(sun, lag / lag.sum())[:steps]
    air = 17.5 + 0.012 * warming + 0.6 * drifting(rng, steps, 8 * per_hour)
    humidity = (86 - 0.03 * warming + 2.5 * drifting(rng, steps, 5 * per_hour)).clip(35, 98)
    return Weather(sun, air, humidity)
