"""`[captures.NAME]` with `kind = "photo"`."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from rootzone.study.captures.common import Captures, Pattern


class PhotoCaptures(Captures):
    references: ClassVar[tuple[str, ...]] = ("masks",)

    kind: Literal["photo"]
    masks: Pattern | None = None
    greenness: Annotated[float, Field(gt=0, lt=2)] = 0.1
    """The least excess green, (2G − R − B) / (R + G + B), of a pixel of canopy."""
