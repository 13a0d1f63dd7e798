"""Finding the canopy in temperatures: Otsu's threshold says what it is, and Canny's edges where it ends."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from rootzone.sensing.contract import Floats, Mask

Side = Literal["auto", "cooler", "warmer"]
_LEAST_CONTRAST = 0.3
"""°C. An uncooled sensor's own unevenness is about as large."""
_EDGE_SLOPE = 0.08
"""Of the contrast, per pixel: a step that is blurred over a dozen pixels is still an edge, and a shadow is none."""
_FINE = 0.7
"""With this share of the pixels beside an edge, the scene is rows or a tray, and has no plain background."""
_MIXED_DEPTH = 4
_SMALLEST = 6


@dataclass(frozen=True)
class Canopy:
    mask: Mask
    note: str | None = None


def find_canopy(celsius: Floats, side: Side = "auto") -> Canopy:
    """The pixels that are canopy alone. NaN is neither canopy nor background."""
    valid = np.isfinite(celsius)
    none = Canopy(np.zeros_like(valid), "no canopy: nothing with a sharp outline is cooler or warmer than the rest")
    if min(valid.shape) < 4 or valid.sum() < 16:
        return Canopy(none.mask, "no canopy: there are too few pixels with a temperature")
    image = _filled(celsius, valid)
    noise, smooth = _noise(image, valid), _blurred(image, 0.8)
    cool = smooth <= _otsu(smooth[valid])
    if cool[valid].all() or (contrast := smooth[valid & ~cool].mean() - smooth[valid & cool].mean()) < _LEAST_CONTRAST:
        return none
    edges = _canny(smooth, max(_EDGE_SLOPE * float(contrast), 1.5 * noise)) & valid
    by_edge = _grown(edges, 2)
    fine = by_edge[valid].mean() > _FINE and min(valid.shape) >= 64
    note = None
    rim = valid & _grown(~np.pad(valid, 1), 1)[1:-1, 1:-1]
    cool_rim = float(cool[rim].mean())
    if side == "auto":
        unclear = fine or abs(cool_rim - 0.5) < 0.1
        side = "cooler" if unclear or cool_rim < 0.5 else "warmer"
        if unclear:
            note = "no background surrounds the canopy, so it was taken to be the cooler part; set `canopy`"
    elif not fine and (cool_rim if side == "cooler" else 1 - cool_rim) > 0.9:
        note = f"the {side} part surrounds the rest, as a background would; check `canopy`"
    mask, warmth = (cool, smooth) if side == "cooler" else (~cool, -smooth)
    if fine:
        # Across a field, one end's soil is as cool as the other end's leaves.
        local = warmth - _blurred(warmth, 4)
        mask = mask & (local <= _otsu(local[valid & mask]))
    else:
        mask = _to_the_edges(warmth, mask, valid, by_edge)
    mask = _outlined(mask & valid, valid, by_edge)
    mask &= ~_mixed(image, mask, valid, edges, noise)
    if not fine:
        patch, _ = _patches(mask)
        mask &= (np.bincount(patch.ravel()) >= _SMALLEST)[patch]
    return Canopy(mask, note) if mask.any() else none


def _filled(celsius: Floats, valid: Mask) -> Floats:
    """With each gap as its nearest reading, so that it makes no edge."""
    image = celsius.astype(np.float32)
    if valid.all():
        return image
    _, nearest = cv2.distanceTransformWithLabels(
        (~valid).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(image[valid][np.asarray(nearest, np.int32) - 1])


def _noise(image: Floats, valid: Mask) -> float:
    """The standard deviation, from second differences both ways, which neither slopes nor straight edges have."""
    second = np.array([1, -2, 1], np.float32)
    return float(np.median(np.abs(cv2.sepFilter2D(image, -1, second, second))[valid])) / (6 * 0.6745)


def _otsu(values: Floats) -> float:
    low, high = np.percentile(values, [0.05, 99.95])  # so that dead pixels do not take the histogram
    if high - low < 1e-3:
        return float(values.max())
    levels = ((values.clip(low, high) - low) * (255 / (high - low))).astype(np.uint8)
    level, _ = cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)
    return float(low + (level + 1) * (high - low) / 255)


def _canny(smooth: Floats, slope: float) -> Mask:
    """Edges of at least this slope in °C per pixel, followed down to half of it."""
    across, down = ((part * (100 / slope)).clip(-20_000, 20_000).astype(np.int16) for part in _slopes(smooth))
    return np.asarray(cv2.Canny(across, down, 50, 100, L2gradient=True)) > 0


def _to_the_edges(warmth: Floats, mask: Mask, valid: Mask, by_edge: Mask) -> Mask:
    """Give what is between canopy and background to the one that no edge parts it from.

    Otsu's threshold alone cuts through the leaves that transpire least, and so would hide the very stress it is for.
    """
    if not (rest := warmth[valid & ~mask]).size or not mask[valid].any():
        return mask
    seeds = np.where(mask, 1, 2 * (warmth > min(_otsu(rest), float(np.median(rest))))).astype(np.int32)
    low, high = np.percentile(warmth[valid], [0.5, 99.5])
    levels = ((warmth - low) * (255 / max(high - low, _LEAST_CONTRAST))).clip(0, 255).astype(np.uint8)
    # OpenCV's watershed spends the outermost pixels on a frame.
    basins = cv2.watershed(cv2.merge([np.pad(levels, 1, "edge")] * 3), np.pad(seeds, 1))
    added = (basins[1:-1, 1:-1] == 1) & ~mask
    # A gap between leaves has no seed of background, but an edge all round it.
    patch, count = _patches(added & ~by_edge)
    joined = np.bincount(patch[(patch > 0) & _grown(mask & ~by_edge, 1)], minlength=count) > 0
    return np.asarray(mask | (added & _grown(joined[patch], 3)))


def _outlined(mask: Mask, valid: Mask, by_edge: Mask) -> Mask:
    """The patches whose outline is mostly edge, which leaves out noise, shadows and a lens's dark corners."""
    patch, count = _patches(mask)
    outline = mask & _grown(valid & ~mask, 1)
    size, length, sharp = (np.bincount(patch[part], minlength=count) for part in (mask, outline, outline & by_edge))
    return np.asarray(((size >= _SMALLEST) & (2 * sharp > length))[patch])


def _mixed(image: Floats, mask: Mask, valid: Mask, edges: Mask, noise: float) -> Mask:
    """Pixels that see both leaf and background: those on the slope of the outline, however wide the optics make it."""
    slope = np.hypot(*_slopes(image))
    steepest = cv2.dilate(slope, np.ones((2 * _MIXED_DEPTH + 1,) * 2, np.uint8))
    outside = valid & ~mask
    on_slope = slope > np.maximum(0.3 * steepest, 2 * noise)
    return np.asarray((on_slope & _grown(outside, _MIXED_DEPTH)) | (edges & _grown(outside, 1)))


def _patches(mask: Mask) -> tuple[NDArray[np.int32], int]:
    """Each pixel's patch, with 0 for none, and how many numbers that takes."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    return np.asarray(labels, dtype=np.int32), count


def _slopes(image: Floats) -> tuple[Floats, Floats]:
    across, down = (np.asarray(cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 8), np.float32) for x in (1, 0))
    return across, down


def _blurred(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def _grown(mask: Mask, pixels: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8))) > 0
