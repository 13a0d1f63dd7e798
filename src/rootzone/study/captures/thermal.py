"""`[captures.NAME]` with `kind = "thermal"`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rootzone.study.captures.common import Box, Captures, Pattern
from rootzone.study.section import Section, one_of

Emissivity = Annotated[float, Field(ge=0.1, le=1)]
_UNITS = {"C": "C", "°C": "C", "degC": "C", "F": "F", "°F": "F", "degF": "F", "K": "K"}
Unit = Annotated[
    Literal["C", "F", "K"], BeforeValidator(lambda unit: _UNITS[one_of(unit, _UNITS, "a temperature unit")])
]


class Baseline(Section):
    """Canopy less air, in °C: `intercept` + `slope` × VPD in kPa when well watered, `upper` when not transpiring."""

    intercept: float
    slope: float
    upper: float


class ThermalCaptures(Captures):
    references: ClassVar[tuple[str, ...]] = ("masks",)
    placing: ClassVar[tuple[str, ...]] = (*Captures.placing, "air_temperature", "vpd", "baseline")

    kind: Literal["thermal"]
    masks: Pattern | None = None
    canopy: Literal["auto", "cooler", "warmer"] = "auto"
    """Than its background."""

    scale: Annotated[float, Field(gt=0)] | None = None
    offset: float = 0
    unit: Unit | None = None
    """Of a TIFF's, PNG's or CSV's value × `scale` + `offset`."""
    no_data: float | None = None

    emissivity: Emissivity | None = None
    saved_emissivity: Emissivity | None = None
    """The one that a TIFF's, PNG's or CSV's temperatures were worked out with."""
    reflected_temperature: Annotated[float, Field(ge=-100, le=200)] | None = None
    """°C."""
    distance: Annotated[float, Field(ge=0, le=2000)] | None = None
    """m."""

    wet: Box | None = None
    dry: Box | None = None
    air_temperature: float | str | None = None
    """°C, or the name of a variable."""
    vpd: float | str | None = None
    """kPa, or the name of a variable."""
    baseline: Baseline | None = None

    @model_validator(mode="after")
    def _one_way_to_cwsi(self) -> Self:
        if (self.wet is None) != (self.dry is None):
            raise ValueError("CWSI needs both reference boxes. Give `wet` and `dry`, or neither.")
        if self.baseline and self.wet:
            raise ValueError("CWSI comes from `wet` and `dry` or from `baseline`. Remove one of them.")
        if self.baseline and (self.air_temperature is None or self.vpd is None):
            raise ValueError(
                "`baseline` needs `air_temperature` and `vpd`. Give each as a number or a variable's name."
            )
        return self
