"""What a thermal camera above the bench sees of potted plants."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from rootzone.simulate.plants import SOIL, Seedling, top_view
from rootzone.simulate.weather import Floats

SCALE, OFFSET = 0.01, -273.15
"""°C = count × SCALE + OFFSET in a 16-bit frame."""
WET_BOX, DRY_BOX = (3, 3, 8, 8), (15, 3, 8, 8)
"""Where the reference surfaces are, as x, y, width, height."""
WET, DRY = -4.0, 3.0
"""°C above the air, of a leaf that transpires freely and of one that does not at all."""


@dataclass(frozen=True)
class Frame:
    celsius: Floats
    """As the camera sees it, with blur and noise."""
    which: NDArray[np.int16]
    """Each pixel's plant by number, and below zero where there is none."""
    canopy: tuple[float, ...]
    """Each plant's true mean temperature."""


def thermal_frame(
    plants: Sequence[Seedling],
    rng: np.random.Generator,
    air: float = 25.0,
    bench: float = 7.0,
    shape: tuple[int, int] = (120, 160),
    across: float = 0.45,
    references: bool = False,
) -> Frame:
    """`air` is in °C, and `bench` in °C above it: positive in the sun, and below -5 for a wet mat under warm leaves."""
    which, leaf = top_view(plants, shape, across)
    rows, columns = np.indices(shape) / max(shape) - 0.5
    true = air + bench + rng.normal(0, 0.5) * rows + rng.normal(0, 0.5) * columns
    true[which == SOIL] -= 0.15 * bench
    for number, plant in enumerate(plants):
        # Waterlogged roots close the stomata too, though less than drought does.
        closed = 0.15 + 0.65 * max(plant.stress, -0.4 * plant.stress) + rng.normal(0, 0.05)
        leaves = air + WET + (DRY - WET) * closed + rng.normal(0, 0.25, len(plant.leaves))
        true[which == number] = leaves[leaf[which == number]]
    if references:
        for (x, y, width, height), above in ((WET_BOX, WET), (DRY_BOX, DRY)):
            patch = np.s_[y - 1 : y + height + 1, x - 1 : x + width + 1]
            true[patch], which[patch] = air + above, SOIL
    canopy = tuple(float(true[which == n].mean()) if (which == n).any() else np.nan for n in range(len(plants)))
    return Frame(gaussian_filter(true, 0.8) + rng.normal(0, 0.05, shape), which, canopy)


def write_thermal(path: Path, frame: Frame, counts: bool = False, taken: datetime | None = None) -> None:
    """A float TIFF in °C, or with `counts` a 16-bit one by `SCALE` and `OFFSET`."""
    pixels = np.rint((frame.celsius - OFFSET) / SCALE).astype(np.uint16) if counts else frame.celsius.astype(np.float32)
    tifffile.imwrite(path, pixels, datetime=taken, metadata=None)
