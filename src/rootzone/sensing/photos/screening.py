"""Finding photos that are too blurred, dark, overexposed or occluded to learn from.

A photo is left out only if it is poor by a fixed standard and also unlike the training photos. Leaving out a class's
usual look would bias a model, which is worse than keeping a poor photo.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from rootzone import cache
from rootzone.extras import needing
from rootzone.progress import track
from rootzone.sensing.contract import Floats, Mask
from rootzone.sensing.photos.files import content
from rootzone.study.photos import Photos

with needing("imaging"):
    import cv2

    from rootzone.read.photos import BadPhoto, read_photo, read_whole
    from rootzone.sensing.photos.quality import SIZE, Patch, Quality, quality

__all__ = ["Quality", "fault", "inspect", "limits", "thumbnail"]
_BLURRED, _DARK, _WASHED_OUT, _COVERED = 0.3, 0.25, 0.5, 0.3
"""The fixed standards. An edge that is blurred with a σ of about 2 pixels in 224 has this sharpness."""
_COMMON = 0.1
"""A featureless colour that this share of the training photos have is a backdrop, or a plant's own look."""
_SAME_COLOUR, _MOST_BACKDROPS, _MOST_COMPARED = 15.0, 8, 1000
_AXES = ("lightness", "a", "b")
_THUMBNAIL = 320


def inspect(paths: Sequence[Path]) -> list[Quality]:
    return [_inspected(path) for path in track(paths, "Screening photos")]


def _inspected(path: Path) -> Quality:
    place = cache.entry("qualities", cache.code("sensing/photos"), digest := content(path))
    if digest and place.is_file():
        stored = json.loads(place.read_bytes())
        return Quality(**stored | {"patches": tuple(Patch(*patch) for patch in stored["patches"])})
    try:
        found = quality(read_photo(path, SIZE))
    except BadPhoto as error:
        return Quality(reason=error.reason)
    cache.keep(place, json.dumps(asdict(found)).encode())
    return found


def limits(qualities: Sequence[Quality], settings: Photos) -> dict[str, float]:
    """By the names of the settings, with the backdrops' colours. Empty if screening is off."""
    if not settings.screen:
        return {}
    read = [one for one in qualities if not one.reason]
    # The upper quartile is still a good photo's where half are bad, as in a time lapse that runs through the night.
    measures = [(one.sharpness, one.brightness, one.pale) for one in read]
    sharp, bright, pale = np.quantile(measures, 0.75, axis=0).tolist() if read else (1, 1, 1)
    found = {
        "min_sharpness": min(_BLURRED, 0.5 * sharp),
        "min_brightness": min(_DARK, 0.3 * bright),
        "max_overexposed": min(_WASHED_OUT + pale, 0.998),  # a white board may burn out, and no harm done
        "max_occluded": _COVERED if len(read) > 2 else 1.0,
    }
    found |= {key: given for key in found if (given := getattr(settings, key)) is not None}
    for i, colour in enumerate(_backdrops(read)):
        found |= {f"backdrop_{i}_{axis}": value for axis, value in zip(_AXES, colour, strict=True)}
    return found


def _backdrops(qualities: Sequence[Quality]) -> list[list[float]]:
    """The commonest featureless colours, each unlike those before it."""
    some = qualities[:: 1 + len(qualities) // _MOST_COMPARED]
    owner = np.array([i for i, one in enumerate(some) for _ in one.patches])
    colours = np.array([patch[2:] for one in some for patch in one.patches]).reshape(-1, 3)
    alike, left = _alike(colours, colours), np.ones(len(colours), bool)
    common = np.array([len(set(owner[row])) >= max(2, _COMMON * len(some)) for row in alike], bool)
    found: list[list[float]] = []
    while (left & common).any() and len(found) < _MOST_BACKDROPS:
        best = np.where(left & common, (alike & left).sum(axis=1), -1).argmax()
        found.append(colours[best].tolist())
        left &= ~alike[best]
    return found


def _alike(these: Floats, those: Floats) -> Mask:
    """[this, that] Lightness counts half, as it moves with the exposure."""
    return np.asarray(np.linalg.norm((these[:, None] - those) * [0.5, 1, 1], axis=2) < _SAME_COLOUR)


def occluded(quality: Quality, limits: Mapping[str, float]) -> float:
    """The share of the frame behind something featureless that has no backdrop's colour."""
    keys = [f"backdrop_{i}_{axis}" for i in range(_MOST_BACKDROPS) for axis in _AXES]
    backdrops = np.array([limits[key] for key in keys if key in limits]).reshape(-1, 3)
    strange = [one for one in quality.patches if one.solid and not _alike(np.array([one[2:]]), backdrops).any()]
    return max((one.share for one in strange), default=0.0)


def fault(quality: Quality, limits: Mapping[str, float]) -> str | None:
    """Why the photo is of no use, as a clause. A file that cannot be read has a fault under any limits."""
    if quality.reason:
        return quality.reason
    if quality.brightness < (limit := limits.get("min_brightness", 0)):
        return f"it is too dark (brightness {quality.brightness:.2f}, under {limit:.2f})"
    if quality.overexposed > limits.get("max_overexposed", 1):
        return f"it is overexposed ({quality.overexposed:.0%} is pure white)"
    if (share := occluded(quality, limits)) > limits.get("max_occluded", 1):
        return f"it is occluded or unlit (something featureless covers {share:.0%})"
    if quality.sharpness < (limit := limits.get("min_sharpness", 0)):
        return f"it is blurred (sharpness {quality.sharpness:.2f}, under {limit:.2f})"
    return None


def thumbnail(path: Path) -> bytes:
    """A small JPEG; no bytes for a file that cannot be read, which a contact sheet shows as a blank."""
    try:
        return cv2.imencode(".jpg", read_whole(path, _THUMBNAIL)[..., ::-1])[1].tobytes()
    except BadPhoto:
        return b""
