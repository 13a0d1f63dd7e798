"""A capture's files to one cloud, in metres and the right way up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.read.clouds import MAX_POINTS, Points, read_cloud, read_positions
from rootzone.sensing.clouds.fusion import moved, register
from rootzone.sensing.clouds.geometry import size_of, some
from rootzone.sensing.contract import Capture
from rootzone.study.captures.cloud import METRES, CloudCaptures

MAX_FRAMES = 2000
_FEWEST = 50
_SIZES = 0.01, 2000


def axes_of(up: str) -> list[str]:
    """The cloud's axes that become the two along the ground, and up."""
    return [*(axis for axis in "xyz" if axis != up[-1]), up]


def load(capture: Capture, settings: CloudCaptures) -> tuple[Points, list[str]]:
    """The points, by `axes_of`; and what is doubtful about them."""
    frames = _frames(capture.files, settings)
    files, clouds = list(frames), list(frames.values())
    notes = []
    if empty := [file for file in capture.files if file not in frames]:
        notes.append(f"{_named(empty)} left out, with next to no points")
    positions = _positions(capture, settings)
    if positions is not None:
        positions = positions[[file in frames for file in capture.files]]
    if settings.align and len(clouds) > 1:
        fusion = register(clouds, positions)
        origin = 0 if positions is None else positions[0]
        clouds = [moved(cloud, pose) + origin for cloud, pose in zip(clouds, fusion.poses, strict=True)]
        cure = "give `positions`" if positions is None else "check `positions_unit` and `positions_axes`"
        for numbers, what in ((fusion.misfits, "fitted the others badly"), (fusion.astray, "lay far from the gantry")):
            if numbers:
                notes.append(f"{_named([files[number] for number in numbers])} {what}; {cure}")
    elif positions is not None:
        clouds = [cloud + position for cloud, position in zip(clouds, positions, strict=True)]
    return _along(np.concatenate(clouds), axes_of(settings.up)), notes


def _frames(files: Sequence[Path], settings: CloudCaptures) -> dict[Path, Points]:
    frames, total = {}, 0
    for file in files:
        points = read_cloud(file) * METRES[settings.unit]
        total += len(points)
        if total > MAX_POINTS or len(files) > MAX_FRAMES:
            raise RootzoneError(
                f"the {len(files):,} frames from {files[0]} are more than one capture can hold: {MAX_FRAMES:,} frames "
                f"and {MAX_POINTS:,} points. Keep fewer frames, or split the capture."
            )
        if len(points) < _FEWEST:
            continue
        if not _SIZES[0] <= (size := size_of(points)) <= _SIZES[1]:
            raise RootzoneError(
                f'{file} is {size:.3g} m across with `unit = "{settings.unit}"`, which is no scene with plants. '
                "Set `unit` to that of the file."
            )
        # One wild return would stretch every grid and picture.
        frames[file] = points[np.abs(points - np.median(some(points, 20_000), axis=0)).max(axis=1) < 10 * size]
    if not frames:
        raise RootzoneError(f"{files[0]} has fewer than {_FEWEST} points with a return. Scan it again.")
    return frames


def _positions(capture: Capture, settings: CloudCaptures) -> Points | None:
    if not (tables := capture.references.get("positions")):
        return None
    if len(tables) > 1:
        raise RootzoneError(f"{capture.files[0]} has both {tables[0]} and {tables[1]} as `positions`. Keep one table.")
    positions = read_positions(tables[0], capture.files) * METRES[settings.positions_unit or settings.unit]
    return _along(positions, settings.positions_axes)


def _along(points: Points, axes: Sequence[str]) -> Points:
    return np.asarray(points[:, ["xyz".index(axis[-1]) for axis in axes]] * [-1 if "-" in axis else 1 for axis in axes])


def _named(files: list[Path]) -> str:
    return files[0].name + (f" and {len(files) - 1} more" if len(files) > 1 else "")
