"""A levelled cloud from above and from the side, with its plants in colour."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from rootzone.read.clouds import Points
from rootzone.sensing.clouds.geometry import Indices, Lengths, some
from rootzone.sensing.clouds.scene import axes_of
from rootzone.sensing.contract import Picture
from rootzone.sensing.overlay import REGION, label
from rootzone.study.captures.cloud import CloudCaptures

_SIDE, _MARGIN = 440, 36
_COLOURS = np.array([(90, 220, 120), (255, 180, 40), (90, 190, 255), (240, 130, 200), (240, 230, 80), (255, 110, 80)])
_OTHER, _BACKGROUND, _LINE = 110, 20, (170, 170, 170)
_MOST_LABELS = 40


@dataclass(frozen=True)
class _View:
    picture: Picture
    axes: list[int]
    middle: Lengths
    scale: float

    def pixels(self, places: Points) -> Indices:
        """[point, (column, row)]"""
        away = (places[:, self.axes] - self.middle) * self.scale * [1, -1]
        return np.asarray(np.rint(_SIDE / 2 + away.clip(-4 * _SIDE, 4 * _SIDE)), np.intp)

    def at(self, *place: float) -> tuple[int, int]:
        column, row = self.pixels(np.array([place]))[0]
        return int(column), int(row)


def views(
    points: Points, members: Mapping[str, Indices], heights: Mapping[str, float], settings: CloudCaptures
) -> Picture:
    colours = np.full((len(points), 3), _OTHER, np.uint8)
    for number, part in enumerate(members.values()):
        if len(part):
            rise = points[part, 2] - points[part, 2].min()
            colours[part] = _COLOURS[number % len(_COLOURS)] * (0.55 + 0.45 * rise / (rise.max() or 1))[:, None]
    planted = np.concatenate(list(members.values()))
    bounds = np.vstack([np.percentile(some(points, 20_000), [1, 99], axis=0), points[planted]])
    low, high = np.minimum(bounds.min(axis=0), [np.inf, np.inf, 0]), bounds.max(axis=0)
    # Plants last, and the highest of them last of all.
    order = np.concatenate([np.flatnonzero((colours == _OTHER).all(axis=1)), planted[np.argsort(points[planted, 2])]])
    above, side = (_drawn(points[order], colours[order], axes, low, high) for axes in ([0, 1], [0, 2]))

    for level in {0, settings.pot_height}:
        cv2.line(side.picture, side.at(low[0], 0, level), side.at(high[0], 0, level), _LINE)
    for x, y, across, along in settings.regions.values():
        cv2.rectangle(above.picture, above.at(x, y, 0), above.at(x + across, y + along, 0), REGION)
    for name, part in members.items():
        if len(part) and len(members) <= _MOST_LABELS:
            (x, y, _), top = np.median(points[part], axis=0), heights[name] + settings.pot_height
            text = f"{name}{': ' if name else ''}{heights[name]:.3f} m"
            cv2.line(
                side.picture, side.at(points[part, 0].min(), 0, top), side.at(points[part, 0].max(), 0, top), REGION
            )
            for view, words in ((above, text), (side, text if len(members) <= 3 else name)):
                column, row = view.at(x, y, top)
                label(view.picture, words, column - 4 * len(words), row - 6)
    first, second, _ = axes_of(settings.up)
    label(above.picture, f"from above: {second} from {low[1]:.3f} at the bottom to {high[1]:.3f} m", 8, 16)
    label(side.picture, "from the side", 8, 16)
    for view in (above, side):
        label(view.picture, f"{first} from {low[0]:.3f} to {high[0]:.3f} m", 8, _SIDE - 8)
    return np.hstack([above.picture, side.picture])


def _drawn(points: Points, colours: Picture, axes: list[int], low: Lengths, high: Lengths) -> _View:
    scale = (_SIDE - 2 * _MARGIN) / max(float((high - low)[axes].max()), 1e-6)
    view = _View(np.full((_SIDE, _SIDE, 3), _BACKGROUND, np.uint8), axes, (low + high)[axes] / 2, scale)
    pixels = view.pixels(points)
    inside = ((pixels >= 0) & (pixels < _SIDE - 1)).all(axis=1)
    columns, rows = pixels[inside].T
    for down, right in np.ndindex(2, 2):
        view.picture[rows + down, columns + right] = colours[inside]
    return view
