"""A spectral image of any format, which is read a few lines at a time."""

import math
import mmap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rootzone.errors import RootzoneError

Floats = NDArray[np.floating]
Stored = NDArray[Any]
"""In the file's own data type."""
ALL = slice(None)
MOST_PIXELS, MOST_BANDS, MOST_IN_A_LINE = 64_000_000, 10_000, 16_000_000
MOST_IN_MEMORY = 2_000_000_000
"""Bytes, for what cannot be mapped: compressed TIFFs, band files, aligned bands."""
_BLOCK = 1_500_000
"""Values that are worked on at once: few enough to stay in the processor's cache."""


class Part(NamedTuple):
    rows: slice = ALL
    bands: slice | NDArray[np.intp] = ALL
    columns: slice = ALL

    def of(self, array: Stored) -> Stored:
        """This part of [row, band, column]. An axis of length 1 stands for all, as in broadcasting."""
        return array[tuple(ALL if size == 1 else index for index, size in zip(self, array.shape, strict=True))]


@dataclass(frozen=True)
class Cube:
    """All arrays are [row, band, column], with the bands in the order of the file."""

    path: Path
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    stored: Callable[[], Stored]
    """The whole of it, as a view that costs nothing until it is read."""
    wavelengths: Floats | None = None
    """In nm."""
    good: NDArray[np.bool_] | None = None
    """False for the bands that the file marks as bad."""
    offset: Floats | None = None
    gain: Floats | None = None
    """The camera's own correction is (stored − offset) × gain."""
    scale: float | None = None
    """The value that means a reflectance of 1."""
    no_data: float | None = None
    ceiling: float | None = None
    """The stored value of a saturated pixel."""
    unusable_from: float | None = None
    """Stored values of this and more count as no data."""
    band_files: bool = False
    """Each band is a file of its own, and so may have had a lens of its own."""
    notes: tuple[str, ...] = ()

    @property
    def plain_counts(self) -> bool:
        """Whole numbers with none missing, which can be summed as they are stored."""
        return self.dtype.kind in "ui" and self.no_data is None and self.unusable_from is None

    def counts(self, part: Part) -> Stored:
        return part.of(self.stored())

    def values(self, part: Part) -> Floats:
        """As floats, so that no difference wraps around; corrected, and NaN where there is no data."""
        counts = self.counts(part)
        with np.errstate(over="ignore"):
            values = counts.astype(np.float32)
        if self.dtype.kind == "f":  # exports mark no data with the lowest float, and seldom say so
            values[~(np.abs(values) < 1e30)] = np.nan
        if self.no_data is not None and abs(self.no_data) < 1e30:
            values[counts == self.no_data] = np.nan
        if self.unusable_from is not None:
            values[counts >= self.unusable_from] = np.nan
        return self.corrected(values, part)

    def corrected(self, values: Floats, part: Part) -> Floats:
        values = values if self.offset is None else values - part.of(self.offset)
        return values if self.gain is None else values * part.of(self.gain)

    def blocks(self, start: int = 0, stop: int | None = None, bands: int | None = None) -> Iterator[slice]:
        """Runs of rows of a size to work on. Where only some `bands` are read, they are longer."""
        stop = self.shape[0] if stop is None else stop
        # The limit on all bands is there because pages of the map are resident even if one value of each is read.
        step = max(1, _BLOCK // (max(bands or self.shape[1], self.shape[1] // 16) * self.shape[2]))
        return (slice(row, min(row + step, stop)) for row in range(start, stop, step))


def in_memory(path: Path, array: Stored, **known: Any) -> Cube:
    rows, bands, columns = array.shape
    return Cube(path, (rows, bands, columns), array.dtype, lambda: array, **known)


def mapped(
    path: Path, start: int, dtype: np.dtype[Any], shape: tuple[int, int, int], order: str
) -> Callable[[], Stored]:
    """A file's values from byte `start`, whose axes lie in `order`: "rbc" is row, band, column.

    Each call maps the file anew, and its pages leave with the view. One lasting map would grow to the file's size.
    """
    if (size := path.stat().st_size) < (needed := start + math.prod(shape) * dtype.itemsize):
        raise cut_short(path, size, needed)

    def view() -> Stored:
        try:
            with path.open("rb") as file:
                pages = mmap.mmap(file.fileno(), needed, access=mmap.ACCESS_READ)
        except (OSError, ValueError) as error:
            raise unreadable(path, error) from error
        array: Stored = np.ndarray([shape["rbc".index(axis)] for axis in order], dtype, pages, start)
        return array.transpose([order.index(axis) for axis in "rbc"])

    return view


def check_size(path: Path, shape: tuple[int, int, int]) -> None:
    rows, bands, columns = shape
    if not rows * bands * columns:
        raise RootzoneError(f"{path}: the cube is empty ({describe(shape)}). Capture or export it again.")
    if rows * columns > MOST_PIXELS or bands > MOST_BANDS or bands * columns > MOST_IN_A_LINE:
        raise RootzoneError(
            f"{path}: a cube of {describe(shape)} is too large. The limits are {MOST_PIXELS:,} pixels, "
            f"{MOST_BANDS:,} bands and {MOST_IN_A_LINE:,} values in a line. Crop or bin it."
        )


def check_memory(path: Path, size: int) -> None:
    if size > MOST_IN_MEMORY:
        raise RootzoneError(
            f"{path}: it takes {size:,} bytes of memory, and the limit is {MOST_IN_MEMORY:,}. Save it as ENVI or "
            "as one uncompressed TIFF, and leave `align` off."
        )


def describe(shape: tuple[int, int, int]) -> str:
    return f"{shape[2]} × {shape[0]} pixels in {shape[1]} band{'s' * (shape[1] != 1)}"


def cut_short(path: Path, size: int, needed: int) -> RootzoneError:
    return RootzoneError(
        f"{path}: the file has {size:,} bytes, and its header implies {needed:,}. It was cut short, or the header "
        "belongs to another file. Copy it again."
    )


def unreadable(path: Path, error: Exception) -> RootzoneError:
    reason = error.strerror if isinstance(error, OSError) and error.strerror else error
    return RootzoneError(f"{path}: it cannot be read ({reason}). Check the path and its permissions.")
