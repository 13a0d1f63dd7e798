"""What PCD and PLY share: a header of words, and then a record for each point."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rootzone.errors import RootzoneError

Points = NDArray[np.float64]
"""[point, xyz]"""
MAX_POINTS = 30_000_000
_HEADER_LINES, _LINE_BYTES, _CHUNK_BYTES = 2000, 10_000, 1 << 25


def check_count(path: Path, count: int) -> None:
    if count < 0:
        raise ValueError(f"{count} points")
    if count > MAX_POINTS:
        raise RootzoneError(f"{path} has {count:,} points, and at most {MAX_POINTS:,} are read. Thin it, or crop it.")


def cut_short(path: Path, stated: int, found: int, what: str = "points") -> RootzoneError:
    return RootzoneError(
        f"{path} is cut short: its header says {stated:,} {what}, and it has {found:,}. Copy it again."
    )


def header(stream: BinaryIO, last: str) -> list[list[str]]:
    """The words of each line, up to the one that starts with `last`."""
    lines = []
    for _ in range(_HEADER_LINES):
        if words := stream.readline(_LINE_BYTES).decode("latin-1").split():
            lines.append(words)
            if words[0] == last:
                return lines
    raise ValueError(f"its header has no {last}")


def text_points(path: Path, stream: BinaryIO, count: int, columns: list[int]) -> Points:
    with warnings.catch_warnings(action="ignore"):  # of empty lines, and of no lines, which is said below
        points = np.loadtxt(stream, usecols=columns, max_rows=count, ndmin=2)
    if len(points) < count:
        raise cut_short(path, count, len(points))
    return points


def binary_points(path: Path, stream: BinaryIO, count: int, size: int, axes: Mapping[str, tuple[str, int]]) -> Points:
    """From records of `size` bytes, with each axis's type and offset."""
    formats, offsets = ([axes[axis][part] for axis in "xyz"] for part in (0, 1))
    record = np.dtype({"names": list("xyz"), "formats": formats, "offsets": offsets, "itemsize": size})  # type: ignore[call-overload]
    if (found := max(os.fstat(stream.fileno()).st_size - stream.tell(), 0) // size) < count:
        raise cut_short(path, count, found)
    points, step = np.empty((count, 3)), max(_CHUNK_BYTES // size, 1)
    for start in range(0, count, step):
        records = np.frombuffer(stream.read(min(step, count - start) * size), record)
        points[start : start + step] = np.column_stack([records[axis] for axis in "xyz"])
    return points


def lacks_axes(path: Path, names: list[str]) -> RootzoneError:
    return RootzoneError(f"{path} has no x, y and z, only: {', '.join(names[:20])}. Export it with its coordinates.")
