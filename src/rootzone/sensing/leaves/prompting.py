"""From clicks and boxes to a leaf.

A click is ambiguous, so SAM answers with three masks: often a vein or a lobe, the leaf, and the whole plant. Its own
score says how well each is drawn, and not which is a leaf. That is decided here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from rootzone.errors import RootzoneError
from rootzone.extras import needing
from rootzone.sensing.contract import Floats, Mask, Picture
from rootzone.sensing.leaves.shapes import bounds, depth, fitted, iou, resized, solidity
from rootzone.sensing.leaves.stored import Leaf, Point
from rootzone.study.captures.common import Box

if TYPE_CHECKING:
    from rootzone.sensing.pretrained.sam import Encoding

_SIDE = 320
"""SAM's masks have 256 pixels a side, so they are judged at about that size however large the image is."""
_HOLE = 0.02
"""A hole up to this share of a mask is a glint or a spot. A larger one is something that lies on the leaf."""
_NEAR = 0.5
"""A correction within this share of a leaf's half-width from its outline is a touch-up."""
_SURE = 1.0
"""The logit that SAM's authors use for a mask's stability."""


@dataclass(frozen=True)
class Candidate:
    logits: Floats
    """Above zero in the leaf. They span the image, at up to `_SIDE` pixels."""
    shape: tuple[int, int]
    """Of the image."""
    ignored: int
    """Clicks that it contradicts."""
    merit: float
    """From 0 to 1."""

    @property
    def mask(self) -> Mask:
        return np.asarray(cv2.resize(self.logits, self.shape[::-1], interpolation=cv2.INTER_LINEAR) > 0)


def encoded(picture: Picture, model: str, keep: bool = False) -> "Encoding":
    """The slow step, which is done once for an image. With `keep` it is remembered for the last few."""
    with needing("vision"):
        from rootzone.sensing.pretrained import sam
    return sam.encode(picture, model, identity(model) if keep else None)


def identity(model: str) -> tuple[object, ...]:
    """What tells one model's results from another's in the cache, without loading it."""
    files = sorted(Path(model).expanduser().glob("*.safetensors"))
    return model, *((file.stat().st_size, file.stat().st_mtime_ns) for file in files)


def candidates(encoding: "Encoding", prompt: Leaf, previous: Mask | None = None) -> list[Candidate]:
    """The masks that a prompt may mean, the likeliest first. `previous` is the mask that its clicks correct."""
    _check(prompt, encoding.shape)
    if previous is None or not previous.any():
        # A box leaves no doubt about what is meant, and SAM has an output for that case.
        logits, scores = encoding.masks(prompt.clicks, prompt.outside, prompt.box, several=prompt.box is None)
        return ranked(logits, scores, prompt, encoding.shape)
    small = resized(previous, _judged(encoding.shape))
    if _is_touch_up(small, prompt, encoding.shape):
        # Left free, SAM takes a click on the outline as a sign that the whole plant was meant.
        box = prompt.box or _box_around(previous, prompt.clicks)
        logits, scores = encoding.masks(prompt.clicks, prompt.outside, box, small)
    else:
        logits, scores = encoding.masks(prompt.clicks, prompt.outside, prompt.box)
    found = ranked(logits, scores, prompt, encoding.shape)
    return sorted(found, key=lambda one: (one.ignored, -iou(one.logits > 0, small)))


def ranked(logits: Floats, scores: Floats, prompt: Leaf, shape: tuple[int, int]) -> list[Candidate]:
    found = [_candidate(one, float(score), prompt, shape) for one, score in zip(logits, scores, strict=True)]
    return sorted(found, key=lambda one: (one.ignored, -one.merit))


def _check(prompt: Leaf, shape: tuple[int, int]) -> None:
    rows, columns = shape
    if not prompt.clicks and not prompt.box:
        raise RootzoneError("A leaf needs a click on it, or a box around it.")
    for x, y in (*prompt.clicks, *prompt.outside):
        if not (0 <= x < columns and 0 <= y < rows):
            raise RootzoneError(
                f"The click at ({x:g}, {y:g}) is outside the image of {columns} × {rows} pixels. Give x and y in the "
                "capture's own pixels, from the top left."
            )
    if (box := prompt.box) and (min(box) < 0 or box[0] + box[2] > columns or box[1] + box[3] > rows):
        raise RootzoneError(
            f"The box {list(box)} is not inside the image of {columns} × {rows} pixels. Give [x, y, width, height] "
            "from the top left."
        )


def _judged(shape: tuple[int, int]) -> tuple[int, int]:
    return fitted(shape, min(_SIDE, max(shape)))


def _cells(points: Sequence[Point], shape: tuple[int, int]) -> list[tuple[int, int]]:
    """Their rows and columns at the size at which masks are judged."""
    rows, columns = _judged(shape)
    return [(int((int(y) + 0.5) * rows / shape[0]), int((int(x) + 0.5) * columns / shape[1])) for x, y in points]


def _is_touch_up(previous: Mask, prompt: Leaf, shape: tuple[int, int]) -> bool:
    """Whether all the clicks that contradict the mask lie near its outline."""
    within = depth(previous)
    beyond = cv2.distanceTransform((~previous).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    misses = [beyond[cell] for cell in _cells(prompt.clicks, shape)]
    misses += [within[cell] for cell in _cells(prompt.outside, shape)]
    return bool(max(misses, default=0) <= _NEAR * within.max())


def _box_around(mask: Mask, points: Sequence[Point]) -> Box:
    rows, columns = bounds(mask)
    pixels = np.floor([(columns.start, rows.start), (columns.stop - 1, rows.stop - 1), *points])
    (x, y), (width, height) = pixels.min(axis=0), np.ptp(pixels, axis=0) + 1
    return x, y, width, height


def _candidate(logits: Floats, score: float, prompt: Leaf, shape: tuple[int, int]) -> Candidate:
    rows, columns = _judged(shape)
    shrinking = max(rows, columns) < len(logits)
    own = cv2.resize(logits, (columns, rows), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    clicks = _cells(prompt.clicks, shape)
    mask = _filled(_clicked(own > 0, clicks))
    ignored = sum(not mask[click] for click in clicks) + sum(mask[cell] for cell in _cells(prompt.outside, shape))
    stability = (logits > _SURE).sum() / max(1, (logits > -_SURE).sum())
    merit = np.sqrt(max(score, 0)) * stability * _leaf_like(mask, clicks[0] if len(clicks) == 1 else None)
    return Candidate(np.where(mask, 1, -1).astype(np.float32) * np.abs(own), shape, int(ignored), float(merit))


def _leaf_like(mask: Mask, click: tuple[int, int] | None) -> float:
    """1 for a disc that was clicked at its centre.

    A leaf is nearly convex, and a plant is not. And people click well inside what they mean, and near its middle: in a
    vein the click lies at the edge, and in a plant far out.
    """
    if not mask.any():
        return 0.0
    if click is None:
        return solidity(mask) ** 2
    depths, (rows, columns) = depth(mask), np.nonzero(mask)
    # The mean distance from the centre of a disc of this area is two thirds of its radius.
    least, apart = 2 / 3 * np.sqrt(len(rows) / np.pi), np.hypot(rows - click[0], columns - click[1]).mean()
    return float(solidity(mask) ** 2 * depths[click] / depths.max() * least / max(least, apart))


def _clicked(mask: Mask, clicks: list[tuple[int, int]]) -> Mask:
    """The patches with a click in them, or else the largest."""
    count, patches, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    if count == 1:
        return mask
    wanted = [patches[click] for click in clicks if mask[click]] or [1 + stats[1:, cv2.CC_STAT_AREA].argmax()]
    return np.isin(patches, wanted)


def _filled(mask: Mask) -> Mask:
    # The frame joins all that lies outside into the first patch.
    around = np.pad(~mask, 1, constant_values=True).view(np.uint8)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(around, connectivity=4)
    small = stats[:, cv2.CC_STAT_AREA] <= _HOLE * mask.sum()
    small[patches[0, 0]] = False
    return np.asarray(mask | small[np.asarray(patches, np.int32)[1:-1, 1:-1]])
