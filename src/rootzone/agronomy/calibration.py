"""Probe calibration against reference samples, such as oven-dried soil cores."""

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from rootzone.errors import RootzoneError


def fit_calibration(readings: ArrayLike, references: ArrayLike, degree: int = 1) -> tuple[list[float], float]:
    """The least-squares polynomial from probe readings to reference values, and its R².

    Coefficients come constant first. Pairs with a missing side are left out. The result is in the unit of
    `references`, and holds over the range of `readings`.
    """
    x, y = np.asarray(readings, dtype=float), np.asarray(references, dtype=float)
    paired = np.isfinite(x) & np.isfinite(y)
    x, y = x[paired], y[paired]
    if len(x) < degree + 2 or len(set(x)) <= degree or len(set(y)) < 2:
        raise RootzoneError(
            f"a calibration of degree {degree} needs at least {degree + 2} samples that differ in wetness, "
            f"and there are {len(set(zip(x, y, strict=True)))}. Add samples, or lower `degree`."
        )
    curve = Polynomial.fit(x, y, degree).convert()
    r2 = 1 - np.sum((curve(x) - y) ** 2) / np.sum((y - y.mean()) ** 2)
    return [float(c) for c in curve.coef], float(r2)
