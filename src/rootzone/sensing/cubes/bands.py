"""A capture's bands, calibrated only as they are read: as pictures, and as means under a mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rootzone.read.cubes.cube import Cube, Part, Stored
from rootzone.sensing.contract import Floats, Mask

Numbers = NDArray[np.intp]
Corner = tuple[int, int]
"""The row and the column of the capture at which a mask starts."""
_FULL_SCALES = {2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 16}


@dataclass(frozen=True)
class Bands:
    """Its values are (cube − dark) / (white − dark) × factor."""

    cube: Cube
    order: Numbers
    """The cube's good bands, by rising wavelength."""
    wavelengths: Floats
    """Of those, in nm."""
    factor: Floats
    """[1, band of the cube, 1]"""
    dark: Cube | None = None
    white: Cube | None = None
    """References have one row for all, or the cube's own."""
    is_reflectance: bool = False
    clipped: Mask | None = None
    """Saturated pixels, where the cube no longer holds the counts that would show them."""
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.cube.shape[0], self.cube.shape[2]

    def values(self, part: Part) -> Floats:
        return self.calibrated(self.cube.values(part), part)

    def calibrated(self, values: Floats, part: Part) -> Floats:
        """NaN where white is no brighter than dark. Not clipped: a tilted leaf can outshine the white."""
        dark = self.dark.values(part) if self.dark else np.float32(0)
        gain = part.of(self.factor)
        if self.white:
            span = self.white.values(part) - dark
            gain = gain / np.where(span > 0, span, np.float32(np.nan))
        return np.asarray((values - dark) * gain)

    def image(self, numbers: Sequence[int] | Numbers) -> Floats:
        """[row, column]: the mean of some bands, numbered as in `wavelengths`. NaN where none has a value."""
        bands, image = self.order[np.asarray(numbers)], np.empty(self.shape, np.float32)
        for rows in self.cube.blocks(bands=len(bands)):
            image[rows] = known_mean(self.values(Part(rows, bands)), axis=1)
        return image

    def around(self, nm: float, reach: float = 4) -> Numbers:
        """The nearest band, and its close neighbours, which take the noise out of a picture."""
        nearest = self.wavelengths[np.abs(self.wavelengths - nm).argmin()]
        return np.flatnonzero(np.abs(self.wavelengths - nearest) <= reach)


def band_means(bands: Bands, mask: Mask, corner: Corner = (0, 0)) -> Floats:
    """The mean value of each band under a mask, over the cells that have one; NaN if there is none.

    `saturated` tells which pixels to take out of the mask first.
    """
    cube = bands.cube
    # Where all rows share one calibration, it is applied once, to the columns' mean counts: the result is the same.
    layers = [layer.shape[0] for layer in (bands.dark, bands.white, cube.offset, cube.gain) if layer is not None]
    late = all(rows == 1 for rows in layers)
    whole = late and cube.dtype.kind in "ui" and cube.no_data is None
    sums, counts = np.zeros(cube.shape[1:]), np.zeros((1 if whole else cube.shape[1], cube.shape[2]))
    for part, _, inside in _covered(cube, mask, corner):
        if whole:
            block, used = cube.counts(part), inside[:, None]
            sums[:, part.columns] += _sum_of_rows(block, used)
        else:
            block = cube.values(part) if late else bands.values(part)
            used = inside[:, None] & ~np.isnan(block)
            sums[:, part.columns] += np.where(used, block, 0).sum(axis=0, dtype=float)
        counts[:, part.columns] += used.sum(axis=0, dtype=np.int32)
    with np.errstate(invalid="ignore"):
        means: Floats = (sums / counts)[None]
        means = cube.corrected(means, Part()) if whole else means
        means = (bands.calibrated(means, Part()) if late else means)[0]
        weights = np.where(np.isnan(means), 0, counts)
        return np.asarray(np.where(weights > 0, means * weights, 0).sum(axis=1) / weights.sum(axis=1))[bands.order]


def saturated(bands: Bands, mask: Mask, corner: Corner = (0, 0)) -> Mask:
    """The pixels of a mask that are at the sensor's limit in any band."""
    cube = bands.cube
    if bands.clipped is not None:
        return mask & bands.clipped[corner[0] :, corner[1] :][: mask.shape[0], : mask.shape[1]]
    if cube.ceiling is None and cube.dtype.kind == "f":
        return np.zeros_like(mask)
    peaks = np.zeros(mask.shape)
    for part, place, inside in _covered(cube, mask, corner):
        block = cube.counts(part if len(bands.order) == cube.shape[1] else part._replace(bands=bands.order))
        if cube.no_data is not None and cube.no_data > 0:
            block = np.where(block == np.float64(cube.no_data), 0, block)
        peaks[place] = np.where(inside, np.fmax.reduce(block, axis=1), 0)
    return mask & (peaks >= ceiling(cube, float(np.nanmax(peaks, initial=0))))


def ceiling(cube: Cube, peak: float) -> float:
    """The count at which a sensor saturates. Headers seldom say, but counts that stop at just 4095 do."""
    if cube.ceiling is not None:
        return cube.ceiling
    if cube.dtype.kind == "f":
        return np.inf
    return peak if peak in _FULL_SCALES else float(np.iinfo(cube.dtype).max)


def known_mean(values: Floats, axis: int) -> Floats:
    """NumPy's nanmean, without its warning and its cost where nothing is missing."""
    mean = values.mean(axis=axis)
    if np.isnan(mean).any():
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            mean = np.where(known, values, 0).sum(axis=axis) / known.sum(axis=axis, dtype=np.float32)
    return np.asarray(mean)


def _covered(cube: Cube, mask: Mask, corner: Corner) -> Iterator[tuple[Part, tuple[slice, slice], Mask]]:
    """The blocks that the mask touches, cut to its columns; their places in the mask, and the mask there."""
    top, left = corner
    if min(corner) < 0 or top + mask.shape[0] > cube.shape[0] or left + mask.shape[1] > cube.shape[2]:
        raise ValueError(f"a mask of {mask.shape} at {corner} is not inside the cube of {cube.shape}")
    for rows in cube.blocks(top, top + len(mask)):
        own = slice(rows.start - top, rows.stop - top)
        if len(used := np.flatnonzero(mask[own].any(axis=0))):
            place = own, slice(used[0], used[-1] + 1)
            yield Part(rows, columns=slice(left + used[0], left + used[-1] + 1)), place, mask[place]


def _sum_of_rows(block: Stored, used: Mask) -> Stored:
    # Sums of 16 bits fit in 32, which is twice as quick as floats.
    narrow = block.dtype.itemsize <= 2 and len(block) < 2**15
    return np.asarray((block * used.astype(block.dtype.name)).sum(axis=0, dtype=np.int32 if narrow else float))
