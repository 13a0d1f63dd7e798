"""Spectral images from ENVI files and TIFFs. `docs/cubes.md` says what is read."""

from rootzone.read.cubes.cube import Cube
from rootzone.read.cubes.files import files_of, read_cube, taken

__all__ = ["Cube", "files_of", "read_cube", "taken"]
