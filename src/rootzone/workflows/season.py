"""An estimate for every step of a season: as it could be known at the time, or in hindsight."""

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.models.predictor import Predictor
from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.clock import Clock
from rootzone.samples.observed import Moments, Observed
from rootzone.samples.samples import Samples

PAST, HINDSIGHT = "past only", "hindsight"
MOST_MOMENTS = 1_000_000
_LEAST_WIDTH = 0.35
"""Of the past-only interval, just before an analysis: the lab has errors too."""


def spans(observed: Observed) -> list[tuple[int, int, int]]:
    """Each site's number, and the first and last time at which anything is known of it."""
    rows, clock, found = observed.rows.filter("placed"), observed.layout.clock, []
    for number, tracks in enumerate(observed.data.tracks.values()):
        own = [track for track in tracks.values() if track.own] or tracks.values()
        logged = [clock.time(track.cell[[0, -1]]) for track in own if len(track.cell)]
        if len(times := np.concatenate([rows.filter(site=number)["time"].to_numpy(), *logged])):
            found.append((number, int(times.min()), int(times.max())))
    return found


def regular(observed: Observed, step: int) -> Moments:
    if not observed.layout.timed:
        raise RootzoneError("This run's observations have no time, so it cannot estimate between them. Drop --every.")
    clock, sites = Clock(step, observed.layout.clock.timezone), np.array(spans(observed), dtype=np.int64).reshape(-1, 3)
    first, count = clock.cell(sites[:, 1]), clock.cell(sites[:, 2] + 1) - clock.cell(sites[:, 1])
    if count.sum() > MOST_MOMENTS:
        raise RootzoneError(
            f"That is {count.sum():,} moments, and the limit is {MOST_MOMENTS:,}. Use a longer --every."
        )
    cells = np.arange(count.sum()) + (first - np.cumsum(count) + count).repeat(count)
    return Moments.between(sites[:, 0].repeat(count), clock.time(cells))


def in_hindsight(predictor: Predictor, observed: Observed, samples: Samples) -> dict[str, Floats]:
    """The estimates for `samples`, bent to pass through the results on both sides. No bend crosses an event."""
    layout, labelled = observed.layout, observed.labelled()
    answers = predictor.answers(samples)
    if not len(labelled.row):
        return answers
    known = observed.samples(labelled, hindsight=True)
    after = observed.samples(Moments.between(labelled.site, labelled.time), hindsight=True)
    truth, ion = layout.declared(known.labels())[:, 0], layout.charges > 0

    def even(values: Floats) -> Floats:
        """Ions bend in proportion, and so stay positive."""
        return np.where(ion, np.log(np.maximum(values, 1e-3)), values)

    arriving, leaving = (even(truth) - even(predictor.answers(one)["value"][:, 0]) for one in (known, after))
    bend, sure = np.zeros((2, len(samples), layout.outputs))
    for site, name in enumerate(samples.grid.sites):
        here = np.flatnonzero(samples.site == site)
        for target in range(layout.outputs):
            rows = np.flatnonzero((known.site == site) & ~np.isnan(truth[:, target]))
            if not len(rows):
                continue
            times, misses = _by_time(known.time[rows], leaving[rows, target], arriving[rows, target])
            now = samples.time[here]
            later = np.searchsorted(times, now, side="right")
            a, b = (later - 1).clip(min=0), later.clip(max=len(times) - 1)
            has_a = (later > 0) & ~observed.data.breaks.between(name, times[a], now)
            has_b = (later < len(times)) & ~observed.data.breaks.between(name, now, times[b])
            share = np.where(has_a & has_b, (now - times[a]) / np.maximum(times[b] - times[a], 1), has_b)
            bend[here, target] = has_a * (1 - share) * misses[0, a] + share * misses[1, b]
            sure[here, target] = share * has_a
    value = answers["value"][:, 0]
    ratio, shift = np.where(ion, np.exp(bend * ion), 1), np.where(ion, 0, bend)
    narrower = np.maximum(np.sqrt(1 - sure), _LEAST_WIDTH)
    low, high = layout.declared(np.array([(t.kind.low, t.kind.high) for t in layout.targets]).T)
    return {
        n: (((value + (x[:, 0] - value) * narrower) * ratio + shift).clip(low, high))[:, None]
        for n, x in answers.items()
    }


def _by_time(time: Ints, *misses: Floats) -> tuple[Ints, Floats]:
    """The distinct times, and the mean of replicates at each."""
    times, which, count = np.unique(time, return_inverse=True, return_counts=True)
    return times, np.array([np.bincount(which, miss) / count for miss in misses])
