"""Bringing a moving sensor's frames into one cloud, by generalised ICP."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import small_gicp
from numpy.typing import NDArray
from scipy.spatial import KDTree

from rootzone.read.clouds import Points
from rootzone.sensing.clouds.geometry import largest_plane, size_of, some

Pose = NDArray[np.float64]
"""4 × 4."""
_RECENT, _MOST = 8, 60_000
"""The frames that a new one is aligned to, and the points of each that take part."""
_GOOD, _POOR = 0.8, 0.5
"""Shares of a frame's relief that lie on the frames before it."""


@dataclass(frozen=True)
class Fusion:
    poses: list[Pose]
    """From each frame's coordinates to the first frame's."""
    misfits: list[int]
    """Frames that lie badly on those before them."""
    astray: list[int]
    """Frames that fit only far from where the gantry says they are."""


def moved(points: Points, pose: Pose) -> Points:
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


def register(frames: Sequence[Points], positions: Points | None = None) -> Fusion:
    """Each frame starts from the one before it, moved as the gantry moved if that is known."""
    # About the scene's middle, since a turn about a survey's distant origin is all but a shift.
    middle = np.median(some(frames[0], _MOST), axis=0)
    samples = [some(frame, _MOST) - middle for frame in frames]
    spacing = float(np.median(KDTree(samples[0]).query(some(samples[0], 1000), [2])[0]))
    cell = max(size_of(samples[0]) / 80, spacing)
    poses, placed, misfits, astray = [np.eye(4)], [samples[0]], [], []
    for number, frame in enumerate(samples[1:], 1):
        start = poses[-1] @ _shift(np.zeros(3) if positions is None else positions[number] - positions[number - 1])
        model = np.concatenate(placed[-_RECENT:])
        pose, fit = _placed(frame, model, start, cell, positions is not None)
        if fit < _POOR:
            misfits.append(number)
        elif positions is not None and np.linalg.norm((pose - start)[:3, 3]) > 5 * cell:
            astray.append(number)
        if fit >= _POOR and cell > 4 * spacing:
            pose = _aligned(frame, model, pose, [cell / 3])
        poses.append(pose)
        placed.append(moved(frame, pose))
    return Fusion([_shift(middle) @ pose @ _shift(-middle) for pose in poses], misfits, astray)


def _placed(frame: Points, model: Points, start: Pose, cell: float, known: bool) -> tuple[Pose, float]:
    """The pose, and its fit. That is NaN with no relief, as a floor lies on a floor wherever it slides."""
    relief, tree = _relief(frame, cell), KDTree(model)

    def fit(pose: Pose) -> float:
        return float(np.isfinite(tree.query(moved(relief, pose), distance_upper_bound=1.5 * cell)[0]).mean())

    if len(relief) < 0.02 * min(len(frame), 4000):
        return start, np.nan
    best = _aligned(frame, model, start, [cell] if known else [3 * cell, cell])
    if known and fit(start) > fit(best) + 0.05:
        best = start
    if fit(best) < (_POOR if known else _GOOD) and len(others := _relief(model, cell)):
        # ICP sees only what is near. A longer step shows in where the relief has gone.
        leap = _shift(np.median(others, axis=0) - np.median(moved(relief, start), axis=0)) @ start
        best = max(best, _aligned(frame, model, leap, [2 * cell, cell]), key=fit)
    # With little in common, the gantry knows better than ICP.
    return start if known and fit(best) < _POOR else best, fit(best)


def _aligned(frame: Points, model: Points, pose: Pose, cells: list[float]) -> Pose:
    for cell in cells:
        # small_gicp's voxels have 21 bits an axis, and it prints a warning for each cloud that is too small.
        pair = [points[np.abs(points).max(axis=1) < 1e6 * cell] for points in (model, frame)]
        if min(map(len, pair)) < 20:
            break
        target, source = (small_gicp.voxelgrid_sampling(points, cell) for points in pair)
        if min(target.size(), source.size()) < 20:
            continue
        tree = small_gicp.KdTree(target)
        small_gicp.estimate_covariances(target, tree, num_neighbors=15)
        small_gicp.estimate_covariances(source, num_neighbors=15)
        result = small_gicp.align(
            target, source, tree, pose, max_correspondence_distance=2.5 * cell, max_iterations=40,
            translation_epsilon=cell / 200,
        )  # fmt: skip
        if np.isfinite(result.T_target_source).all():
            pose = np.array(result.T_target_source)
    return pose


def _relief(points: Points, cell: float) -> Points:
    """Some of what stands out from the largest plane."""
    points = some(points, 4000)
    plane = largest_plane(some(points, 1000), cell / 2, 4 * cell)
    return points if plane is None else points[np.abs(plane.heights(points)) > np.clip(4 * plane.noise, cell, 4 * cell)]


def _shift(by: NDArray[np.float64]) -> Pose:
    pose = np.eye(4)
    pose[:3, 3] = by
    return pose
