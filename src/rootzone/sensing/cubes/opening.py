"""From a capture's files to its aligned bands, as reflectance or as counts."""

from dataclasses import replace

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.read.cubes import read_cube
from rootzone.read.cubes.cube import Cube, Part
from rootzone.sensing.contract import Capture
from rootzone.sensing.cubes import references
from rootzone.sensing.cubes.alignment import aligned
from rootzone.sensing.cubes.bands import Bands
from rootzone.sensing.cubes.panel import panel_means, scaled
from rootzone.study.captures.cube import CubeCaptures

_MOST_LENSES = 16
_BRIGHTEST = 1.5
"""Floats with a median up to this are reflectance, and not counts or percentages."""


def open_bands(capture: Capture, settings: CubeCaptures) -> Bands:
    """Calibrated by the references that it has, unless `settings.calibrate` is off."""
    cube = read_cube(capture.files, settings.wavelengths)
    cube = replace(cube, ceiling=settings.saturation or cube.ceiling)
    if not settings.calibrate:
        return _aligned(_plain(replace(cube, offset=None, gain=None)), settings)
    bands = _referenced(cube, capture, settings)
    if not (files := capture.references.get("panel")) and not settings.panel_box:
        return _aligned(bands if bands.white else _rescaled(bands, settings), settings)
    reflectance = references.by_band(settings.panel_reflectance, "panel_reflectance", cube)[0, bands.order, 0]
    panel = bands = _aligned(bands, settings)
    if files:
        own = replace(references.read_like(files, "panel", cube, settings), good=cube.good)
        panel = _aligned(_referenced(own, capture, settings), settings)
    means, notes = panel_means(panel, settings.panel_box)
    inherited = [f"panel: {note}" for note in panel.notes if note not in bands.notes]
    return scaled(bands, reflectance / means, (*inherited, *notes))


def _plain(cube: Cube) -> Bands:
    if cube.wavelengths is None:
        raise RootzoneError(
            f"{cube.path}: the file does not give the wavelengths of its {cube.shape[1]} "
            f"band{'s' * (cube.shape[1] != 1)}. List them in the study as `wavelengths`, in nm."
        )
    good = np.arange(cube.shape[1]) if cube.good is None else np.flatnonzero(cube.good)
    if not len(good):
        raise RootzoneError(f"{cube.path}: its `bbl` marks every band as bad. Correct the header.")
    wavelengths, first = np.unique(cube.wavelengths[good], return_index=True)
    if cube.band_files and len(first) < len(good):
        raise RootzoneError(
            f"{cube.path}: several files of this capture have the same wavelength. Write a pattern that tells the "
            "captures apart."
        )
    return Bands(cube, good[first], wavelengths, np.ones((1, cube.shape[1], 1), np.float32), notes=cube.notes)


def _referenced(cube: Cube, capture: Capture, settings: CubeCaptures) -> Bands:
    bands = _plain(cube)
    if files := capture.references.get("dark"):
        dark = references.reference(files, "dark", cube, settings)
        bands = replace(bands, dark=dark, notes=(*bands.notes, *dark.notes))
    if files := capture.references.get("white"):
        white = references.reference(files, "white", cube, settings)
        factor = references.by_band(settings.white_reflectance, "white_reflectance", cube)
        bands = replace(bands, white=white, factor=factor, is_reflectance=True)
        bands = replace(bands, notes=(*bands.notes, *white.notes, *references.doubts(bands)))
    return bands


def _rescaled(bands: Bands, settings: CubeCaptures) -> Bands:
    """A cube with no standard in view may have been calibrated elsewhere."""
    cube = bands.cube
    if scale := settings.scale or (None if bands.dark else cube.scale):
        return replace(bands, factor=bands.factor / scale, is_reflectance=True)
    if cube.dtype.kind == "f" and cube.gain is None and not bands.dark:
        sample = cube.values(Part(slice(None, None, 1 + cube.shape[0] // 16), bands.order[[len(bands.order) // 2]]))
        if not len(sample := sample[sample > 0]) or np.median(sample) <= _BRIGHTEST:
            return replace(bands, is_reflectance=True)
    note = "not reflectance, so it has no indices: give `white`, `panel` or `scale`, or set `calibrate = false`"
    return replace(bands, notes=(*bands.notes, note))


def _aligned(bands: Bands, settings: CubeCaptures) -> Bands:
    lenses = bands.cube.band_files and len(bands.order) <= _MOST_LENSES
    return aligned(bands) if (lenses if settings.align is None else settings.align) else bands
