"""Measures of how well a photo shows whatever is in it.

None looks for green, and none averages detail over the frame, so a small, wilted or yellow plant scores as a lush one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rootzone.sensing.contract import Floats, Picture

SIZE = 224
"""Photos are judged at about the size that a backbone sees: blur that vanishes at this size does no harm."""
_RAREST = 0.999
"""The quantile that stands for the most: a seedling of 50 pixels sets it, and a hot pixel does not."""
_CLIPPED, _PALE = 250, 190
_FLAT = 1.5
"""Levels per pixel, in a photo that reaches white."""
_SMALLEST_PATCH, _SOLID, _HOLE = 0.08, 0.9, 0.003


class Patch(NamedTuple):
    """A featureless area: a board, a wall, the sky, or something so near the lens that it is out of focus."""

    share: float
    solid: bool
    """Nothing shows in front of it, as a plant does in front of its board."""
    lightness: float
    a: float
    b: float
    """Its mean colour, in CIELAB."""


@dataclass(frozen=True)
class Quality:
    """Each number is from 0 to 1, and NaN for a file that cannot be read."""

    sharpness: float = np.nan
    brightness: float = np.nan
    """Of the brightest thousandth, so that a plant on black cloth is not dark."""
    overexposed: float = np.nan
    pale: float = np.nan
    """The shares of the pixels that are pure white, and near it."""
    patches: tuple[Patch, ...] = ()
    reason: str | None = None
    """Why it cannot be read."""


def quality(picture: Picture) -> Quality:
    red, green, blue = cv2.split(picture)
    least, most = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    brightness = float(np.quantile(most, _RAREST)) / 255
    return Quality(
        _sharpness(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)),
        brightness,
        float((least >= _CLIPPED).mean()),
        float((least >= _PALE).mean()),
        _patches(picture, _FLAT * max(brightness, 0.3)),
    )


def _sharpness(grey: Floats) -> float:
    """How much of their steepness the steepest edges lose to a further blur, which hardly changes a blurred photo.

    Contrast cancels out. A shake blurs one direction only, so the worst of four counts.
    """
    fine, coarse = (np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma), np.float32) for sigma in (0.7, 2.5))
    if min(grey.shape) < 3:
        return 0.0
    return float(np.clip(1 - (_steepest(coarse) + 0.05) / (_steepest(fine) + 0.05), 0, 1).min())


def _steepest(grey: Floats) -> Floats:
    """[direction]"""
    corner, right, below, across = grey[:-1, :-1], grey[:-1, 1:], grey[1:, :-1], grey[1:, 1:]
    steps = np.abs([right - corner, below - corner, across - corner, below - right])
    return np.asarray(np.quantile(steps.reshape(4, -1), _RAREST, axis=1))


def _patches(picture: Picture, flat: float) -> tuple[Patch, ...]:
    smooth = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.5)
    slopes = np.hypot(cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8))
    even = (np.maximum.reduce(cv2.split(slopes)) < flat).astype(np.uint8)
    even = cv2.morphologyEx(even, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    _, numbers, sizes, _ = cv2.connectedComponentsWithStats(even, connectivity=4)
    found = []
    for number in 1 + np.flatnonzero(sizes[1:, cv2.CC_STAT_AREA] >= _SMALLEST_PATCH * even.size):
        own = (numbers == number).astype(np.uint8)
        outlines = sorted(cv2.findContours(own, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
        area, holes = cv2.contourArea(outlines[-1]), sum(map(cv2.contourArea, outlines[:-1]))
        solid = area >= _SOLID * cv2.contourArea(cv2.convexHull(outlines[-1])) and holes <= _HOLE * even.size
        colour = np.array([[cv2.mean(picture, own)[:3]]], np.float32) / 255
        found.append(Patch(float(own.mean()), solid, *cv2.cvtColor(colour, cv2.COLOR_RGB2Lab)[0, 0].tolist()))
    return tuple(found)
