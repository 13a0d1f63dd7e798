"""The size of a cloud, its voxels and its planes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rootzone.read.clouds import Points

Indices = NDArray[np.intp]
Lengths = NDArray[np.float64]
_TRIALS = 300


@dataclass(frozen=True)
class Plane:
    point: Lengths
    normal: Lengths
    noise: float
    """The standard deviation of its points about it."""

    def heights(self, points: Points) -> Lengths:
        return (points - self.point) @ self.normal


def some(points: Points, most: int) -> Points:
    """At random, as every nth point of a scan can be all from one beam."""
    return points if len(points) <= most else points[np.random.default_rng(0).choice(len(points), most, replace=False)]


def size_of(points: Points) -> float:
    """The longest side of the box round all but the stray points."""
    return float(np.ptp(np.percentile(some(points, 20_000), [1, 99], axis=0), axis=0).max())


def thinned(points: Points, voxel: float) -> tuple[Points, Indices]:
    """The mean of each voxel's points, and each point's voxel."""
    cells = ((points - points.min(axis=0)) / voxel).astype(np.int64)
    sides = cells.max(axis=0) + 1
    if sides.prod(dtype=float) < 2**62:
        _, which = np.unique(np.ravel_multi_index(tuple(cells.T), sides), return_inverse=True)
    else:
        _, which = np.unique(cells, axis=0, return_inverse=True)
    which = which.ravel()
    return np.column_stack([np.bincount(which, axis) for axis in points.T]) / np.bincount(which)[:, None], which


def largest_plane(points: Points, tolerance: float, thickest: float) -> Plane | None:
    """By RANSAC within `tolerance`, and then `refined`. Give a few thousand points."""
    if len(points) < 20:
        return None
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, _TRIALS))]
    normals = np.cross(b - a, c - a)
    lengths = np.linalg.norm(normals, axis=1)
    if not (proper := lengths > 1e-9 * tolerance**2).any():
        return None
    a, normals = a[proper], normals[proper] / lengths[proper, None]
    best = (np.abs(points @ normals.T - (a * normals).sum(axis=1)) < tolerance).sum(axis=0).argmax()
    return refined(Plane(a[best], normals[best], tolerance / 3), points, thickest)


def refined(plane: Plane, points: Points, thickest: float) -> Plane:
    """By least squares on a band that follows the plane's own noise, up to `thickest` on each side."""
    for _ in range(10):
        near = points[np.abs(plane.heights(points)) < np.clip(3 * plane.noise, thickest / 100, thickest)]
        if len(near) < 3:
            break
        middle = near.mean(axis=0)
        normal = np.linalg.eigh(np.cov(near.T))[1][:, 0]
        noise = 1.4826 * float(np.median(np.abs((near - middle) @ normal)))
        plane = Plane(middle, normal if normal @ plane.normal > 0 else -normal, noise)
    return plane
