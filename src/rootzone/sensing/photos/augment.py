"""Training photos as the camera might have taken them on another day."""

import numpy as np
from numpy.typing import NDArray

from rootzone.extras import needing

with needing("imaging"):
    import cv2

# The overgrowth paper names no transforms. These are mild, as a plant's size and paleness are the signs to be learned.
_DEGREES, _ZOOM, _SHIFT = 8.0, 0.04, 0.05
_EXPOSURE, _CONTRAST, _TINT = 0.08, 0.06, 0.015


def augmented(pixels: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """[n, size, size, RGB] each mirrored or not, and slightly turned, zoomed, shifted and relit."""
    changed, size = np.empty(pixels.shape, np.uint8), pixels.shape[1]
    middle, levels = (size - 1) / 2, np.arange(256.0)[:, None, None]
    for photo, out in zip(pixels, changed, strict=True):
        turn, zoom, right, down, exposure, contrast, *tint = rng.uniform(-1, 1, 9)
        move = cv2.getRotationMatrix2D((middle, middle), _DEGREES * turn, 1 + _ZOOM * zoom)
        move[:, 2] += _SHIFT * size * np.array([right, down])
        if rng.random() < 0.5:
            move[0] = [0, 0, size - 1] - move[0]
        light = (128 + (levels - 128) * (1 + _CONTRAST * contrast)) * (
            1 + _EXPOSURE * exposure + _TINT * np.array(tint)
        )
        moved = cv2.warpAffine(photo, move, (size, size), borderMode=cv2.BORDER_REFLECT_101)
        out[:] = cv2.LUT(moved, np.rint(light).clip(0, 255).astype(np.uint8))
    return changed
