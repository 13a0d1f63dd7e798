"""Marking one capture's leaves by clicks and boxes, with undo. It is for one thread at a time."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.sensing.contract import Capture, Mask, Picture
from rootzone.sensing.leaves import prompting, stored
from rootzone.sensing.leaves.picture import drawn
from rootzone.sensing.leaves.proposals import proposed
from rootzone.sensing.leaves.shapes import Place, bounds, innermost
from rootzone.sensing.leaves.stored import LAST_NUMBER, MOST_CLICKS, MOST_LEAVES, Leaf, LeafMasks, Panel, Point
from rootzone.sensing.leaves.view import canopy_of, open_view, panel_of
from rootzone.study.captures.common import Box
from rootzone.study.captures.leaves import LeafCaptures

if TYPE_CHECKING:
    from rootzone.sensing.pretrained.sam import Encoding

_UNDOS = 200


@dataclass(frozen=True)
class _Piece:
    """A leaf's whole mask, so that what another covers comes back when that one goes."""

    leaf: Leaf
    place: Place
    mask: Mask


@dataclass(frozen=True)
class _State:
    pieces: Mapping[int, _Piece]
    panel: Panel | None


class Marking:
    """It starts from the capture's `masks`, if it has any. Positions are x and y in the pixels of `picture`."""

    def __init__(self, capture: Capture, settings: LeafCaptures) -> None:
        self._view = view = open_view(capture, settings)
        self._state = _State(_pieces(view.stored) if view.stored else {}, panel_of(view))
        self._past: deque[_State] = deque(maxlen=_UNDOS)

    @property
    def picture(self) -> Picture:
        return self._view.picture

    @cached_property
    def encoding(self) -> "Encoding":
        """Seconds on a CPU. The first prompt asks for it; ask earlier, and that prompt is as quick as the others."""
        return prompting.encoded(self.picture, self._view.settings.model, keep=True)

    @property
    def masks(self) -> LeafMasks:
        """Where leaves overlap, a person's lies on the model's, and then the smaller on the larger."""
        pieces, labels = self._state.pieces, np.zeros(self._view.counts.shape, np.uint16)
        for number in sorted(pieces, key=lambda i: (pieces[i].leaf.by == "person", -np.count_nonzero(pieces[i].mask))):
            labels[pieces[number].place][pieces[number].mask] = number
        return LeafMasks(labels, {number: piece.leaf for number, piece in pieces.items()}, self._state.panel)

    def preview(self, prompt: Leaf) -> list[Mask]:
        """The masks that it may mean, the likeliest first. Nothing changes."""
        return [one.mask for one in prompting.candidates(self.encoding, prompt)]

    def add(self, prompt: Leaf, choice: int = 0) -> int:
        """The new leaf's number. `choice` is a position in `preview`'s list, which is counted round."""
        number = self._last(1) + 1
        found = prompting.candidates(self.encoding, prompt)
        self._put(number, prompt, found[choice % len(found)].mask)
        return number

    def refine(self, number: int, point: Point, inside: bool = True) -> None:
        """One more click: on what the leaf lacks, or with `inside` off, on what is not part of it."""
        piece, previous = self._piece(number), self._whole(number)
        own = piece.leaf
        if len(own.clicks) + len(own.outside) >= MOST_CLICKS - 1:
            raise RootzoneError(f"Leaf {number} has had {MOST_CLICKS - 1} clicks. Remove it, and draw a box around it.")
        clicks = own.clicks if own.clicks or own.box else (innermost(previous),)
        prompt = Leaf(clicks=(*clicks, *[point] * inside), outside=(*own.outside, *[point] * (not inside)), box=own.box)
        self._put(number, prompt, prompting.candidates(self.encoding, prompt, previous)[0].mask)

    def remove(self, number: int) -> None:
        """The others keep their numbers."""
        self._piece(number)
        self._change({other: piece for other, piece in self._state.pieces.items() if other != number})

    def mark_panel(self, box: Box | None) -> None:
        """Well inside the panel. None leaves it to the settings and the search again."""
        if box is None:
            panel = panel_of(replace(self._view, stored=None))
        elif np.isfinite(box).all() and min(box[2:]) >= 1:
            self._view.place("panel", box)
            panel = Panel(box=box)
        else:
            raise RootzoneError(f"The panel's box {list(box)} is empty. Give [x, y, width, height] in pixels.")
        self._state = replace(self._remembered(), panel=panel)

    def propose(self) -> None:
        """Add the proposer's leaves where there are none yet."""
        view = self._view
        canopy = canopy_of(view, self._state.panel)
        encoding = self.encoding if view.settings.propose == "sam" else None
        taken, found = self.masks.labels > 0, _pieces(proposed(view.picture, canopy, view.settings, encoding))
        if new := [piece for piece in found.values() if taken[piece.place][piece.mask].mean() < 0.5]:
            self._change({**self._state.pieces, **dict(enumerate(new, self._last(len(new)) + 1))})

    def undo(self) -> bool:
        """False if there was nothing to undo."""
        if not self._past:
            return False
        self._state = self._past.pop()
        return True

    def overlay(self) -> Picture:
        return drawn(self.picture, self.masks, self._view.settings.regions)

    def save(self, path: Path) -> None:
        stored.write(path, self.masks)

    def _piece(self, number: int) -> _Piece:
        if number not in self._state.pieces:
            raise RootzoneError(f"{self._view.counts.cube.path}: it has no leaf {number}. Choose one that is marked.")
        return self._state.pieces[number]

    def _whole(self, number: int) -> Mask:
        piece, mask = self._piece(number), np.zeros(self._view.counts.shape, bool)
        mask[piece.place] = piece.mask
        return mask

    def _last(self, more: int) -> int:
        """The highest number in use, if there is room for more."""
        last = max(self._state.pieces, default=0)
        if len(self._state.pieces) + more > MOST_LEAVES or last + more > LAST_NUMBER:
            raise RootzoneError(f"{self._view.counts.cube.path}: it has no room for more leaves. Remove some.")
        return last

    def _put(self, number: int, prompt: Leaf, mask: Mask) -> None:
        if not mask.any():
            raise RootzoneError(f"{self._view.counts.cube.path}: no leaf was found there. Draw a box around it.")
        self._change({**self._state.pieces, number: _cut(prompt, mask)})

    def _change(self, pieces: Mapping[int, _Piece]) -> None:
        self._state = replace(self._remembered(), pieces=pieces)

    def _remembered(self) -> _State:
        self._past.append(self._state)
        return self._state


def _cut(leaf: Leaf, mask: Mask) -> _Piece:
    place = bounds(mask)
    return _Piece(leaf, place, mask[place].copy())


def _pieces(masks: LeafMasks) -> dict[int, _Piece]:
    return {number: _cut(masks.leaves[number], masks.labels == number) for number in masks.numbers}
