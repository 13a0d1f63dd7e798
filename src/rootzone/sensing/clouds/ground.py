"""Finding what the plants stand on. The third coordinate of every point here is the one that was declared as up."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from rootzone.read.clouds import Points
from rootzone.sensing.clouds.geometry import Lengths, Plane, largest_plane, refined, size_of, some, thinned

_STEEPEST = np.cos(np.radians(35))
_LEAST_SHARE = 0.08
_ROOM = 5
_BENCH_HEIGHTS, _BENCH_LENGTH = (0.3, 1.3), 0.5


@dataclass(frozen=True)
class Ground:
    plane: Plane | None
    """With its normal upwards."""
    rival: Lengths | None = None
    """The way that is up by a larger surface, where that is not the declared way."""


@dataclass(frozen=True)
class _Surface:
    plane: Plane
    share: float
    """Of the cloud. So are `above` and `below`, which count only what is within its outline."""
    above: float
    below: float
    length: float
    wide: bool
    """Whether it reaches across the scene, as a leaf does not."""

    @property
    def bears(self) -> bool:
        return bool(self.plane.normal[2] > _STEEPEST) and self.below <= 0.5 * self.above + 0.01


def fit_ground(points: Points) -> Ground:
    ground = _fitted(points)
    if ground.plane is None and size_of(points) > _ROOM:
        # A spinning LiDAR sees the floor only near itself, and walls and clutter far beyond.
        away = np.linalg.norm(points[:, :2] - np.median(points[:, :2], axis=0), axis=1)
        near = _fitted(points[away <= np.median(away)])
        return near if near.plane else ground
    return ground


def _fitted(points: Points) -> Ground:
    size = size_of(points)
    tolerance = min(size / 200, 0.03)
    # Room for a LiDAR's range noise of 2 cm, where the scene is large enough to have come from one.
    thickest = max(8 * tolerance, 0.06 * (size > 0.5))
    # By area, not by points, which crowd on whatever is nearest to the sensor.
    even = thinned(some(points, 200_000), size / 100)[0]
    surfaces = _surfaces(some(even, 4000), tolerance, thickest)
    largest = max((one for one in surfaces if one.wide), key=lambda one: one.share, default=None)
    ground = max((one for one in surfaces if one.wide and one.bears), key=lambda one: one.share, default=None)
    for other in surfaces:
        if ground and _is_bench(other, ground):
            ground = other
    rival = None
    if largest and largest is not ground and largest.share > (ground.share if ground else 0):
        way = largest.plane.normal * (1 if largest.above >= largest.below else -1)
        rival = None if ground and way[2] > _STEEPEST else way
    return Ground(refined(ground.plane, some(points, 50_000), thickest) if ground else None, rival)


def _is_bench(surface: _Surface, floor: _Surface) -> bool:
    """Not a ceiling, on which nothing stands, nor an even canopy, which is rougher than a floor."""
    return bool(
        surface.plane.normal[2] > _STEEPEST
        and _BENCH_HEIGHTS[0] < floor.plane.heights(surface.plane.point) < _BENCH_HEIGHTS[1]
        and surface.length > _BENCH_LENGTH
        and surface.above > 0.0005
        and surface.plane.noise < 1.5 * floor.plane.noise + 0.003
    )


def _surfaces(points: Points, tolerance: float, thickest: float) -> list[_Surface]:
    found, rest = [], points
    for _ in range(4):
        if (plane := largest_plane(rest, tolerance, thickest)) is None:
            break
        if plane.normal[2] < 0:
            plane = replace(plane, normal=-plane.normal)
        band, off = float(np.clip(3 * plane.noise, tolerance, thickest)), np.abs(plane.heights(rest))
        own, rest = rest[off < band], rest[off >= band]
        if len(own) < max(_LEAST_SHARE * len(points), 20):
            break
        # A slice through foliage fills any band that it is given, and has as much again just beside it.
        if plane.noise < 0.4 * thickest and len(own) > 0.7 * (off < 3 * band).sum():
            found.append(_surface(plane, own, points, 2 * band))
        if len(rest) < _LEAST_SHARE * len(points):
            break
    return found


def _surface(plane: Plane, own: Points, points: Points, band: float) -> _Surface:
    along = np.linalg.eigh(np.cov(own.T))[1][:, 1:]
    flat, heights = points @ along, plane.heights(points)
    low, high = np.percentile(own @ along, [2, 98], axis=0)
    within = ((flat > low) & (flat < high)).all(axis=1)
    share, scene = len(own) / len(points), np.ptp(np.percentile(flat, [2, 98], axis=0), axis=0)
    above, below = (float((within & (side * heights > band)).mean()) for side in (1, -1))
    wide = share > 0.5 or (high - low).prod() > 0.5 * scene.prod()
    return _Surface(plane, share, above, below, float((high - low).max()), bool(wide))


def lowest(points: Points) -> Plane:
    """Level, through the foot of the stem."""
    return Plane(np.append(np.median(points[:, :2], axis=0), points[:, 2].min()), np.array([0.0, 0, 1]), 0)


def scatter(ground: Points) -> float:
    """The sensor's noise, from levelled ground: neighbours differ by it alone, however uneven the soil."""
    if len(ground) < 20:
        return 0
    ground = some(ground, 50_000)
    _, pairs = KDTree(ground[:, :2]).query(some(ground, 1000)[:, :2], 2)
    return float(1.4826 * np.median(np.abs(np.diff(ground[pairs, 2]))) / np.sqrt(2))


def levelled(points: Points, ground: Plane) -> Points:
    """Turned about the ground's middle, so that the third coordinate is the height above it."""
    turn = Rotation.align_vectors([[0, 0, 1]], [ground.normal])[0].as_matrix()
    return np.asarray((points - ground.point) @ turn.T + ground.point * [1, 1, 0])
