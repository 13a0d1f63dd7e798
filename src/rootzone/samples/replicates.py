"""The mean of replicate probes."""

import numpy as np

from rootzone.samples.arrays import Floats


def probe_offsets(probes: Floats) -> Floats:
    """How far each probe stood from the mean, [row, probe], as known before each row.

    The mean of `probes - offsets` over the probes present does not jump when one drops out, and is the plain mean
    whenever all are present, because the offsets always sum to zero.
    """
    present = ~np.isnan(probes)
    starts = np.flatnonzero(np.r_[True, (present[1:] != present[:-1]).any(axis=1)])
    offsets = np.zeros((len(starts), probes.shape[1]), dtype=probes.dtype)
    for run, last in enumerate(starts[1:] - 1):
        offsets[run + 1], here = offsets[run], present[last]
        if here.any():
            offsets[run + 1, here] = probes[last, here] - (probes[last, here] - offsets[run, here]).mean()
    return np.repeat(offsets, np.diff(starts, append=len(probes)), axis=0)
