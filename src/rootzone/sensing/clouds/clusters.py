"""Telling plants from stray points and from each other, and sizing them."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rootzone.errors import RootzoneError
from rootzone.read.clouds import Points
from rootzone.sensing.clouds.geometry import Indices, Lengths, some, thinned

NOISE = -1
NEIGHBOURS = 5
"""Within DBSCAN's distance of a core point, itself included."""
_SMALLEST_PART, _SMALLEST_PLANT = 10, 20
_MOST_PAIRS = 60_000_000


def usual_distance(points: Points, voxel: float) -> float:
    """A distance for DBSCAN that bridges the gaps of this cloud's own sampling."""
    if len(points) <= NEIGHBOURS:
        return 3 * voxel
    return max(3 * voxel, 2 * float(np.median(KDTree(points).query(some(points, 2000), [NEIGHBOURS])[0])))


def dbscan(points: Points, distance: float, neighbours: int = NEIGHBOURS) -> Indices:
    """Each point's cluster, or `NOISE`. scikit-learn's takes longer to import than fifty captures do to measure."""
    if not len(points):
        return np.empty(0, np.intp)
    tree = KDTree(points)
    if tree.query_ball_point(some(points, 200), distance, return_length=True).mean() * len(points) > 2 * _MOST_PAIRS:
        raise RootzoneError("the cloud is too dense to cluster. Raise `voxel`, or lower `distance`.")
    pairs = tree.query_pairs(distance, output_type="ndarray")
    core = np.bincount(pairs.ravel(), minlength=len(points)) + 1 >= neighbours
    cores = core[pairs]
    links = pairs[cores.all(axis=1)]
    graph = coo_array((np.ones(len(links), bool), links.T), shape=(len(points),) * 2)
    labels = np.where(core, connected_components(graph, directed=False)[1], NOISE).astype(np.intp)
    for inner, outer in ((0, 1), (1, 0)):
        border = pairs[cores[:, inner] & ~cores[:, outer]]
        labels[border[:, outer]] = labels[border[:, inner]]
    return labels


def solid(points: Points, distance: float) -> Indices:
    """The points that are part of something."""
    labels = dbscan(points, distance) - NOISE
    return np.flatnonzero((labels > 0) & (np.bincount(labels)[labels] >= _SMALLEST_PART))


def plants_among(points: Points, distance: float) -> list[Indices]:
    """What hangs together from above. In space a plant falls apart, because the scan misses its thin stalks."""
    if not len(points):
        return []
    footprint, which = thinned(points * [1, 1, 0], distance / 3)
    labels = dbscan(footprint, distance, neighbours=1)[which]
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return [group for group in groups if len(group) >= _SMALLEST_PLANT]


def in_rows(plants: list[Points]) -> list[int]:
    """The order of reading the top view: rows from the highest second coordinate down, and each from the left."""
    middles = np.array([np.median(plant[:, :2], axis=0) for plant in plants])
    reach = np.median([np.ptp(plant[:, 1]) for plant in plants]) / 2
    down = np.argsort(-middles[:, 1])
    rows = np.split(down, np.flatnonzero(-np.diff(middles[down, 1]) > reach) + 1)
    return [int(plant) for row in rows for plant in row[np.argsort(middles[row, 0])]]


def top(points: Points, scatter: float) -> float:
    """The highest place with several points: the highest single point is noise on top of the highest leaf."""
    highest = points[np.argsort(points[:, 2])[-5000:]]
    rough = _highest_median(highest, highest[:, 2], NEIGHBOURS)
    # Neighbours in space share their noise. Those seen from above, through the noise's whole depth, do not.
    layer = highest[np.abs(highest[:, 2] - rough) <= 3 * scatter]
    if len(layer) < 3 * NEIGHBOURS:
        return rough
    return min(rough, _highest_median(layer[:, :2], layer[:, 2], 3 * NEIGHBOURS))


def _highest_median(places: Points, heights: Lengths, count: int) -> float:
    _, near = KDTree(places).query(places, range(1, min(count, len(places)) + 1))
    return float(np.median(heights[near], axis=1).max())


def width(points: Points) -> float:
    """From above, in the direction that is widest, less the outermost point at each end."""
    ends = []
    for angle in np.linspace(0, np.pi, 24, endpoint=False):
        along = np.partition(points[:, :2] @ [np.cos(angle), np.sin(angle)], [1, -2])
        ends.append(along[-2] - along[1])
    return float(max(ends))
