"""The photos that a table of observations names: their times, which are of use, and their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.extras import needing
from rootzone.progress import track
from rootzone.samples.arrays import Bools, Ints
from rootzone.samples.batch import PHOTO, Photos
from rootzone.samples.layout import Column, Sensor
from rootzone.study import Study

if TYPE_CHECKING:
    from rootzone.sensing.photos.backbone import Backbone

MOST_PIXEL_BYTES = 8_000_000_000


def backbone_of(study: Study, stored: bytes | None = None, size: int = 0) -> "Backbone":
    with needing("vision"):
        from rootzone.sensing.photos.backbone import Backbone
    return (
        Backbone(stored, size)
        if stored
        else Backbone.named(study.photos.model_copy(update={"backbone": _name(study) or None}))
    )


def _name(study: Study) -> str:
    """A folder starts at the study's."""
    name = study.photos.backbone or ""
    return str(folder.absolute()) if name and (folder := study.home("photos") / name).is_dir() else name


def photo_sensor(study: Study, written: Sequence[str], label: str) -> Sensor:
    """The limits of screening come from these photos, and from no label."""
    with needing("vision"):
        from rootzone.sensing.photos.screening import inspect, limits
    qualities = inspect([Path(path) for path in dict.fromkeys(written)])
    if all(quality.reason for quality in qualities):
        why = f"{written[0]}: {qualities[0].reason}" if written else "the column is empty"
        raise RootzoneError(
            f"{label}: no photo in '{study.task.photo}' can be read ({why}). Paths start at the table's own folder."
        )
    backbone, bounds = backbone_of(study), tuple(limits(qualities, study.photos).items())
    name = _name(study)
    return Sensor(PHOTO, "photo", (Column(str(study.task.photo)),), (), (), name, backbone.size, backbone.width, bounds)


@dataclass(frozen=True)
class Album:
    """A photo, or None, for each row of observations."""

    paths: list[Path | None]
    sensor: Sensor
    backbone: "Backbone"

    def faults(self, rows: Ints) -> list[str | None]:
        from rootzone.sensing.photos.screening import fault, inspect

        new = [
            path
            for path in dict.fromkeys(self.paths[row] for row in rows.tolist())
            if path and path not in self._faults
        ]
        limits = dict(self.sensor.limits)
        self._faults.update({path: fault(quality, limits) for path, quality in zip(new, inspect(new), strict=True)})
        return [self._faults.get(self.paths[row]) for row in rows.tolist()]

    @cached_property
    def _faults(self) -> dict[Path | None, str | None]:
        return {}

    def block(self, rows: Ints, lenient: Bools, *, pixels: bool) -> Photos:
        """A faulty photo is missing, except where `lenient`. Row -1 has none."""
        faults = self.faults(rows.clip(min=0)) if len(self.paths) else [None] * len(rows)
        usable = (rows >= 0) & (lenient | np.array([fault is None for fault in faults], dtype=bool))
        own = [self.paths[row] if ok else None for row, ok in zip(rows.tolist(), usable, strict=True)]
        distinct = list(dict.fromkeys(filter(None, own)))
        features = self.backbone.features(distinct)
        places = {path: i for i, path in enumerate(distinct) if not np.isnan(features[i, 0])}
        index = np.array([places.get(path, -1) for path in own], dtype=np.int64)
        return Photos(self.sensor.names, features, index, self._pixels(places, len(distinct)) if pixels else None)

    def _pixels(self, places: dict[Path, int], count: int) -> np.ndarray:
        from rootzone.read.photos import read_photo

        size = self.sensor.size
        if count * 3 * size**2 > MOST_PIXEL_BYTES:
            raise RootzoneError(f"{count:,} photos of {size} pixels are too many to fine-tune on. Set fine_epochs = 0.")
        pixels = np.zeros((count, size, size, 3), np.uint8)
        for path in track(list(places), "Reading photos"):
            pixels[places[path]] = read_photo(path, size)
        return pixels
