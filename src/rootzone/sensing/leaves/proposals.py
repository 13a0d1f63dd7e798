"""Leaves with no clicks."""

import hashlib
from contextlib import suppress
from typing import TYPE_CHECKING

import cv2
import numpy as np

from rootzone import cache
from rootzone.errors import RootzoneError
from rootzone.sensing.contract import Mask, Picture
from rootzone.sensing.leaves import prompting, stored, watershed
from rootzone.sensing.leaves.shapes import innermost
from rootzone.sensing.leaves.stored import MOST_LEAVES, Leaf, LeafMasks
from rootzone.study.captures.leaves import LeafCaptures

if TYPE_CHECKING:
    from rootzone.sensing.pretrained.sam import Encoding

_SMALLEST_SHARE, _SMALLEST = 0.001, 12
_ROUNDS, _MOST_CLICKS = 2, 150
"""The second round clicks on what the first left uncovered."""
_ON_CANOPY, _NEW = 0.7, 0.6
"""The least shares of a mask that are canopy, and that no better mask has taken."""


def proposed(picture: Picture, canopy: Mask, settings: LeafCaptures, encoding: "Encoding | None" = None) -> LeafMasks:
    """Numbered from the largest down. They are kept in the cache by what the proposer sees, and by nothing else."""
    smallest = settings.smallest_leaf or max(_SMALLEST, round(_SMALLEST_SHARE * canopy.size))
    patches = cv2.connectedComponentsWithStats(np.ascontiguousarray(canopy).view(np.uint8), connectivity=4)[2]
    if patches[1:, cv2.CC_STAT_AREA].max(initial=0) < smallest:
        return LeafMasks(np.zeros(canopy.shape, np.uint16))
    content = hashlib.sha256(picture.tobytes() + canopy.tobytes()).hexdigest()
    method = prompting.identity(settings.model) if settings.propose == "sam" else settings.propose
    code = cache.code("sensing/leaves", "sensing/pretrained")
    entry = cache.entry("leaves", content, canopy.shape, smallest, method, code)
    with suppress(RootzoneError):
        return stored.read(entry, canopy.shape)
    if settings.propose == "sam":
        found = _prompted(encoding or prompting.encoded(picture, settings.model), picture, canopy, smallest)
    else:
        found = _split(picture, canopy)
    masks = _by_size(found, smallest)
    cache.keep(entry, stored.to_bytes(masks))
    return masks


def _split(picture: Picture, canopy: Mask) -> LeafMasks:
    return LeafMasks(watershed.split(picture, canopy).astype(np.uint16))


def _prompted(encoding: "Encoding", picture: Picture, canopy: Mask, smallest: int) -> LeafMasks:
    """A click in each of the watershed's pieces takes the place of SAM's usual grid of a thousand."""
    labels = np.zeros(canopy.shape, np.uint16)
    leaves: dict[int, Leaf] = {}
    tried: set[Leaf] = set()
    for _ in range(_ROUNDS):
        pieces = _by_size(_split(picture, canopy & (labels == 0)), smallest)
        points = [innermost(pieces.labels == number) for number in pieces.numbers[: _MOST_CLICKS - len(tried)]]
        clicks = [click for point in points if (click := Leaf(by="model", clicks=(point,))) not in tried]
        offers = [(one, click) for click in clicks for one in prompting.candidates(encoding, click)]
        tried.update(clicks)
        for one, click in sorted(offers, key=lambda offer: -offer[0].merit):
            if one.ignored or click in leaves.values():
                continue
            mask = one.mask
            free = (green := mask & canopy) & (labels == 0)
            if green.sum() >= _ON_CANOPY * mask.sum() and free.sum() >= max(smallest, _NEW * green.sum()):
                labels[free], leaves[len(leaves) + 1] = len(leaves) + 1, click
    return LeafMasks(labels, leaves)


def _by_size(found: LeafMasks, smallest: int) -> LeafMasks:
    sizes = np.bincount(found.labels.ravel())
    kept = [int(old) for old in np.argsort(-sizes, kind="stable") if old and sizes[old] >= smallest][:MOST_LEAVES]
    numbers = np.zeros(len(sizes), np.uint16)
    numbers[kept] = 1 + np.arange(len(kept))
    leaves = {new: found.leaves.get(old, Leaf(by="model")) for new, old in enumerate(kept, 1)}
    return LeafMasks(numbers[found.labels], leaves)
