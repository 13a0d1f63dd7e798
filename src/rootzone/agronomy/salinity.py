"""From what a dielectric probe measures to the EC that roots meet."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

DRY_PERMITTIVITY = 4.1
"""Hilhorst's general value. Decagon's GS3 and 5TE need 6."""
_DRIEST = 10


def topp_water_content(permittivity: ArrayLike) -> NDArray[np.float64]:
    """Water content in % of a mineral soil, by Topp's polynomial."""
    return np.asarray(np.polyval([4.3e-4, -5.5e-2, 2.92, -5.3], np.asarray(permittivity, dtype=float)))


def pore_ec(
    bulk_ec: ArrayLike,
    permittivity: ArrayLike,
    temperature: ArrayLike,
    water_content: ArrayLike | None = None,
    dry_permittivity: float = DRY_PERMITTIVITY,
) -> NDArray[np.float64]:
    """Pore-water EC by Hilhorst's model, in the unit of `bulk_ec`, from the real permittivity and °C.

    NaN below 10% water content, where the model fails. Without a `water_content` in %, Topp's stands in.
    """
    above_dry = np.asarray(permittivity, dtype=float) - dry_permittivity
    water = topp_water_content(permittivity) if water_content is None else np.asarray(water_content, dtype=float)
    of_water = 80.3 - 0.37 * (np.asarray(temperature, dtype=float) - 20)
    valid = (water >= _DRIEST) & (above_dry > 0)
    return np.asarray(of_water * np.asarray(bulk_ec, dtype=float) / np.where(valid, above_dry, np.nan))
