"""White and dark references, fitted to a capture."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.read.cubes import read_cube
from rootzone.read.cubes.cube import Cube, Part, describe, in_memory
from rootzone.sensing.contract import Floats
from rootzone.sensing.cubes.bands import Bands, ceiling, total_type
from rootzone.study.captures.cube import CubeCaptures, Reflectance

_SAME_NM = 1.0
_DOUBTFUL, _USELESS = 0.05, 0.5
"""Shares of a white reference's cells that are unusable."""


def reference(files: Sequence[Path], role: str, capture: Cube, settings: CubeCaptures) -> Cube:
    """With its lines averaged into one, or as a whole frame. Saturated cells have no value."""
    cube = read_like(files, role, capture, settings)
    rows, _, columns = cube.shape
    if columns != capture.shape[2] or (settings.average_lines is False and rows != capture.shape[0]):
        raise _mismatch(cube, role, capture)
    peak = max(float(np.fmax.reduce(cube.counts(Part(block)), axis=None)) for block in cube.blocks())
    if not peak < (limit := ceiling(cube, peak)):
        cube = replace(cube, unusable_from=limit)
    if rows == capture.shape[0] > 1 and not settings.average_lines:
        return cube
    return in_memory(cube.path, _mean_line(cube).astype(np.float32, copy=False), notes=cube.notes)


def read_like(files: Sequence[Path], role: str, capture: Cube, settings: CubeCaptures) -> Cube:
    """A reference, which must have the capture's bands."""
    cube = read_cube(files, settings.wavelengths)
    if cube.shape[1] != capture.shape[1]:
        raise _mismatch(cube, role, capture)
    if cube.wavelengths is not None and capture.wavelengths is not None:
        band = np.abs(cube.wavelengths - capture.wavelengths).argmax()
        if abs(cube.wavelengths[band] - capture.wavelengths[band]) > _SAME_NM:
            raise RootzoneError(
                f"{cube.path}: band {band + 1} of this {role} reference is at {cube.wavelengths[band]:g} nm, and that "
                f"of {capture.path.name} at {capture.wavelengths[band]:g} nm. Take both with the same camera settings."
            )
    if (cube.gain is None) != (capture.gain is None):
        raise RootzoneError(
            f"{cube.path}: of this {role} reference and {capture.path.name}, only one has the camera's gains in its "
            "metadata, so their values do not compare. Use the camera's own files for both."
        )
    return replace(cube, wavelengths=capture.wavelengths, ceiling=settings.saturation or cube.ceiling)


def doubts(bands: Bands) -> tuple[str, ...]:
    """A few dead cells at the ends of the spectrum are usual. Many mean a wrong or overexposed white."""
    if not (white := bands.white):
        return ()
    middle = Part(slice(white.shape[0] // 2, white.shape[0] // 2 + 1), bands.order)
    span = white.values(middle) - (bands.dark.values(middle) if bands.dark else 0)
    share = 1 - float(np.mean(span > 0))
    problem = f"is saturated, or no brighter than the dark, in {share:.0%} of its cells"
    if share > _USELESS:
        raise RootzoneError(
            f"{white.path}: this white reference {problem}. Check that `white` and `dark` are not swapped, or take it "
            "again with a shorter exposure."
        )
    return (f"the white reference {problem}",) if share > _DOUBTFUL else ()


def by_band(reflectance: Reflectance, key: str, cube: Cube) -> Floats:
    """[1, band, 1]: a standard's reflectance in each band of the cube."""
    if isinstance(reflectance, dict):
        assert cube.wavelengths is not None
        values = np.interp(cube.wavelengths, *np.transpose(sorted(reflectance.items())))
    elif isinstance(reflectance, tuple) and len(reflectance) != cube.shape[1]:
        raise RootzoneError(
            f"{cube.path}: it has {cube.shape[1]} bands, and `{key}` lists {len(reflectance)}. Give one value for each "
            "band, or one for all."
        )
    else:
        values = np.broadcast_to(reflectance, cube.shape[1])
    return np.asarray(values, np.float32).reshape(1, -1, 1)


def _mean_line(cube: Cube) -> Floats:
    if cube.plain_counts and (cube.gain is None or len(cube.gain) == 1):
        total = np.zeros((1, *cube.shape[1:]), total_type(cube))
        for rows in cube.blocks():
            total += cube.counts(Part(rows)).sum(axis=0, dtype=total.dtype)
        return cube.corrected(total.astype(np.float32) / cube.shape[0], Part())
    sums, counts = np.zeros((1, *cube.shape[1:])), np.zeros(cube.shape[1:], np.int32)
    for rows in cube.blocks():
        values = cube.values(Part(rows))
        known = ~np.isnan(values)
        sums += np.where(known, values, 0).sum(axis=0, dtype=float)
        counts += known.sum(axis=0, dtype=np.int32)
    return sums / np.where(counts > 0, counts, np.nan)


def _mismatch(cube: Cube, role: str, capture: Cube) -> RootzoneError:
    return RootzoneError(
        f"{cube.path}: this {role} reference has {describe(cube.shape)}, and {capture.path.name} has "
        f"{describe(capture.shape)}. Take both with the same camera settings, and crop them alike."
    )
