"""A training set of bounded size for the change networks, varied and damaged as new data will be."""

from dataclasses import dataclass, replace

import numpy as np

from rootzone.models.change.features import Inputs, Lean, features
from rootzone.models.change.norms import Norms
from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.batch import Batch
from rootzone.samples.samples import Samples
from rootzone.threads import side_by_side

_MOST_WINDOWS, _MOST_ROWS, _MOST_CELLS = 8000, 40_000, 16_000_000
_LEADS = 6
_VARIATION = 0.3


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    lean: Lean
    change: Floats
    """[row, lead] what happened, in the task's units of change; NaN where unknown."""


def examples(samples: Samples, norms: Norms, rng: np.random.Generator) -> Examples:
    """Each window appears with a few of its leads: neighbouring leads say nearly the same, at the same cost."""
    layout = samples.layout
    most = min(_MOST_WINDOWS, _MOST_ROWS // len(layout.targets), samples.fitting(_MOST_CELLS))
    samples = samples.thinned(max(most, 400))
    # The windows of a part share their leads, so even a small set needs several parts.
    size = min(256, samples.fitting(500_000), max(8, len(samples) // 24))
    pieces = np.array_split(rng.permutation(len(samples)), -(-len(samples) // size))
    work = list(zip(map(samples.take, pieces), rng.spawn(len(pieces)), strict=True))
    parts = side_by_side(lambda piece: _part(*piece, norms), work)
    inputs = Inputs(*map(np.concatenate, zip(*(part.inputs for part in parts), strict=True)))
    return Examples(inputs, parts[0].lean, np.concatenate([part.change for part in parts]))


def _part(samples: Samples, rng: np.random.Generator, norms: Norms) -> Examples:
    leads = _some_leads(samples.layout.horizon, rng)
    batch, labels = _varied(samples.batch(), samples.labels(), rng)
    batch = _damaged(batch, rng)
    change = (labels[:, leads - 1] - batch.anchor[:, None]) / norms.unit
    return Examples(*features(batch, norms, leads), change.mT.reshape(-1, len(leads)))


def _some_leads(horizon: int, rng: np.random.Generator) -> Ints:
    """One from each equal part of the horizon."""
    edges = np.linspace(1, horizon + 1, min(horizon, _LEADS) + 1).astype(int)
    return rng.integers(edges[:-1], edges[1:])


def _varied(batch: Batch, labels: Floats, rng: np.random.Generator) -> tuple[Batch, Floats]:
    """As on another soil: the targets move more or less than they did, under the same weather."""
    anchor, targets = batch.anchor[:, None], len(batch.layout.targets)
    factor = rng.lognormal(0, _VARIATION, (len(batch), 1, 1)).astype(np.float32)
    past = batch.past.copy()
    past[..., :targets] = anchor + factor * (past[..., :targets] - anchor)
    return replace(batch, past=past), anchor + factor * (labels - anchor)


def _damaged(batch: Batch, rng: np.random.Generator) -> Batch:
    """Some windows lose their future or its end, an input, a stretch of a target, or a probe's movement."""
    layout, n = batch.layout, len(batch)
    past, future, stuck = batch.past.copy(), batch.future.copy(), batch.stuck.copy()
    fault = rng.choice(6, n, p=[0.82, 0.1, 0.02, 0.02, 0.02, 0.02])
    future[fault == 1] = np.nan
    for i in np.flatnonzero(fault == 2):
        future[i, rng.integers(layout.horizon) :] = np.nan
    for i in np.flatnonzero(fault == 3):
        column = rng.integers(len(layout.series))
        past[i, :, column] = future[i, :, np.equal(layout.known_ahead, column)] = np.nan
    for i in np.flatnonzero(fault == 4):
        start, end = np.sort(rng.integers(layout.history + 1, size=2))
        past[i, start:end, rng.integers(len(layout.targets))] = np.nan
    for i in np.flatnonzero(fault == 5):
        target = rng.integers(len(layout.targets))
        past[i, rng.integers(layout.history // 2 + 1) : -1, target] = np.nan
        stuck[i, target] = True
    return replace(batch, past=past, future=future, stuck=stuck)
