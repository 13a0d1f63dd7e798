"""A temperature map with its colour bar."""

from collections.abc import Mapping

import cv2
import numpy as np

from rootzone.sensing.contract import Floats, Mask, Picture
from rootzone.sensing.overlay import label, overlay
from rootzone.study.captures.common import Box

_BAR_HEIGHT, _MARGIN = 44, 24
_NO_DATA = 128


def temperature_map(celsius: Floats, mask: Mask, boxes: Mapping[str, Box]) -> Picture:
    low, high = np.nanpercentile(celsius, [0.2, 99.8])
    high = max(high, low + 1)
    picture = _coloured((celsius - low) / (high - low))
    picture[np.isnan(celsius)] = _NO_DATA
    drawn = overlay(picture, mask, boxes)
    drawn = np.pad(drawn, ((0, _BAR_HEIGHT), (0, max(0, 320 - drawn.shape[1])), (0, 0)))
    length = drawn.shape[1] - 3 * _MARGIN
    drawn[6 - _BAR_HEIGHT : 20 - _BAR_HEIGHT, _MARGIN : _MARGIN + length] = _coloured(np.linspace(0, 1, length)[None])
    for share in np.linspace(0, 1, 5):
        x = _MARGIN + round(share * (length - 1))
        drawn[20 - _BAR_HEIGHT : 24 - _BAR_HEIGHT, x] = 255
        label(drawn, f"{low + share * (high - low):.1f}{' C' if share == 1 else ''}", x - 14, len(drawn) - 6)
    return drawn


def _coloured(shares: Floats) -> Picture:
    # Without the palette's black end, in which a cool canopy would look like the dimmed background.
    levels = (40 + 215 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)
    return np.ascontiguousarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1], dtype=np.uint8)
