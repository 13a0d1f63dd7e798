"""Leaves without a model: the canopy is cut along its edges and at its necks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from rootzone.sensing.contract import Floats, Mask, Picture
from rootzone.sensing.leaves.shapes import bounds, depth, fitted, resized, solidity

Basins = NDArray[np.int32]
_SIDE = 320
"""Larger images are cut at this size, where veins and noise fade and the outlines of leaves stay."""
_EDGE = 2.5
"""An edge is this many times as steep as the median of the canopy's inside."""
_NECK = 0.75
"""Two lobes are two leaves if what joins them is narrower than this share of the smaller."""
_CONVEX = 0.95
"""The solidity from which two pieces are one leaf."""
_BRUSH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def split(picture: Picture, canopy: Mask) -> Basins:
    """A number from 1 for each piece of the canopy, and 0 for the rest."""
    shape = fitted(canopy.shape, min(_SIDE, max(canopy.shape)))
    small = np.asarray(cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA), np.uint8)
    inside = resized(canopy, shape)
    steepness, inner = _steepness(small), depth(inside) > 2
    if not inner.any():
        return np.zeros(canopy.shape, np.int32)
    smooth = inside & (steepness <= _EDGE * np.median(steepness[inner]) + 1e-3)
    basins = _merged(_flooded(_cores(depth(smooth)), steepness, inside))
    # The rim that shrinking took from the canopy goes to the leaf beside it.
    grown = np.where(basins > 0, basins, cv2.dilate(basins.astype(np.float32), np.ones((3, 3)))).astype(np.float32)
    return np.asarray(cv2.resize(grown, canopy.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) * canopy, np.int32)


def _steepness(picture: Picture) -> Floats:
    """Of the logarithm, so that an edge in the shade counts as one in the sun does."""
    level = cv2.GaussianBlur(np.log(picture.mean(axis=2, dtype=np.float32) + 10), (0, 0), 0.8)
    return np.asarray(np.hypot(*(cv2.Sobel(level, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))))


def _cores(depths: Floats) -> Basins:
    """The top of each hill of depth that is still an island when the water has fallen to `_NECK` of its height."""
    cores, count, level = np.zeros(depths.shape, np.int32), 0, float(depths.max())
    while level >= 2:
        total, found = cv2.connectedComponents((depths >= _NECK * level).view(np.uint8))
        islands = np.asarray(found, np.int32)
        new = np.setdiff1d(islands[depths >= level], islands[cores > 0])
        numbers = np.zeros(total, np.int32)
        numbers[new] = count + 1 + np.arange(len(new))
        cores += numbers[islands]
        count, level = count + len(new), 0.88 * level
    return cores


def _flooded(cores: Basins, steepness: Floats, inside: Mask) -> Basins:
    """Each core spreads over level ground first, so that two meet on the edge between them."""
    basins, cross = cores.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for level in np.quantile(steepness[inside], np.linspace(0.4, 1, 21)):
        free = inside & (steepness <= level) & (basins == 0)
        for _ in range(_SIDE):
            near = cv2.dilate(basins, cross)
            if not (reached := free & (near > 0)).any():
                break
            np.copyto(basins, near, where=reached)
            free &= ~reached
    return basins.astype(np.int32)


def _merged(basins: Basins) -> Basins:
    """A midrib or a shadow cuts a leaf into pieces that are convex together, which two leaves seldom are."""
    sides = [(basins[1:], basins[:-1]), (basins[:, 1:], basins[:, :-1])]
    touching = np.hstack([np.stack([a, b])[:, (a != b) & (a > 0) & (b > 0)] for a, b in sides])
    pairs, lengths = np.unique(np.sort(touching, axis=0), axis=1, return_counts=True)
    owner = np.arange(basins.max() + 1)
    # Twice, as a third piece may fit only when the other two are one.
    for pair in [*pairs.T[np.argsort(-lengths, kind="stable")]] * 2:
        one, other = owner[pair]
        if one != other and _is_convex((basins == one) | (basins == other)):
            basins[basins == other], owner[owner == other] = one, one
    return basins


def _is_convex(piece: Mask) -> bool:
    """But for teeth, a stalk, and the threads that flooding draws along edges."""
    own = np.pad(piece[bounds(piece)], 1).view(np.uint8)
    return solidity(cv2.morphologyEx(own, cv2.MORPH_OPEN, _BRUSH) > 0) >= _CONVEX
