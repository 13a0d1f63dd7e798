"""The geometry of one mask."""

import cv2
import numpy as np

from rootzone.sensing.contract import Floats, Mask

Place = tuple[slice, slice]


def bounds(mask: Mask) -> Place:
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(y, y + height), slice(x, x + width)


def depth(mask: Mask) -> Floats:
    """Each pixel's distance from the outside, to which the image's border belongs."""
    padded = np.pad(mask, 1).view(np.uint8)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1], np.float32)


def innermost(mask: Mask) -> tuple[int, int]:
    """x and y."""
    rows, columns = place = bounds(mask)
    y, x = divmod(int(depth(mask[place]).argmax()), columns.stop - columns.start)
    return columns.start + x, rows.start + y


def solidity(mask: Mask) -> float:
    """The share of its convex hull that it fills."""
    if not mask.any():
        return 0.0
    own = np.ascontiguousarray(mask[bounds(mask)]).view(np.uint8)
    outlines = cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    hull = cv2.fillConvexPoly(np.zeros_like(own), cv2.convexHull(np.vstack(outlines)), (1,))
    return int(own.sum()) / int(hull.sum())


def iou(one: Mask, other: Mask) -> float:
    return int(np.count_nonzero(one & other)) / max(1, int(np.count_nonzero(one | other)))


def resized(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return np.asarray(cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[1::-1], interpolation=cv2.INTER_AREA) > 127)


def fitted(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """The shape in the same proportions whose longer side is this."""
    scale = side / max(shape[:2])
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
