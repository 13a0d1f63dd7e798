"""The overlay of a capture's leaves."""

from collections.abc import Mapping

import cv2
import numpy as np

from rootzone.sensing.contract import Picture
from rootzone.sensing.leaves.shapes import bounds, innermost
from rootzone.sensing.leaves.stored import COLOURS, LeafMasks
from rootzone.sensing.overlay import label, overlay
from rootzone.study.captures.common import Box

_TINT = 0.3


def drawn(picture: Picture, masks: LeafMasks, regions: Mapping[str, Box]) -> Picture:
    """Each leaf in its own colour and with its number, and the boxes of the regions and the panel."""
    boxes = {**regions, **({"panel": masks.panel.box} if masks.panel else {})}
    canvas = overlay(picture, masks.labels > 0, boxes)
    labels = cv2.resize(masks.labels, canvas.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    centres = {}
    for number in masks.numbers:
        if not (whole := labels == number).any():
            continue
        rows, columns = place = bounds(whole)
        own, part, colour = whole[place], canvas[place], COLOURS[(number - 1) % len(COLOURS)]
        np.copyto(part, cv2.transform(part, np.c_[(1 - _TINT) * np.eye(3), _TINT * colour]), where=own[..., None])
        outlines = cv2.findContours(own.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(canvas, outlines, -1, colour.tolist(), 2, offset=(columns.start, rows.start))
        x, y = innermost(own)
        centres[str(number)] = columns.start + x, rows.start + y
    for name, (x, y) in centres.items():
        label(canvas, name, x - 4 * len(name), y + 5)
    return canvas
