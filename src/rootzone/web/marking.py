"""The leaf-marking page's part of the API. A request names an image by a key from the list, never by a path."""

import base64
import hashlib
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Response
from pydantic import Field

from rootzone.errors import RootzoneError
from rootzone.live.service import Service
from rootzone.samples.captures.finding import Finder, Found
from rootzone.samples.captures.pairing import References
from rootzone.samples.sources import Sources
from rootzone.sensing.contract import Capture
from rootzone.web.api import Body

if TYPE_CHECKING:
    from rootzone.sensing.leaves.marking import Marking

Pixel = Annotated[int, Field(ge=0, le=100_000)]
_OPEN_AT_ONCE = 3
_COLOURS = ((230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (0, 114, 178), (213, 94, 0), (204, 121, 167))


class Step(Body):
    action: Literal["open", "encode", "add", "include", "exclude", "remove", "panel", "propose", "undo"]
    point: tuple[Pixel, Pixel] | None = None
    box: tuple[Pixel, Pixel, Pixel, Pixel] | None = None
    """x, y, width, height"""
    leaf: int | None = None


@dataclass(frozen=True)
class _Image:
    finder: Finder
    found: Found
    masks: Path | None


@dataclass
class Desk:
    service: Service
    images: dict[str, _Image] = field(default_factory=dict)
    _open: OrderedDict[str, "Marking"] = field(default_factory=OrderedDict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def listed(self) -> dict[str, _Image]:
        study = self.service.context.study
        finders = [Finder(Sources(study), key) for key, one in study.captures.items() if one.kind == "leaves"]
        self.images = {
            hashlib.sha256(f"{finder.key}/{found.name}".encode()).hexdigest()[:16]: _Image(
                finder, found, finder.mask_path(found)
            )
            for finder in finders
            for found in finder.captures()
            if not found.problem
        }
        return self.images

    def marking(self, key: str) -> "Marking":
        from rootzone.sensing.leaves.marking import Marking

        if not (image := self.images.get(key) or self.listed().get(key)):
            raise HTTPException(404, "There is no such image.")
        if key not in self._open:
            finder, settings = image.finder, image.finder.settings
            paired = {
                name: files for name in settings.references if (files := References.of(finder, name).files(image.found))
            }
            self._open[key] = Marking(Capture(image.found.files, paired), settings)  # type: ignore[arg-type]
            if len(self._open) > _OPEN_AT_ONCE:
                self._open.popitem(last=False)
        self._open.move_to_end(key)
        return self._open[key]

    def do(self, key: str, step: Step) -> dict[str, Any]:
        """Every change is saved at once."""
        marking, image = self.marking(key), self.images[key]
        changing = step.action not in {"open", "encode"}
        if changing and image.masks is None:
            raise RootzoneError(
                'There is nowhere to keep its masks. Give these captures, say, masks = "masks/{name}.png".'
            )
        leaf = _apply(marking, step)
        if changing and image.masks:
            image.masks.parent.mkdir(parents=True, exist_ok=True)
            marking.save(image.masks)
            self.service.setup.results.forget_capture(image.finder.key, image.found.name)
        masks = marking.masks
        return {
            "size": masks.labels.shape[::-1],
            "leaves": sorted(masks.leaves),
            "leaf": leaf if leaf in masks.leaves else None,
            "panel": masks.panel and masks.panel.box,
            "labels": "data:image/png;base64," + base64.b64encode(_png(masks.labels)).decode(),
            "colours": _COLOURS,
        }


def _apply(marking: "Marking", step: Step) -> int | None:
    """Returns the leaf to select."""
    from rootzone.sensing.leaves.stored import Leaf

    match step.action, step.point, step.leaf:
        case "add", point, _ if point or step.box:
            return marking.add(Leaf(clicks=(point,) if point else (), box=step.box))
        case "include" | "exclude", tuple() as point, int() as leaf:
            marking.refine(leaf, point, inside=step.action == "include")
        case "remove", _, int() as leaf:
            marking.remove(leaf)
        case "panel", _, _:
            marking.mark_panel(step.box)
        case "propose" | "undo", _, _:
            getattr(marking, step.action)()
        case "encode", _, _:
            marking.encoding  # noqa: B018 (so that the first click is as quick as the others)
        case "open", _, _:
            pass
        case _:
            raise RootzoneError(f"'{step.action}' needs a point or a leaf. Click a leaf first.")
    return step.leaf


def _png(labels: Any) -> bytes:
    """A leaf's number is in the red and green bytes of its pixels, which a canvas can read."""
    import cv2
    import numpy as np

    return cv2.imencode(".png", np.dstack([0 * labels, labels >> 8, labels & 255]).astype(np.uint8))[1].tobytes()


def router(service: Service) -> APIRouter:
    routes, desk = APIRouter(prefix="/api/marking"), Desk(service)

    @routes.get("")
    def images() -> list[dict[str, Any]]:
        return [
            {"key": key, "name": image.found.name, "marked": bool(image.masks and image.masks.exists())}
            for key, image in desk.listed().items()
        ]

    @routes.get("/{key}/picture", response_class=Response)
    def picture(key: str) -> Response:
        import cv2

        with desk.lock:
            return Response(
                cv2.imencode(".jpg", desk.marking(key).picture[..., ::-1])[1].tobytes(), media_type="image/jpeg"
            )

    @routes.post("/{key}")
    def mark(key: str, step: Step) -> dict[str, Any]:
        with desk.lock:
            return desk.do(key, step)

    return routes
