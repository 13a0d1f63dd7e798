"""The tables of a study that describe its data."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from rootzone.quantities import QUANTITIES, Aggregate, conversion
from rootzone.read import Reading
from rootzone.study.section import Names, Section, Span, Zone, one_of

_CENTIMETRES = {"mm": 0.1, "cm": 1.0, "m": 100.0, "in": 2.54, "inch": 2.54, "inches": 2.54, "ft": 30.48}


def centimetres(depth: str) -> float:
    found = re.fullmatch(r"\s*(-?\d+(?:[.,]\d+)?)\s*([a-z]+)\s*", depth.lower())
    if not found or found[2] not in _CENTIMETRES:
        raise ValueError(f"'{depth}' is not a depth. Write a number and a unit, like \"5 cm\".")
    return abs(float(found[1].replace(",", "."))) * _CENTIMETRES[found[2]]


class Source(Section):
    """A file, or several that match a pattern, and the settings that settle how to read it."""

    path: Annotated[str, Field(min_length=1), AfterValidator(lambda path: path.replace("\\", "/"))]
    format: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None
    encoding: str | None = None

    def reading(self, timezone: str | None = None) -> Reading:
        given = self.model_dump(include=set(Reading.__dataclass_fields__), exclude_none=True)
        return replace(Reading(timezone=timezone), **given)


class Stamped(Source):
    time: str | tuple[str, ...] | None = None
    site: str | None = None
    timezone: Zone | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    repeated_hour: Literal["first", "second", "drop"] | None = None
    rename: dict[str, str] = Field(default_factory=dict)


class Series(Stamped):
    columns: Names | None = None
    """Take only these from the file, by their names after renaming."""
    per: str | None = None
    """The log's ids are values of this attribute of the sites, such as their room."""
    stamps: Literal["start", "end"] = "end"
    interval: Span | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.site and "{site}" in self.path:
            raise ValueError("both `site` and {site} in the path name the site. Keep one.")
        if self.per and not self.keyed:
            raise ValueError("`per` needs `site`, or {site} in the path, to tell the log's ids.")
        return self

    @property
    def keyed(self) -> bool:
        return bool(self.site) or "{site}" in self.path


class Observations(Stamped):
    id: str | None = None


class Sites(Source):
    site: str = "site"


class Calibration(Section):
    """A polynomial from raw readings to the variable's unit: given, or fitted to a table of reference samples."""

    coefficients: Annotated[tuple[float, ...], Field(min_length=2, max_length=6)] | None = None
    """The constant first."""
    path: str | None = None
    reading: str = "reading"
    reference: str = "reference"
    degree: Annotated[int, Field(ge=1, le=5)] = 1

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.coefficients is None) == (self.path is None):
            raise ValueError("give either `coefficients` or the `path` of a table of reference samples.")
        return self


class Variable(Section):
    quantity: str | None = None
    unit: str | None = None
    depth: str | None = None
    of: Literal["feed", "drain", "substrate"] | None = None
    order: tuple[str, ...] | None = None
    range: tuple[float, float] | None = None
    """What is plausible, in the variable's unit, in place of the quantity's own range."""
    aggregate: Aggregate | None = None
    screen: bool = True
    """Look for spikes, false zeros and a stuck probe."""
    calibration: Calibration | None = None
    mean_of: Names = ()
    """Replicate probes. Those not declared themselves take this variable's settings."""

    @field_validator("quantity", mode="before")
    @classmethod
    def _known(cls, name: Any) -> str | None:
        return None if name is None else one_of(name, QUANTITIES, "a quantity")

    @field_validator("depth")
    @classmethod
    def _depth(cls, depth: str | None) -> str | None:
        if depth is not None:
            centimetres(depth)
        return depth

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.quantity and self.unit is not None:
            conversion(self.unit, self.quantity)
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` is [lowest, highest].")
        return self

    @property
    def parts(self) -> tuple[str, ...]:
        """The variables that this one is computed from; none if it is read from a file."""
        return self.mean_of
