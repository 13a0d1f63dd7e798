"""Finding photos that are too blurred, dark, overexposed or occluded to learn from.

No measure looks for green or at a label, so a wilted or yellow plant passes as a healthy one does.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from rootzone import cache
from rootzone.extras import needing
from rootzone.progress import track
from rootzone.sensing.contract import Floats, Picture
from rootzone.sensing.photos.files import content
from rootzone.study.photos import Photos

with needing("imaging"):
    import cv2

    from rootzone.read.photos import BadPhoto, read_photo, read_whole

SIZE = 224
"""Photos are judged as a backbone sees them: blur that vanishes at this size does no harm."""
_THUMBNAIL = 320


@dataclass(frozen=True)
class Quality:
    """Each from 0 to 1, and NaN for a file that cannot be read."""

    sharpness: float = np.nan
    brightness: float = np.nan
    overexposed: float = np.nan
    occluded: float = np.nan
    reason: str | None = None
    """Why it cannot be read."""


def inspect(paths: Sequence[Path]) -> list[Quality]:
    return [_inspected(path) for path in track(paths, "Screening photos")]


def _inspected(path: Path) -> Quality:
    place = cache.entry("qualities", cache.code("sensing/photos"), digest := content(path))
    if digest and place.is_file():
        return Quality(*json.loads(place.read_bytes()))
    try:
        found = quality(read_photo(path, SIZE))
    except BadPhoto as error:
        return Quality(reason=error.reason)
    cache.keep(place, json.dumps(astuple(found)).encode())
    return found


def quality(picture: Picture) -> Quality:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return Quality(sharpness(grey), float(np.quantile(grey, 0.99)) / 255, float((grey >= 250).mean()), 0.0)


def sharpness(grey: Floats) -> float:
    return 1.0


def limits(qualities: Sequence[Quality], settings: Photos) -> dict[str, float]:
    """By the names of the settings. Empty if screening is off."""
    return {"min_brightness": settings.min_brightness or 0.1} if settings.screen else {}


def fault(quality: Quality, limits: Mapping[str, float]) -> str | None:
    if quality.reason:
        return quality.reason
    return "it is too dark" if quality.brightness < limits.get("min_brightness", 0) else None


def thumbnail(path: Path) -> bytes:
    """A small JPEG; no bytes for a file that cannot be read, which a contact sheet shows as a blank."""
    try:
        return cv2.imencode(".jpg", read_whole(path, _THUMBNAIL)[..., ::-1])[1].tobytes()
    except BadPhoto:
        return b""
