"""Laying the bands of a camera with several lenses on each other."""

from dataclasses import replace

import cv2
import numpy as np

from rootzone.read.cubes.cube import Stored, check_memory, in_memory
from rootzone.sensing.contract import Floats
from rootzone.sensing.cubes.bands import Bands, quantile, saturated

FIXED_NM = 560
"""The band nearest to this stays in place. Green is the middle lens of MicaSense's cameras."""
_TILE, _TILES = 128, 10
"""The side of a tile in pixels, and the most of them along a side of the image."""
_SMALLEST = 48
_AGREEING = 2.0
"""Pixels between a tile's own shift and the fitted one."""
_STILL = 0.5
"""A band that would move less is left as it is, as resampling blurs."""


def aligned(bands: Bands) -> Bands:
    """Calibrated, moved onto one band, and held in memory. The rim that some lens does not see has no values."""
    rows, columns = bands.shape
    if min(rows, columns) < _SMALLEST:
        return bands
    check_memory(bands.cube.path, 4 * rows * columns * len(bands.order))
    images = np.empty((len(bands.order), rows, columns), np.float32)
    fixed = int(np.abs(bands.wavelengths - FIXED_NM).argmin())
    target, clipped, seen = _edges(bands.image([fixed])), np.zeros(bands.shape, bool), np.ones(bands.shape, bool)
    lost, everywhere = [], np.ones(bands.shape, bool)
    for number, nm in enumerate(bands.wavelengths):
        image = bands.image([number])
        # 0 stands for what lies outside the band's frame.
        state = 1 + saturated(replace(bands, order=bands.order[[number]]), everywhere).view(np.uint8)
        warp = np.eye(3) if number == fixed else homography(target, _edges(image))
        if warp is None:
            lost.append(f"{nm:g}")
        elif _reach(warp, bands.shape) >= _STILL:
            image, state = _warped(image, warp, cv2.INTER_LINEAR), _warped(state, warp, cv2.INTER_NEAREST)
            seen &= cv2.erode(state, np.ones((3, 3), np.uint8), borderValue=0) > 0
        images[number] = image
        clipped |= state == 2
    images[:, ~seen] = np.nan
    notes = [f"could not align {', '.join(lost)} nm with {bands.wavelengths[fixed]:g} nm"] if lost else []
    return Bands(
        in_memory(bands.cube.path, images.transpose(1, 0, 2), wavelengths=bands.wavelengths),
        np.arange(len(images)),
        bands.wavelengths,
        np.ones((1, len(images), 1), np.float32),
        is_reflectance=bands.is_reflectance,
        clipped=clipped,
        notes=(*bands.notes, *notes),
    )


def homography(fixed: Floats, moving: Floats) -> Floats | None:
    """From pixels of `fixed` to those of `moving`, fitted to the shifts of tiles. None if too few of them agree."""
    rows, columns = fixed.shape
    shift = np.round(_coarse_shift(fixed, moving)).astype(int)
    side = min(_TILE, min(rows, columns) // 2)
    starts = []
    for size, by in zip((columns, rows), shift, strict=True):
        first, last = max(0, -by), size - side - max(0, by)
        if last <= first:
            return None
        starts.append(np.linspace(first, last, min(_TILES, 2 + 2 * (last - first) // side)).astype(int))
    corners = np.array([(x, y) for y in starts[1] for x in starts[0]])
    own = np.array(
        [
            _shift(fixed[y : y + side, x : x + side], moving[y + shift[1] :, x + shift[0] :][:side, :side])
            for x, y in corners
        ]
    )
    here = corners[np.isfinite(own[:, 0])] + (side - 1) / 2
    there = here + shift + own[np.isfinite(own[:, 0])]
    if len(here) < 6:
        return None
    warp, agree = cv2.findHomography(here, there, cv2.RANSAC, _AGREEING)
    if warp is None or agree.sum() < max(6, len(here) / 4):
        return None
    here, there = here[agree.ravel() > 0], there[agree.ravel() > 0]
    # Tiles in one corner, or that all tell of one shift, say nothing of the perspective elsewhere.
    plain = np.eye(3)
    plain[:2, 2] = np.median(there - here, axis=0)
    spread = np.abs(there - here - plain[:2, 2]).max(axis=1)
    if np.any(np.ptp(here, axis=0) < np.array([columns, rows]) / 3) or np.quantile(spread, 0.75) < _STILL:
        return plain
    return np.asarray(warp, float) if _reach(np.linalg.inv(plain) @ warp, fixed.shape) < side / 2 else plain


def _edges(image: Floats) -> Floats:
    """The strength of edges, as a leaf is dark on soil in the red and bright in the near infrared."""
    known, sample = np.isfinite(image), image[::4, ::4]
    typical = quantile(sample[sample > 0], 0.5) or 1.0
    smooth = cv2.GaussianBlur(np.log(np.where(known, image / typical, 1).clip(0) + 0.1), (5, 5), 1)
    return np.asarray(np.sqrt(cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1))), np.float32)


def _coarse_shift(fixed: Floats, moving: Floats) -> Floats:
    """On small copies, in which the turn of one lens against another no longer spreads the peak."""
    step = max(1, max(fixed.shape) // 320)
    small = (
        cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA) for image in (fixed, moving)
    )
    return np.nan_to_num(_shift(*(np.asarray(image, np.float32) for image in small))) * step


def _shift(fixed: Floats, moving: Floats) -> Floats:
    """(x, y) by phase correlation; NaN if no peak stands out."""
    rows, columns = fixed.shape
    window = np.outer(np.hanning(rows), np.hanning(columns)).astype(np.float32)
    a, b = (np.fft.rfft2((image - image.mean()) * window) for image in (fixed, moving))
    cross = b * a.conj()
    # Half whitened: fully so, the noise of fine detail would weigh as much as the scene.
    surface = np.fft.irfft2(cross / (np.sqrt(np.abs(cross)) + 1e-12), fixed.shape)
    y, x = np.unravel_index(surface.argmax(), surface.shape)
    if not surface[y, x] > 5.5 * surface.std():
        return np.full(2, np.nan)
    return np.array([_summit(surface[y], int(x)), _summit(surface[:, x], int(y))])


def _summit(line: Floats, at: int) -> float:
    """Between pixels, by a parabola; shifts beyond half the length are negative."""
    before, top, after = line[at - 1], line[at], line[(at + 1) % len(line)]
    fraction = (before - after) / (2 * min(before - 2 * top + after, -1e-12))
    return float((at + fraction + len(line) / 2) % len(line) - len(line) / 2)


def _reach(warp: Floats, shape: tuple[int, ...]) -> float:
    """How far it moves a corner of the image, at most."""
    corners = np.array([[[x, y] for x in (0, shape[1]) for y in (0, shape[0])]], float)
    return float(np.abs(cv2.perspectiveTransform(corners, warp) - corners).max())


def _warped(image: Stored, warp: Floats, interpolation: int) -> Stored:
    return cv2.warpPerspective(image, warp, image.shape[::-1], flags=interpolation | cv2.WARP_INVERSE_MAP)
