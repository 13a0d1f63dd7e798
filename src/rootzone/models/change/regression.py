"""Ridge regressions of the targets on the drivers and the time of day, fitted afresh inside each window.

How a probe follows temperature or light differs from site to site, and a window shows it. So this part of a forecast
needs nothing from the training sites.
"""

from typing import NamedTuple

import numpy as np

from rootzone.models.change.window import Window, fading
from rootzone.samples.arrays import Floats, Ints

_MOST_ROWS = 168


class _Setting(NamedTuple):
    lag: int
    """The regression is of changes over this many ticks, which frees it from slow drift."""
    memory: int
    ridge: float
    daily: float
    """The prior size of the daily harmonics, and `totals` that of the drivers' running totals."""
    totals: float


_SETTINGS = (_Setting(1, 96, 0.001, 0.3, 0), _Setting(6, 36, 0.015, 1, 1), _Setting(24, 96, 0.06, 0, 1))


def local_forecasts(window: Window, leads: Ints, trust: Floats) -> tuple[list[Floats], list[Floats]]:
    """Each regression's path [n, target, lead], and how well and how lately it has fitted [n, target, 3].

    `trust` [n, history] weighs the steps. Everything is on the window's own scale.
    """
    now, responses = window.now, window.responses[:, :, window.norms.regressors]
    n, forms, count, length = responses.shape
    calendar = _calendar(window, length)
    design = np.concatenate(
        [responses.reshape(n, forms * count, length), np.broadcast_to(calendar, (n, *calendar.shape))], axis=1
    )
    ahead = design[..., now + leads] - design[..., now, None]
    stride = -(-(now + 1) // _MOST_ROWS)
    paths, fits = [], []
    for setting in _SETTINGS:
        lag = min(window.steps(setting.lag), (now + 1) // 2)
        first = lag + (now - lag) % stride
        ends, starts = slice(first, now + 1, stride), slice(first - lag, now + 1 - lag, stride)
        x = design[..., ends] - design[..., starts]
        y = np.clip(window.shape[..., ends] - window.shape[..., starts], -4, 4)
        rows = y.shape[-1]
        weights = fading(rows, window.steps(setting.memory) / stride)
        weighted = x * (weights / weights.sum() * trust[:, None, ends])
        prior = np.repeat([1, setting.totals, setting.daily, 1], [(forms - 1) * count, count, len(calendar) - 1, 1])
        # Few rows need a firmer hand; a prior of zero becomes a penalty that shuts its term out.
        penalty = setting.ridge * max(1, 96 / rows) / (prior**2 + 1e-6)
        gram = weighted @ x.mT + np.diag(penalty)
        slopes = np.linalg.solve(gram, weighted @ y.mT).mT.astype(np.float32)
        residual = y - slopes @ x
        paths.append(slopes @ ahead)
        fit = [2 * np.abs(residual).mean(axis=-1), residual[..., -1], 2 * residual[..., -12:].mean(axis=-1)]
        fits.append(np.stack(fit, axis=-1))
    return paths, fits


def _calendar(window: Window, length: int) -> Floats:
    """[term, time] the daily harmonics that the step resolves and the history covers, then a trend."""
    time = np.arange(length)
    angle = 2 * np.pi * time / window.batch.layout.clock.steps_per_day
    orders = [k for k in (1, 2, 3) if 2 * k < window.day <= window.now + 1]
    waves = [wave(k * angle) / np.sqrt(k) for k in orders for wave in (np.sin, np.cos)]
    return np.array([*waves, time / window.steps(24)], dtype=np.float32)
