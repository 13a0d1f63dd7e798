"""Water stress from canopy temperature."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def cwsi(canopy: ArrayLike, wet: ArrayLike, dry: ArrayLike) -> NDArray[np.float64]:
    """The crop water stress index: 0 as cool as a freely transpiring leaf, 1 as warm as one that does not transpire.

    All three are in one unit, or all are differences from the air. It is not clipped, because a value far outside 0 to
    1 shows bad references. NaN where `dry` is not above `wet`.
    """
    span = np.subtract(dry, wet, dtype=float)
    return np.asarray(np.subtract(canopy, wet, dtype=float) / np.where(span > 0, span, np.nan))
