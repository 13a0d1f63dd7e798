"""Savitzky-Golay smoothing of a spectrum, whose bands may be unevenly spaced or missing."""

import numpy as np

from rootzone.sensing.contract import Floats

_WIDTH = 20
"""nm: half the width of the red edge, and of the distance between PRI's bands."""
_DEGREE = 2
_GAP = 4
"""Bands that are this many usual steps apart are not smoothed together."""


def usual_window(wavelengths: Floats) -> int:
    """0 for a multispectral camera, whose bands are too far apart to share their noise."""
    if len(wavelengths) < 5:
        return 0
    window = min(201, 2 * round(_WIDTH / 2 / float(np.median(np.diff(wavelengths)))) + 1)
    return window if window >= 5 else 0


def smoothed(wavelengths: Floats, spectrum: Floats, window: int) -> Floats:
    """Each band from a parabola through `window` bands around it. NaN stays, and does not spread."""
    known = np.flatnonzero(np.isfinite(spectrum))
    if not window or len(known) <= _DEGREE + 1:
        return spectrum
    result, gaps = spectrum.copy(), np.diff(wavelengths[known]) > _GAP * np.median(np.diff(wavelengths))
    for run in np.split(known, np.flatnonzero(gaps) + 1):
        if (size := min(window, len(run))) > _DEGREE + 1:
            # At the ends the window stops moving, and the band leaves its middle.
            near = run[(np.arange(len(run)) - size // 2).clip(0, len(run) - size)[:, None] + np.arange(size)]
            offsets = wavelengths[near] - wavelengths[run, None]
            design = (offsets / np.ptp(offsets, axis=1, keepdims=True))[..., None] ** np.arange(_DEGREE + 1)
            result[run] = np.linalg.solve(design.mT @ design, design.mT @ spectrum[near][..., None])[:, 0, 0]
    return result
