"""Parting samples into training, validation and test sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rootzone.errors import RootzoneError, suggest
from rootzone.samples.arrays import Bools, Floats, Ints
from rootzone.samples.clock import DAY
from rootzone.samples.samples import Samples

_INNER_FOLDS = 6
_GROUPS_TO_VALIDATE_ON = 6
"""With fewer training groups than this, validation is their latest part: a whole group would be too much to spare."""


@dataclass(frozen=True)
class Fold:
    """Masks over the samples. Those in no set fell in a buffer."""

    train: Bools
    valid: Bools
    test: Bools


def forward(samples: Samples, test: float, valid: float, buffer: int = 0, test_from: int | None = None) -> list[Fold]:
    """Train on the past and test on what follows. All sites are cut at the same moment, as they share their weather."""
    cut = _quantile(samples.time, 1 - test) if test_from is None else test_from
    return [_before(samples, cut, samples.time >= cut, valid, buffer)]


def rolling(samples: Samples, test: float, valid: float, buffer: int = 0, folds: int = 3) -> list[Fold]:
    """The last `test` share in consecutive blocks, each tested after training on all that came before it."""
    cuts = [_quantile(samples.time, 1 - test * (1 - i / folds)) for i in range(folds)]
    ends = [*cuts[1:], samples.time.max() + 1]
    return [
        _before(samples, cut, (samples.time >= cut) & (samples.time < end), valid, buffer)
        for cut, end in zip(cuts, ends, strict=True)
    ]


def by_date(samples: Samples, test: float, valid: float, buffer: int, folds: int) -> list[Fold]:
    """`rolling` by whole dates: the last `test` share of them, or one for each fold, but never the first."""
    day = samples.layout.clock.local(samples.time) // DAY
    date = day if np.ptp(day) else samples.time
    dates = np.unique(date)
    tested = dates[max(1, min(len(dates) - folds, round(len(dates) * (1 - test)))) :] if len(dates) > 2 else dates[1:]
    blocks = [
        np.isin(date, block) for block in np.array_split(tested if len(tested) else dates[-1:], folds) if len(block)
    ]
    return [_before(samples, int(samples.time[block].min()), block, valid, buffer) for block in blocks]


def inner_folds(samples: Samples) -> list[Fold]:
    """Folds with no validation set, for choosing among models on samples that are too few to spare one."""
    if np.ptp(samples.time):
        folds = by_date(samples, 0.8, 0, 0, _INNER_FOLDS)
    else:
        group = linked_sites(samples) if np.ptp(samples.site) else _units(samples)
        folds = by_group(samples, group, deal(np.unique(group), None, 0, _INNER_FOLDS, 0), 0, 0, 0)
    return [fold for fold in folds if fold.train.any() and fold.test.any()]


def by_group(
    samples: Samples,
    group: Ints,
    tested: Sequence[Ints],
    valid: float,
    buffer: int,
    seed: int,
    strata: Ints | None = None,
) -> list[Fold]:
    """A fold for each set of `tested` groups. `group` gives each sample's."""
    folds = []
    for held_out in tested:
        test = np.isin(group, held_out)
        others = np.unique(group[~test])
        if not valid:
            train, validation = ~test, np.zeros_like(test)
        elif len(others) < _GROUPS_TO_VALIDATE_ON and len(others) and np.ptp(samples.time[~test]):
            train, validation = _last_part(samples, ~test, valid, buffer)
        else:
            validation = np.isin(group, deal(others, None if strata is None else strata[others], valid, None, seed)[0])
            train = ~test & ~validation
        folds.append(Fold(train, validation, test))
    return folds


def later(samples: Samples, fold: Fold, test: float, valid: float, buffer: int) -> Fold:
    """Of a fold by site, the tested sites' last part, and the other sites' time before it."""
    cut = _quantile(samples.time, 1 - test)
    train, validation = _last_part(samples, ~fold.test & _ends_before(samples, cut, buffer), valid, buffer)
    return Fold(train, validation, fold.test & (samples.time >= cut))


def at_random(samples: Samples, test: float, valid: float, folds: int | None, seed: int) -> list[Fold]:
    """Neighbouring windows hold each other's answers, so this flatters. It is for recipes whose papers did it."""
    unit = _units(samples)
    units, first = np.unique(unit, return_index=True)
    strata = samples.labels()[first, 0, 0].astype(int) if samples.layout.classes else None
    return by_group(samples, unit, deal(units, strata, test, folds, seed), valid, 0, seed)


def deal(groups: Ints, strata: Ints | None, share: float, folds: int | None, seed: int) -> list[Ints]:
    """Sets of groups to hold out: one of about `share` of each stratum, or `folds` that cover all."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(groups))
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    if folds:
        return [groups[order[i::folds]] for i in range(folds)]
    parts = [order] if strata is None else [order[strata[order] == s] for s in np.unique(strata)]
    chosen = [part[: min(max(1, round(share * len(part))), len(part) - 1)] for part in parts]
    return [groups[np.concatenate(chosen)]]


def fold_numbers(group: Ints, strata: Floats | Ints, folds: int) -> Ints:
    """Each row's fold, when its `group` (numbered from 0) is dealt in order of the groups' `strata`."""
    return np.asarray(np.argsort(np.argsort(strata, kind="stable"))[group] % folds)


def tuning_folds(samples: Samples, seed: int) -> Ints:
    """Each sample's fold, for choosing among many settings. A fold is whole sites, or else a stretch of time."""
    labels, sites = np.nan_to_num(samples.labels()[:, 0, 0]), linked_sites(samples)
    layout, count = samples.layout, 10 if len(samples) < 100 else 5
    times, moment = np.unique(samples.time, return_inverse=True)
    if classes_recur(samples) and sites.max() >= (1 if len(times) == 1 else 2) and not layout.earlier:
        group = sites
    elif len(times) >= count:
        return np.asarray(moment * count // len(times))
    else:
        group = np.unique(_units(samples), return_inverse=True)[1]
    group = np.random.default_rng(seed).permutation(group.max() + 1)[group]
    strata = commonest(labels.astype(int), group) if layout.classes else np.zeros(group.max() + 1)
    return fold_numbers(group, strata, count)


def linked_sites(samples: Samples) -> Ints:
    """Each sample's site, numbered from 0; sites that share a session count as one, unless that links them all."""
    sites = np.unique(samples.site, return_inverse=True)[1]
    if samples.session is None:
        return sites
    group, session = sites, np.unique(samples.session, return_inverse=True)[1]
    while True:
        before = group
        for key in (session, sites):
            least = np.full(key.max() + 1, len(sites))
            np.minimum.at(least, key, group)
            group = least[key]
        if np.array_equal(before, group):
            return np.unique(group, return_inverse=True)[1] if group.any() else sites


def classes_recur(samples: Samples) -> bool:
    """False if a common class is at one site only: with that site left out, it could never be predicted."""
    labels, sites = samples.labels()[:, 0, 0], linked_sites(samples)
    each = [labels == number for number in range(len(samples.layout.classes))]
    return all(np.ptp(sites[rows]) for rows in each if rows.mean() >= 0.1)


def commonest(values: Ints, group: Ints) -> Ints:
    """The most frequent of the small whole `values` in each group."""
    counts = np.zeros((group.max() + 1, values.max() + 1), dtype=np.int64)
    np.add.at(counts, (group, values), 1)
    return np.asarray(counts.argmax(axis=1))


def numbers_of(names: Sequence[str], known: Sequence[str], key: str) -> Ints:
    for name in names:
        if name not in known:
            raise RootzoneError(f"`split.{key}` names '{name}', which has no samples. {suggest(name, known)}")
    return np.array([known.index(name) for name in names])


def _units(samples: Samples) -> Ints:
    return np.arange(len(samples)) if samples.session is None else samples.session


def _quantile(time: Ints, share: float) -> int:
    place = min(int(share * len(time)), len(time) - 1)
    return int(np.partition(time, place)[place])


def _ends_before(samples: Samples, cut: int, buffer: int) -> Bools:
    """Samples whose last label, and a buffer after it, lie before the cut."""
    early = samples.time + samples.layout.horizon * samples.layout.clock.step + buffer < cut
    if samples.session is not None:
        early &= ~np.isin(samples.session, samples.session[~early])
    return early


def _last_part(samples: Samples, pool: Bools, share: float, buffer: int) -> tuple[Bools, Bools]:
    if not pool.any() or not share:
        return pool, np.zeros_like(pool)
    cut = _quantile(samples.time[pool], 1 - share)
    return pool & _ends_before(samples, cut, buffer), pool & (samples.time >= cut)


def _before(samples: Samples, cut: int, test: Bools, valid: float, buffer: int) -> Fold:
    return Fold(*_last_part(samples, _ends_before(samples, cut, buffer), valid, buffer), test)
