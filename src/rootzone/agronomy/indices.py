"""Indices of pigments and water, from spectra of reflectance as fractions. Wavelengths are in nm, rising."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Band:
    """Where an index looks, and the range of bands that may stand in for it."""

    nm: float
    low: float
    high: float

    def within(self, wavelengths: Floats) -> NDArray[np.intp]:
        return np.flatnonzero((wavelengths >= self.low) & (wavelengths <= self.high))


@dataclass(frozen=True)
class Index:
    bands: tuple[Band, ...]
    formula: Callable[..., Floats]
    description: str


# Broad enough for the bands of multispectral cameras, whose makers compute these indices too.
GREEN, RED, EDGE, NIR = Band(550, 535, 570), Band(670, 640, 690), Band(720, 705, 740), Band(800, 760, 900)


def _narrow(*wavelengths: float) -> tuple[Band, ...]:
    return tuple(Band(nm, nm - 10, nm + 10) for nm in wavelengths)


def normalised_difference(a: Floats, b: Floats) -> Floats:
    return (a - b) / (a + b)


INDICES = {
    "ndvi": Index((NIR, RED), normalised_difference, "greenness, (R800 − R670) / (R800 + R670)"),
    "gndvi": Index((NIR, GREEN), normalised_difference, "chlorophyll, (R800 − R550) / (R800 + R550)"),
    "ndre": Index((NIR, EDGE), normalised_difference, "chlorophyll, (R800 − R720) / (R800 + R720)"),
    "mcari": Index(
        _narrow(700, 670, 550),
        lambda edge, red, green: (edge - red - 0.2 * (edge - green)) * edge / red,
        "chlorophyll absorption, (R700 − R670 − 0.2 (R700 − R550)) R700 / R670",
    ),
    "rep": Index(
        _narrow(670, 700, 740, 780),
        lambda red, foot, shoulder, top: 700 + 40 * ((red + top) / 2 - foot) / (shoulder - foot),
        "red edge position in nm, 700 + 40 ((R670 + R780) / 2 − R700) / (R740 − R700)",
    ),
    "pri": Index(_narrow(531, 570), normalised_difference, "xanthophyll cycle, (R531 − R570) / (R531 + R570)"),
    "ari": Index(_narrow(550, 700), lambda a, b: 1 / a - 1 / b, "anthocyanins, 1 / R550 − 1 / R700"),
    "cri": Index(_narrow(510, 550), lambda a, b: 1 / a - 1 / b, "carotenoids, 1 / R510 − 1 / R550"),
    "sipi": Index(
        _narrow(800, 445, 680),
        lambda nir, blue, red: (nir - blue) / (nir - red),
        "carotenoids to chlorophyll, (R800 − R445) / (R800 − R680)",
    ),
    "psri": Index(
        _narrow(678, 500, 750), lambda red, blue, nir: (red - blue) / nir, "senescence, (R678 − R500) / R750"
    ),
    "wi": Index(_narrow(900, 970), np.divide, "leaf water, R900 / R970"),
    "ndwi": Index(_narrow(860, 1240), normalised_difference, "leaf water, (R860 − R1240) / (R860 + R1240)"),
    "ndii": Index(_narrow(819, 1649), normalised_difference, "leaf water, (R819 − R1649) / (R819 + R1649)"),
    "msi": Index(_narrow(1599, 819), np.divide, "moisture stress, R1599 / R819"),
}
DESCRIPTIONS = {name: index.description for name, index in INDICES.items()}


def available(wavelengths: ArrayLike) -> list[str]:
    """The indices that an instrument has the bands for."""
    own = np.asarray(wavelengths, dtype=float)
    return [name for name, index in INDICES.items() if all(len(band.within(own)) for band in index.bands)]


def indices(wavelengths: ArrayLike, spectrum: ArrayLike) -> dict[str, float]:
    """Each available index of one spectrum. NaN where a band that it needs is NaN, or not above zero."""
    own, values = np.asarray(wavelengths, dtype=float), np.asarray(spectrum, dtype=float)
    found = {}
    for name in available(own):
        with np.errstate(all="ignore"):
            value = float(INDICES[name].formula(*(_reflectance(own, values, band) for band in INDICES[name].bands)))
        found[name] = value if np.isfinite(value) else np.nan
    return found


def _reflectance(wavelengths: Floats, spectrum: Floats, band: Band) -> np.float64:
    """Between its two neighbours, or the nearest if the range has one side only."""
    near = band.within(wavelengths)
    value = np.interp(band.nm, wavelengths[near], spectrum[near])
    return np.float64(value if value > 0 else np.nan)
