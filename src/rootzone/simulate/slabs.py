"""Water and salt in stone-wool slabs under a tomato crop, irrigated by radiation sum."""

from dataclasses import dataclass

import numpy as np

from rootzone.agronomy.air import vpd
from rootzone.simulate.weather import Floats, Weather, drifting

VOLUME = 9.0
"""Litres of slab per m² of floor."""
UPTAKE_EC = 2.2
"""dS/m. The crop takes up water faster than salt, so EC climbs between irrigations."""
DRAIN_TO_SLAB_EC = 0.9
"""Some fresh feed runs straight through, so the drain is weaker than the slab."""
_PER_JOULE = 0.0017
"""L/m² taken up per J/cm² of sun."""
_SHOT = 0.28
"""L/m²."""
_DRAIN_SECONDS = 900


@dataclass(frozen=True)
class Slabs:
    """[step, slab]. Flows are L/m² over the step that ends there."""

    water_content: Floats
    ec: Floats
    irrigation: Floats
    drain: Floats
    uptake: Floats
    feed_ec: Floats


def slabs(
    climate: Weather, hour: Floats, seconds: int, count: int, rng: np.random.Generator, plan: Floats | None = None
) -> Slabs:
    """A `plan` [step] of L/m² takes over from the irrigation computer for the last steps."""
    steps = len(hour)
    joules = climate.sun * seconds / 1e4
    vigour = rng.uniform(0.85, 1.15, count) * np.linspace(0.85, 1.05, steps)[:, None]
    demand = vigour * (_PER_JOULE * joules + 0.06 * vpd(climate.air, climate.humidity) * seconds / 3600)[:, None]
    capacity = rng.uniform(0.70, 0.82, count) * VOLUME
    joules_per_shot = _SHOT / (_PER_JOULE * vigour[-1] * rng.uniform(1.5, 1.8, count))
    first_hour, last_hour = rng.uniform(8, 9.5, count), rng.uniform(15.5, 17, count)
    feed = rng.uniform(2.8, 3.3, count) + 0.15 * drifting(rng, steps, 4 * 86_400 / seconds)[:, None]

    water, owed = capacity - 0.5, np.zeros(count)
    salt = water * (feed[0] + 1.5)
    history = np.zeros((5, steps, count))
    for t in range(steps):
        owed += joules[t]
        # The computer gives a shot for each sum of light, and tops up a slab that has dried back too far.
        due = (first_hour <= hour[t]) & (hour[t] < last_hour) & ((owed >= joules_per_shot) | (water < 0.84 * capacity))
        owed -= due * np.minimum(owed, joules_per_shot)
        given = due * _SHOT if plan is None or t < steps - len(plan) else np.full(count, plan[t - steps])
        taken = demand[t] * np.minimum(1, water / (0.3 * VOLUME))
        water, salt = water + given - taken, salt + given * feed[t] - taken * np.minimum(UPTAKE_EC, salt / water)
        drained = (water - capacity).clip(min=0) * -np.expm1(-seconds / _DRAIN_SECONDS)
        water, salt = water - drained, salt - drained * DRAIN_TO_SLAB_EC * salt / water
        history[:, t] = 100 * water / VOLUME, salt / water, given, drained, taken
    water_content, ec, irrigation, drain, uptake = history
    return Slabs(water_content, ec, irrigation, drain, uptake, feed)
