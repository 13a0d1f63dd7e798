"""Checking a log's clock against the sun."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.clock import DAY, HOUR, Clock

_DAYS = 5
_LEAST_SHIFT = 0.65 * HOUR
"""Noon itself drifts by half a minute a day at most, and cloud moves the middle of a day by a quarter of an hour."""


def sun_against_clock(light: Floats, cells: Ints, clock: Clock) -> Iterator[str]:
    """Sentences that go on from the name of a light sensor."""
    known = ~np.isnan(light)
    light, time = light[known], clock.time(cells[known]) - clock.step // 2
    if clock.step > 3 * HOUR or known.sum() < 0.9 * clock.steps_per_day or light.max() <= 20:
        return
    noon = _centre(time, light)
    if not 8 * HOUR <= (local := _centre(clock.local(time), light)) <= 17 * HOUR:
        yield (
            f"peaks at night, around {round(local / HOUR) % 24:02}:00 in {clock.timezone}. Unless lamps do that, the "
            "stamps follow another clock than `timezone` says, or it is not the site's own zone."
        )
    if clock.step <= HOUR:
        yield from _shifts(light, time - noon + DAY // 2, noon, clock)


def _centre(time: Ints, light: Floats) -> int:
    """The time of day around which the light is gathered."""
    return round(float(np.angle(np.sum(light * np.exp(2j * np.pi * (time % DAY / DAY))))) / (2 * np.pi) * DAY) % DAY


def _shifts(light: Floats, solar: Ints, noon: int, clock: Clock) -> Iterator[str]:
    """The middle between a day's first and last light hardly depends on the weather."""
    lit = pl.col("hour").filter(pl.col("light") > 10)
    days = (
        pl.DataFrame({"day": solar // DAY, "hour": solar % DAY, "light": light})
        .group_by("day", maintain_order=True)
        .agg(middle=(lit.min() + lit.max()) / 2, steps=pl.len(), dark=lit.len() < pl.len() * 0.9)
        .filter("dark", pl.col("steps") >= 0.9 * clock.steps_per_day)
        .drop_nulls()
    )
    if len(days) < 2 * _DAYS:
        return
    runs = np.lib.stride_tricks.sliding_window_view(days["middle"].to_numpy(), _DAYS)
    jump, sharpness = (f(runs, axis=1)[_DAYS:] - f(runs, axis=1)[:-_DAYS] for f in (np.median, np.mean))
    shifted = np.flatnonzero(np.abs(jump) > _LEAST_SHIFT)
    for near in np.split(shifted, np.flatnonzero(np.diff(shifted) > _DAYS) + 1) if len(shifted) else ():
        at = int(near[np.abs(sharpness[near]).argmax()])
        yield (
            f"has its noon {abs(round(2 * jump[at] / HOUR) / 2):g} h {'later' if jump[at] > 0 else 'earlier'} from "
            f"about {clock.date(days['day'][at + _DAYS] * DAY + noon)} on. The logger's clock was reset, or it "
            "treats summer time otherwise than `timezone` does."
        )
