"""Water vapour in air."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def vpd(air_temperature: ArrayLike, relative_humidity: ArrayLike) -> NDArray[np.float64]:
    """Vapour pressure deficit in kPa, from °C and %. Tetens's formula over water, good from 0 to 50 °C."""
    celsius = np.asarray(air_temperature, dtype=float)
    saturated = 0.6108 * np.exp(17.27 * celsius / (celsius + 237.3))
    return np.asarray(saturated * (1 - np.asarray(relative_humidity, dtype=float) / 100))
