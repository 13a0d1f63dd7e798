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
        values = values - dark
        values *= gain
        return values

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


@dataclass(frozen=True)
class Means:
    values: Floats
    """By band. NaN where no pixel has a value."""
    saturated: int
    """Pixels that were left out, with all their bands: to drop only the bright ones would bend the spectrum."""


def band_means(bands: Bands, mask: Mask, corner: Corner = (0, 0)) -> Means:
    """The mean of each band under a mask, over the cells that have a value."""
    if _summable(bands) and bands.clipped is None and len(bands.order) == bands.cube.shape[1]:
        # Most canopies have no saturated pixel, and then one pass is enough.
        values, peak = _means_of_counts(bands, mask, corner)
        if peak < ceiling(bands.cube, peak):
            return Means(values, 0)
    clipped = saturated(bands, mask, corner)
    mask = mask & ~clipped
    values = _means_of_counts(bands, mask, corner)[0] if _summable(bands) else _means_of_values(bands, mask, corner)
    return Means(values, int(clipped.sum()))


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
    mean = values.sum(axis=axis)
    mean /= values.shape[axis]
    if np.isnan(mean).any():
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            mean = np.where(known, values, 0).sum(axis=axis) / known.sum(axis=axis, dtype=np.float32)
    return np.asarray(mean)


def total_type(cube: Cube) -> type[np.number]:
    """For sums down the columns. Those of 16 bits fit in 32, which is quicker than floats."""
    return np.int32 if cube.dtype.itemsize <= 2 and cube.shape[0] < 2**15 else np.float64


def quantile(values: Floats, share: float) -> float:
    """The nearest value, of those that are known; 0 if none is."""
    known = values[np.isfinite(values)]
    rank = round(share * (len(known) - 1))
    return float(np.partition(known, rank)[rank]) if len(known) else 0.0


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


def _same_in_all_rows(bands: Bands) -> bool:
    """Then calibrating each column's mean gives what calibrating each of its pixels would."""
    layers = bands.dark, bands.white, bands.cube.offset, bands.cube.gain
    return all(layer is None or layer.shape[0] == 1 for layer in layers)


def _summable(bands: Bands) -> bool:
    return bands.cube.plain_counts and _same_in_all_rows(bands)


def _means_of_counts(bands: Bands, mask: Mask, corner: Corner) -> tuple[Floats, float]:
    """And the highest count."""
    cube, peak = bands.cube, 0.0
    sums, counts = np.zeros(cube.shape[1:], total_type(cube)), np.zeros(cube.shape[2], np.float32)
    # One buffer for all blocks: fresh memory for each would cost as much as the sums.
    buffer = np.empty(next(cube.blocks()).stop * sums.size, cube.dtype.name)
    for part, _, inside in _covered(cube, mask, corner):
        stored = cube.counts(part)
        block = np.multiply(stored, inside[:, None].astype(buffer.dtype), buffer[: stored.size].reshape(stored.shape))
        peak = max(peak, float(block.max()))
        fits = cube.dtype.kind == "u" and peak * len(block) < np.iinfo(cube.dtype).max
        sums[:, part.columns] += block.sum(axis=0, dtype=buffer.dtype if fits else sums.dtype)
        counts[part.columns] += inside.sum(axis=0)
    used = np.flatnonzero(counts)
    part = Part(columns=slice(used[0], used[-1] + 1) if len(used) else slice(1))
    counts = counts[part.columns]
    means = cube.corrected(sums[None, :, part.columns].astype(np.float32) / np.maximum(counts, 1), part)
    return _over_columns(bands.calibrated(means, part)[0], counts)[bands.order], peak


def _means_of_values(bands: Bands, mask: Mask, corner: Corner) -> Floats:
    cube, late = bands.cube, _same_in_all_rows(bands)
    sums, counts = np.zeros(cube.shape[1:]), np.zeros(cube.shape[1:], np.int32)
    for part, _, inside in _covered(cube, mask, corner):
        block = cube.values(part) if late else bands.values(part)
        used = inside[:, None] & ~np.isnan(block)
        sums[:, part.columns] += np.where(used, block, 0).sum(axis=0, dtype=float)
        counts[:, part.columns] += used.sum(axis=0, dtype=np.int32)
    means = sums / np.maximum(counts, 1)
    return _over_columns(bands.calibrated(means[None], Part())[0] if late else means, counts)[bands.order]


def _over_columns(means: Floats, counts: Stored) -> Floats:
    """[band] from the means of columns [band, column], each by its pixels."""
    known = ~np.isnan(means)
    weights = known * counts
    with np.errstate(invalid="ignore"):
        return np.asarray((means * weights).sum(axis=1, dtype=float, where=known) / weights.sum(axis=1, dtype=float))
