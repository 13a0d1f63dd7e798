"""The file in which a capture's leaves are kept: a label PNG, with JSON in a text chunk. Users keep these for ever."""

import colorsys
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rootzone.errors import RootzoneError
from rootzone.read.masks import read_mask
from rootzone.sensing.contract import Mask
from rootzone.study.captures.common import Box
from rootzone.study.section import first_problem

Labels = NDArray[np.uint16]
"""[row, column]: 0, or the number of a leaf."""
Point = tuple[float, float]
"""x and y in pixels, from the top left."""
Maker = Literal["person", "model"]
VERSION, CHUNK = 1, "rootzone-leaves"
MOST_LEAVES, MOST_CLICKS, LAST_NUMBER = 1000, 64, 2**16 - 1
COLOURS = (255 * np.array([colorsys.hsv_to_rgb(0.382 * i % 1, 0.85, 1) for i in range(255)])).astype(np.uint8)
"""Of leaves 1, 2, ... A golden section of the hues keeps neighbours apart."""


class _Record(BaseModel):
    # Keys that are not known are passed over, so that a key can be added without a new version.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Leaf(_Record):
    """How a leaf was made."""

    by: Maker | None = "person"
    """None for masks from elsewhere."""
    clicks: Annotated[tuple[Point, ...], Field(max_length=MOST_CLICKS)] = ()
    outside: Annotated[tuple[Point, ...], Field(max_length=MOST_CLICKS)] = ()
    """Clicks on what is not this leaf."""
    box: Box | None = None


class Panel(_Record):
    box: Box
    by: Maker = "person"


class _Versioned(_Record):
    version: Annotated[int, Field(ge=1)]


class _Notes(_Versioned):
    leaves: dict[int, Leaf] = {}
    panel: Panel | None = None


@dataclass(frozen=True)
class LeafMasks:
    labels: Labels
    leaves: Mapping[int, Leaf] = field(default_factory=dict)
    panel: Panel | None = None

    @property
    def numbers(self) -> list[int]:
        """Of the leaves that have pixels."""
        return [int(number) for number in np.flatnonzero(np.bincount(self.labels.ravel())) if number]


def to_bytes(masks: LeafMasks) -> bytes:
    numbers = masks.numbers
    leaves = {number: masks.leaves.get(number, Leaf(by=None)) for number in numbers}
    text, file = PngImagePlugin.PngInfo(), io.BytesIO()
    text.add_text(CHUNK, _Notes(version=VERSION, leaves=leaves, panel=masks.panel).model_dump_json())
    if max(numbers, default=0) <= len(COLOURS):
        # With a palette the pixels are still the numbers, and any viewer shows the leaves.
        image = Image.fromarray(masks.labels.astype(np.uint8))
        image.putpalette(bytes(3) + COLOURS.tobytes())
    else:
        image = Image.fromarray(masks.labels)
    image.save(file, "PNG", pnginfo=text)
    return file.getvalue()


def write(path: Path, masks: LeafMasks) -> None:
    """Whole or not at all, as it may replace a person's work."""
    new = path.with_name(f".{path.name}.new")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        new.write_bytes(to_bytes(masks))
        new.replace(path)
    except OSError as error:
        raise RootzoneError(f"{path}: it cannot be written ({error.strerror}). Check its folder.") from error


def read(path: Path, shape: tuple[int, int]) -> LeafMasks:
    """Ours, or a picture from elsewhere: with a value or colour for each leaf, or with each white patch a leaf."""
    return _read(path, shape, patches=True)


def read_all(paths: Sequence[Path], shape: tuple[int, int]) -> LeafMasks:
    """Of several files, a black and white one is one leaf. Leaves are numbered on, and later ones lie on top."""
    if len(paths) == 1:
        return read(paths[0], shape)
    labels, panel = np.zeros(shape, np.uint16), None
    leaves: dict[int, Leaf] = {}
    for path in paths:
        own = _read(path, shape, patches=False)
        _check_count(path, len(leaves) + len(own.leaves))
        renumbered = np.zeros(LAST_NUMBER + 1, np.uint16)
        for number, leaf in own.leaves.items():
            renumbered[number] = len(leaves) + 1
            leaves[len(leaves) + 1] = leaf
        labels, panel = np.where(own.labels > 0, renumbered[own.labels], labels), own.panel or panel
    return LeafMasks(labels, leaves, panel)


def _read(path: Path, shape: tuple[int, int], patches: bool) -> LeafMasks:
    try:
        # This checks the size before any pixel is decoded.
        marked = read_mask(path, shape)
        with Image.open(path) as image:
            values, text = _values(image, marked), image.info.get(CHUNK)
    except RootzoneError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise RootzoneError(f"{path}: this mask is damaged ({error}). Restore it, or mark the leaves again.") from error
    notes = _Notes(version=VERSION) if text is None else _notes(path, text)
    labels = _numbered(path, _foreign(values, marked, patches) if text is None else values)
    leaves = {number: notes.leaves.get(number, Leaf(by=None)) for number in LeafMasks(labels).numbers}
    return LeafMasks(labels, leaves, notes.panel)


def _values(image: Image.Image, marked: Mask) -> NDArray[np.int64]:
    """One number for each pixel. Colours lie past the numbers that a leaf can keep."""
    if image.format == "JPEG":
        return marked.astype(np.int64)
    if len(image.getbands()) == 1:
        return np.asarray(np.nan_to_num(np.asarray(image)).clip(0, 2**31), np.int64)
    return np.asarray((np.asarray(image.convert("RGB")) @ np.array([2**16, 2**8, 1]) + 2**24) * marked)


def _notes(path: Path, text: str) -> _Notes:
    try:
        if (version := _Versioned.model_validate_json(text).version) <= VERSION:
            return _Notes.model_validate_json(text)
    except ValidationError as error:
        problem = "it is no JSON." if error.errors()[0]["type"] == "json_invalid" else first_problem(error)
        raise RootzoneError(
            f"{path}: its `{CHUNK}` text is damaged: {problem} Restore the file, or mark the leaves again."
        ) from error
    raise RootzoneError(f"{path}: these masks have format {version}, and this rootzone reads {VERSION}. Upgrade it.")


def _foreign(values: NDArray[np.int64], marked: Mask, patches: bool) -> NDArray[np.int64]:
    values = _without_fringes(values * marked)
    if patches and values.any() and values[values > 0].min() == values.max():
        return _without_fringes(cv2.connectedComponents((values > 0).view(np.uint8))[1].astype(np.int64))
    return values


def _without_fringes(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """A value that fills no square of four pixels is a speck, or the soft edge of a brush."""
    corner = values[1:, 1:]
    square = (corner == values[:-1, 1:]) & (corner == values[1:, :-1]) & (corner == values[:-1, :-1])
    return np.asarray(values * np.isin(values, np.unique(corner[square])))


def _numbered(path: Path, values: NDArray[np.int64]) -> Labels:
    own = np.unique(values[values > 0])
    _check_count(path, len(own))
    if len(own) and own[-1] > LAST_NUMBER:
        return np.searchsorted(own, values, side="right").astype(np.uint16)
    return values.astype(np.uint16)


def _check_count(path: Path, count: int) -> None:
    if count > MOST_LEAVES:
        raise RootzoneError(
            f"{path}: this makes {count:,} leaves, and the limit is {MOST_LEAVES:,}. Check that it is a mask, with one "
            "value or colour for each leaf and black for the rest."
        )
