"""The whale optimisation algorithm (Mirjalili and Lewis, 2016)."""

from collections.abc import Callable

import numpy as np

from rootzone.samples.arrays import Floats


def whale_search(
    losses: Callable[[Floats], Floats],
    low: Floats,
    high: Floats,
    whales: int,
    iterations: int,
    rng: np.random.Generator,
) -> tuple[Floats, float]:
    """The best point found in a box, and its loss. `losses` scores a pod [whale, axis], `iterations` + 1 times."""
    # The moves scale with the distance from the origin, so the box is searched as [-1, 1], where that favours no end.
    pod = rng.uniform(-1, 1, (whales, len(low)))
    best, least = pod[0], np.inf
    for reach in np.linspace(2, 0, iterations + 1):
        scored = losses(low + (pod + 1) / 2 * (high - low))
        if scored.min() < least:
            best, least = pod[scored.argmin()], float(scored.min())
        a, c = reach * rng.uniform(-1, 1, pod.shape), rng.uniform(0, 2, pod.shape)
        prey = np.where(np.abs(a) < 1, best, pod[rng.integers(whales, size=whales)])
        turn = rng.uniform(-1, 1, (whales, 1))
        spiral = best + np.abs(best - pod) * np.exp(turn) * np.cos(2 * np.pi * turn)
        pod = np.where(rng.random((whales, 1)) < 0.5, prey - a * np.abs(c * prey - pod), spiral).clip(-1, 1)
    return low + (best + 1) / 2 * (high - low), least
