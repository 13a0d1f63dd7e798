"""`[captures.NAME]` with `kind = "cloud"`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rootzone.study.captures.common import Captures, Pattern

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]
Unit = Literal["m", "cm", "mm"]
METRES: dict[Unit, float] = {"m": 1, "cm": 0.01, "mm": 0.001}
Length = Annotated[float, Field(ge=1e-5, le=1)]


class CloudCaptures(Captures):
    """Lengths in settings are in metres, whatever the files' unit."""

    references: ClassVar[tuple[str, ...]] = ("positions",)

    kind: Literal["cloud"]
    unit: Unit = "m"
    up: Axis = "z"

    positions: Pattern | None = None
    """Tables of where the gantry was: a row for each frame, with the columns x, y, z and perhaps file."""
    positions_unit: Unit | None = None
    """By default `unit`."""
    positions_axes: tuple[Axis, Axis, Axis] = ("x", "y", "z")
    """The gantry's axes that run along the sensor's x, y and z."""
    align: bool = True
    """Whether ICP moves the frames. Not for tiles that share their coordinates."""

    ground: Literal["fit", "lowest"] = "fit"
    """A plane, or the lowest point of a plant that has been cut out of its scene."""
    pot_height: Annotated[float, Field(ge=0, le=2)] = 0
    max_height: Annotated[float, Field(gt=0, le=200)] | None = None
    """Above the ground. What is higher, such as the gantry, is left out."""
    voxel: Length | None = None
    distance: Length | None = None
    """DBSCAN's: points that are closer belong together."""
    plants: Literal["one", "all"] = "one"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({axis[-1] for axis in self.positions_axes}) < 3:
            raise ValueError('`positions_axes` names each axis once, like ["x", "-z", "y"].')
        if self.max_height and self.max_height <= self.pot_height:
            raise ValueError("`max_height` is from the ground, so it must be above `pot_height`.")
        if self.voxel and self.distance and self.distance < 1.5 * self.voxel:
            raise ValueError("`distance` must be at least 1.5 times `voxel`, or no point has neighbours.")
        return self
