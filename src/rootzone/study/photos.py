"""`[photos]`: how the task's photos become features, and which are too poor to use."""

from typing import Annotated

from pydantic import Field

from rootzone.study.section import Section

DEFAULT_BACKBONE, DEFAULT_SIZE = "facebook/dinov2-small", 336
"""Apache-2.0. At its usual 224 pixels, the leaves of a canopy are often smaller than its patches."""
Share = Annotated[float, Field(ge=0, le=1)]


class Photos(Section):
    backbone: Annotated[str, Field(min_length=1, max_length=255)] | None = None
    """A timm name, a Hugging Face name or a folder."""
    size: Annotated[int, Field(ge=32, le=1024)] | None = None
    """The side, in pixels, of the square that the backbone sees."""
    screen: bool = True
    """Leave out photos that are blurred, dark, overexposed or occluded."""

    min_sharpness: Share | None = None
    min_brightness: Share | None = None
    max_overexposed: Share | None = None
    max_occluded: Share | None = None
    """A limit that is not given comes from the training photos."""
