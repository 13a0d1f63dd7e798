"""Leaves with no clicks."""

import numpy as np

from rootzone.sensing.contract import Mask, Picture
from rootzone.sensing.leaves import watershed
from rootzone.sensing.leaves.stored import MOST_LEAVES, Leaf, LeafMasks
from rootzone.study.captures.leaves import LeafCaptures

_SMALLEST_SHARE, _SMALLEST = 0.001, 12


def proposed(picture: Picture, canopy: Mask, settings: LeafCaptures) -> LeafMasks:
    """Numbered from the largest down. They are kept in the cache by what the proposer sees."""
    smallest = settings.smallest_leaf or max(_SMALLEST, round(_SMALLEST_SHARE * canopy.size))
    if canopy.sum() < smallest:
        return LeafMasks(np.zeros(canopy.shape, np.uint16))
    if settings.propose == "watershed":
        # As quick as reading it back would be.
        return _by_size(LeafMasks(watershed.split(picture, canopy).astype(np.uint16)), smallest)
    raise NotImplementedError


def _by_size(found: LeafMasks, smallest: int) -> LeafMasks:
    sizes = np.bincount(found.labels.ravel())
    kept = [int(old) for old in np.argsort(-sizes, kind="stable") if old and sizes[old] >= smallest][:MOST_LEAVES]
    numbers = np.zeros(len(sizes), np.uint16)
    numbers[kept] = 1 + np.arange(len(kept))
    leaves = {new: found.leaves.get(old, Leaf(by="model")) for new, old in enumerate(kept, 1)}
    return LeafMasks(numbers[found.labels], leaves)
