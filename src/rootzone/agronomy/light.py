"""Light, and its sums over a day."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

PAR_PER_WATT = 2.06
"""µmol of photons per joule of sunlight: 45% of its energy is PAR, at 4.57 µmol/J. Good to a tenth; not for lamps."""


def radiation_sum(radiation: ArrayLike, seconds: ArrayLike) -> NDArray[np.float64]:
    """The running sum in J/cm² of mean radiation in W/m², each over its `seconds`. NaN from the first gap on."""
    return np.asarray(np.cumsum(np.multiply(radiation, seconds, dtype=float), axis=-1) / 1e4)


def light_integral(par: ArrayLike, seconds: ArrayLike) -> NDArray[np.float64]:
    """The running sum in mol/m² of mean PAR in µmol/m²/s. Over a whole day it is the daily light integral."""
    return np.asarray(np.cumsum(np.multiply(par, seconds, dtype=float), axis=-1) / 1e6)


def par_of_sunlight(radiation: ArrayLike) -> NDArray[np.float64]:
    """PAR in µmol/m²/s at the pyranometer, from W/m²."""
    return np.asarray(np.multiply(radiation, PAR_PER_WATT))
