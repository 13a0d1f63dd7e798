"""Bringing spectra to other wavelengths."""

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.samples.arrays import Floats

_WIDEST_GAP = 25
"""nm. Beyond this, and twice the model's own spacing, a straight line between two bands is no spectrum."""


def resampled(values: Floats, own: Floats, wanted: Floats, name: str, whose: str = "the model's") -> Floats:
    """[row, band] from the wavelengths `own`, by linear interpolation. `wanted` must be covered."""
    values, own = values[:, np.argsort(own)], np.sort(own)
    if np.array_equal(own, wanted):
        return values
    right = np.searchsorted(own, wanted).clip(max=len(own) - 1)
    left = np.where(own[right] <= wanted, right, right - 1).clip(min=0)
    span, spacing = own[right] - own[left], np.median(np.diff(own)) if len(own) > 1 else 0
    beyond = (span == 0) & (np.abs(own[right] - wanted) > min(spacing, _WIDEST_GAP / 2))
    if len(lacking := wanted[beyond | (span > max(_WIDEST_GAP, 2 * np.diff(wanted).min(initial=np.inf)))]):
        raise RootzoneError(
            f"{name}: its spectra ({own[0]:g} to {own[-1]:g} nm) do not cover {len(lacking)} of {whose} "
            f"bands, from {lacking[0]:g} to {lacking[-1]:g} nm. Fit again with a `spectrum` that both instruments "
            f"cover."
        )
    share = ((wanted - own[left]) / np.where(span > 0, span, np.inf)).astype(np.float32)
    return np.asarray(values[:, left] * (1 - share) + values[:, right] * share)
