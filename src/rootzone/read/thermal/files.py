"""Telling thermal files apart by their content."""

from pathlib import Path

from rootzone.errors import RootzoneError
from rootzone.read.thermal.flir import read_flir
from rootzone.read.thermal.matrix import read_matrix
from rootzone.read.thermal.radiometry import Grid, Radiometry, to_celsius
from rootzone.read.thermal.rasters import TIFF_SIGNATURES, read_png, read_tiff


def read_thermal(path: Path, settings: Radiometry = Radiometry()) -> Grid:  # noqa: B008
    """[row, column] in °C, NaN where there is no reading."""
    try:
        with path.open("rb") as stream:
            signature = stream.read(4)
        if signature[:2] == b"\xff\xd8":
            return read_flir(path, settings)
        if signature in TIFF_SIGNATURES:
            return to_celsius(path, read_tiff(path), settings)
        if signature in (b"FFF\0", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            what = "a FLIR sequence" if signature == b"FFF\0" else "a workbook or an archive"
            raise RootzoneError(f"{path} is {what}. Save each frame's temperatures as a CSV or a float TIFF.")
        return to_celsius(path, read_png(path) if signature == b"\x89PNG" else read_matrix(path), settings)
    except OSError as error:
        raise RootzoneError(f"{path} cannot be read: {error.strerror or error}. Copy it again.") from error
