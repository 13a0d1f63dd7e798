"""What the tables `[captures.NAME]` of all sensors share."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from rootzone.study.section import Section, Zone

Pattern = Annotated[str, Field(min_length=1), AfterValidator(lambda path: path.replace("\\", "/"))]


def _box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if box[2] <= 0 or box[3] <= 0:
        raise ValueError("a box is [x, y, width, height], and its width and height are above zero.")
    return box


Box = Annotated[tuple[float, float, float, float], AfterValidator(_box)]
"""x, y, width, height: in pixels from the top left of an image, and in metres on the ground of a cloud."""


class Captures(Section):
    references: ClassVar[tuple[str, ...]] = ()
    """The keys of this kind that are patterns of files to pair with each capture."""

    kind: str
    path: Pattern
    """A pattern of captures, or a manifest: a table with a column `file`."""
    regions: Annotated[dict[str, Box], Field(max_length=1000)] = Field(default_factory=dict)
    """Several pots in one capture, by their sites."""
    timezone: Zone | None = None
