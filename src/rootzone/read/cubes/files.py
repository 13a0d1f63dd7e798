"""From the paths of a capture to its cube."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.read.cubes import envi, tiff
from rootzone.read.cubes.cube import Cube, unreadable
from rootzone.read.cubes.header import read_header


def files_of(path: Path) -> tuple[Path, ...]:
    """An ENVI cube's header and data, given either. Any other file, and half a pair, stands alone."""
    if envi.is_header(path):
        data = envi.data_of(path)
        return (path, *data) if len(data) == 1 else (path,)
    header = None if tiff.is_tiff(path) else envi.header_of(path)
    return (header, path) if header else (path,)


def taken(path: Path) -> datetime | None:
    """The time in the file's own metadata. None for a damaged file too: reading it will say what is wrong."""
    try:
        if tiff.is_tiff(path):
            return tiff.taken(path)
        header = path if envi.is_header(path) else envi.header_of(path)
        return read_header(header).taken if header else None
    except RootzoneError:
        return None


def read_cube(files: Sequence[Path], wavelengths: Sequence[float] | None = None) -> Cube:
    """`files` are an ENVI header, its data or both; a TIFF; or a TIFF for each band. `wavelengths` replace its own."""
    for path in files:
        if not path.is_file():
            raise RootzoneError(f"{path}: there is no such file. Check the path.")
    try:
        if not all(map(tiff.is_tiff, files)):
            cube = _envi(files, with_wavelengths=wavelengths is None)
        elif len(files) > 1:
            cube = tiff.read_bands(files)
        else:
            cube = tiff.read_stack(files[0], len(wavelengths) if wavelengths else None)
    except OSError as error:
        raise unreadable(files[0], error) from error
    if wavelengths is None:
        return cube
    if len(wavelengths) != cube.shape[1]:
        raise RootzoneError(
            f"{cube.path}: the capture has {cube.shape[1]} band{'s' * (cube.shape[1] != 1)}, and `wavelengths` lists "
            f"{len(wavelengths)}. Give one for each band, and check that no file is missing."
        )
    return replace(cube, wavelengths=np.array(wavelengths, dtype=float))


def _envi(files: Sequence[Path], with_wavelengths: bool) -> Cube:
    data = [path for path in files if not envi.is_header(path)]
    headers = {files_of(path)[0] for path in files}
    if lone := [path for path in data if path in headers and not tiff.is_tiff(path)]:
        raise RootzoneError(
            f"{lone[0]}: this is no TIFF, and there is no ENVI header beside it. Put {lone[0].stem}.hdr in its folder, "
            "or leave the file out of the pattern."
        )
    if len(headers) > 1 or len(data) > 1:
        raise RootzoneError(
            f"{files[0]}: {len(files)} files were taken for one capture, and an ENVI cube is a capture by itself. "
            "Write a pattern that tells them apart."
        )
    return envi.read_envi(headers.pop(), data[0] if data else None, with_wavelengths)
