"""`kind = "leaves"`: spectral images that are measured leaf by leaf. `docs/leaves.md` describes each setting."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from rootzone.study.captures.cube import CubeCaptures

SAM = "facebook/sam2.1-hiera-tiny"


class LeafCaptures(CubeCaptures):
    kind: Literal["leaves"]  # type: ignore[assignment]
    canopy: Literal["auto", "ndvi", "ndre", "brightness", "all"] = "auto"  # type: ignore[assignment]
    """Where leaves are sought. "auto" is the first of the next three that the camera has bands for."""
    propose: Literal["sam", "watershed"] = "sam"
    """How to find the leaves of a capture that has no `masks`."""
    model: Annotated[str, Field(min_length=1)] = SAM
    """A SAM 2 model: its name on the Hugging Face hub, or its folder."""
    smallest_leaf: Annotated[int, Field(ge=1)] | None = None
    """Pixels in a proposed leaf. By default a thousandth of the image."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        """As for cubes, but a panel needs no setting here: it may be marked in the masks, or found."""
        CubeCaptures._consistent(self.model_copy(update={"panel_reflectance": 1.0}))  # type: ignore[operator]
        if self.canopy == "auto" and self.threshold is not None:
            raise ValueError('a `threshold` needs the `canopy` that it is of: "ndvi", "ndre" or "brightness".')
        return self
