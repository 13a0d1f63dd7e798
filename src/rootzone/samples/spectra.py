"""Bringing a table's spectra to a model's wavelengths."""

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.samples import screening
from rootzone.samples.arrays import Floats
from rootzone.samples.layout import Sensor
from rootzone.samples.sheets import Sheet

_WIDEST_GAP = 25
"""nm. Beyond this, and twice the model's own spacing, a straight line between two bands is no spectrum."""


def resampled(sheet: Sheet, sensor: Sensor) -> Floats:
    """[row, band] by linear interpolation. Spectra that do not cover the model's bands are refused."""
    own, wanted = np.array(sheet.spectrum.columns, dtype=float), np.array(sensor.bands or sensor.names, dtype=float)
    values = sheet.spectrum.to_numpy()[:, np.argsort(own)]
    values, own = np.where(screening.error_codes(values), np.float32(np.nan), values), np.sort(own)
    if np.array_equal(own, wanted):
        return values
    right = np.searchsorted(own, wanted).clip(max=len(own) - 1)
    left = np.where(own[right] <= wanted, right, right - 1).clip(min=0)
    span, spacing = own[right] - own[left], np.median(np.diff(own)) if len(own) > 1 else 0
    beyond = (span == 0) & (np.abs(own[right] - wanted) > min(spacing, _WIDEST_GAP / 2))
    if len(lacking := wanted[beyond | (span > max(_WIDEST_GAP, 2 * np.diff(wanted).min(initial=np.inf)))]):
        raise RootzoneError(
            f"{sheet.name}: its spectra ({own[0]:g} to {own[-1]:g} nm) do not cover {len(lacking)} of the model's "
            f"bands, from {lacking[0]:g} to {lacking[-1]:g} nm. Fit again with a `spectrum` that both instruments "
            f"cover."
        )
    share = ((wanted - own[left]) / np.where(span > 0, span, np.inf)).astype(np.float32)
    return np.asarray(values[:, left] * (1 - share) + values[:, right] * share)
