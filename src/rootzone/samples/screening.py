"""Finding faulty readings. Each rule looks only backwards, except that a spike needs the one reading after it.

The functions take the readings of several sites at once, in order of site and time; `first` marks where a site starts.
"""

import numpy as np

from rootzone.quantities import Quantity
from rootzone.samples.arrays import Bools, Floats, Ints
from rootzone.samples.clock import HOUR

_ERROR_CODES = (-99999, -9999.9, -9999, -7999, -6999, -999.9, -999, 65534, 65535)
_FEWEST_STUCK = 12
# With readings further apart than this, a real wetting can come and go between two of them.
_WIDEST_SPIKE = 4 * HOUR


def error_codes(raw: Floats) -> Bools:
    """The numbers that loggers write for 'no reading'."""
    codes = np.abs(raw) >= 999
    large = raw[codes]
    codes[codes] = np.isin(large, _ERROR_CODES) | (np.abs(large) > 1e30)
    return codes


def out_of_range(values: Floats, rules: Quantity) -> Bools:
    return (values < rules.low - rules.slack) | (values > rules.high + rules.slack)


def false_zeros(values: Floats, zero: Bools, first: Bools, above: float) -> Bools:
    """Zeros that follow a reading well above zero: a lost signal, as no root zone dries out between two readings."""
    last_other = np.maximum.accumulate(np.where(~zero | first, np.arange(len(values)), 0))
    return zero & ~zero[last_other] & (values[last_other] > above)


def stuck_readings(values: Floats, time: Ints, first: Bools, hours: float, ceiling: float) -> Bools:
    """Readings that repeat a value which has stood for `hours`. Saturation (fog at 100% humidity) is not a fault."""
    changed = first.copy()
    changed[1:] |= (values[1:] != values[:-1]) | (np.diff(time) > hours * HOUR / 2)
    # Only runs of two or more readings, which in a lively log are few.
    edges = np.flatnonzero(np.diff(changed, append=True))
    starts, ends = edges[::2], edges[1::2] + 1
    long = (time[ends - 1] - time[starts] >= hours * HOUR) & (values[starts] < ceiling)
    stuck = np.zeros(len(values), dtype=bool)
    for start, end in zip(starts[long], ends[long], strict=True):
        since = int(np.searchsorted(time[start:end], time[start] + hours * HOUR))
        stuck[start + max(since, _FEWEST_STUCK) : end] = True
    return stuck


def spikes(values: Floats, time: Ints, cell: Ints, first: Bools, jump: float) -> Bools:
    """Single readings far from two neighbours that agree. An irrigation step stays up, so it is kept.

    The next reading must come by the next cell, so that only the spike's own cell ever looks different in hindsight.
    """
    change = np.diff(values)
    at = np.flatnonzero(np.abs(change[:-1]) > jump) + 1
    at = at[
        ~first[at]
        & ~first[at + 1]
        & (np.abs(values[at + 1] - values[at - 1]) < 0.2 * np.abs(change[at - 1]))
        & (time[at + 1] - time[at - 1] <= _WIDEST_SPIKE)
        & (cell[at + 1] - cell[at] <= 1)
    ]
    # A sound reading between two spikes looks like one too: of a run, take every other.
    order = np.arange(len(at))
    run_start = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, order, 0))
    found = np.zeros(len(values), dtype=bool)
    found[at[(order - run_start) % 2 == 0]] = True
    return found
