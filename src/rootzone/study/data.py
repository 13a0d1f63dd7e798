"""The tables of a study that describe its data."""

from dataclasses import replace
from datetime import time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from rootzone.agronomy.salinity import DRY_PERMITTIVITY
from rootzone.agronomy.water import LEAST_RISE
from rootzone.ions import AS_ELEMENT
from rootzone.quantities import QUANTITIES, Aggregate, conversion
from rootzone.read import Reading
from rootzone.study.derived import DERIVATIONS
from rootzone.study.patterns import centimetres, compiled
from rootzone.study.section import Names, Section, Span, Zone, one_of


class Source(Section):
    """A file, or several that match a pattern, and the settings that settle how to read it."""

    path: Annotated[str, Field(min_length=1), AfterValidator(lambda path: path.replace("\\", "/"))]
    format: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None
    encoding: str | None = None
    separator: str | None = None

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
    variable: str | None = None
    value: str | None = None
    """The two columns of a long table."""
    headers: Names = ()
    """Patterns of headers that carry a site or a depth."""
    rows: Literal["readings", "events", "changes"] | None = None
    duration: str | None = None
    """The column that says how long each event lasted."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for pattern in self.headers:
            compiled(pattern)
        if bool(self.site) + ("{site}" in self.path) + self.wide > 1:
            raise ValueError("more than one of `site`, {site} in the path and `headers` name the site. Keep one.")
        if self.duration and self.rows != "events":
            raise ValueError('`duration` belongs to a log of events. Add rows = "events".')
        if self.stamps == "start" and self.rows in {"events", "changes"}:
            raise ValueError(f'`stamps` has no meaning with rows = "{self.rows}". Remove it.')
        if self.per and not self.keyed:
            raise ValueError("`per` needs `site`, or {site} in the path, to tell the log's ids.")
        return self

    @property
    def keyed(self) -> bool:
        return bool(self.site) or "{site}" in self.path or self.wide

    @property
    def wide(self) -> bool:
        """Each site has columns of its own."""
        return any("{site}" in pattern for pattern in self.headers)


class Observations(Stamped):
    id: str | None = None
    where: dict[str, str] = Field(default_factory=dict)
    """Take only the rows that have these values in these columns."""
    session: str | None = None
    """The column whose equal values mark rows that no split may part, such as the leaves of one imaging session."""
    delay: Span | None = None
    """How long after its sampling a result is known."""
    valid_for: Span | None = None
    """How long a reading here serves as a feature of later moments."""


class Sites(Source):
    site: str = "site"
    leave_out: str | None = None
    """A column that is filled in, other than with no, for the sites that are not to be trained or tested on."""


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
    element: bool | None = None
    """A mass is that of the element, as in NO3-N. By default, if the variable's name says so."""
    detection_limit: Annotated[float, Field(gt=0)] | None = None
    counter: bool = False
    """The readings are a running total, which may be reset."""
    derive: str | None = None
    using: Names = ()
    mean_of: Names = ()
    """Replicate probes. Those not declared themselves take this variable's settings."""

    @property
    def curve(self) -> tuple[float, ...]:
        """The polynomial from a raw reading to the declared unit. It changes nothing where none is known."""
        return (self.calibration and self.calibration.coefficients) or (0, 1)

    @model_validator(mode="before")
    @classmethod
    def _element(cls, given: Any) -> Any:
        name = str(given.get("quantity")).upper().replace("H2PO4", "PO4") if isinstance(given, dict) else None
        if name in AS_ELEMENT:
            return given | {"quantity": AS_ELEMENT[name], "element": True}
        return given | {"quantity": name} if name == "PO4" else given

    @field_validator("quantity", mode="before")
    @classmethod
    def _known(cls, name: Any) -> str | None:
        return None if name is None else one_of(name, QUANTITIES, "a quantity")

    @field_validator("derive", mode="before")
    @classmethod
    def _derivable(cls, name: Any) -> str | None:
        return None if name is None else one_of(name, DERIVATIONS, "a figure that can be derived")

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
        if self.using and not self.derive:
            raise ValueError('`using` needs `derive`, such as derive = "vpd".')
        if self.derive and (self.mean_of or self.calibration or self.counter):
            raise ValueError("a derived variable takes no `mean_of`, `calibration` or `counter`. Remove it.")
        if self.derive and self.quantity not in {None, DERIVATIONS[self.derive].quantity}:
            raise ValueError(f'derive = "{self.derive}" does not give {self.quantity}. Remove `quantity`.')
        if self.counter and self.quantity and QUANTITIES[self.quantity].aggregate != "sum":
            raise ValueError(f"a counter adds up amounts, such as irrigation or rain, and not {self.quantity}.")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` is [lowest, highest].")
        return self

    @property
    def parts(self) -> tuple[str, ...]:
        """The variables that this one is computed from; none if it is read from a file."""
        return self.mean_of or self.using


class Growing(Section):
    """Settings of the grower's figures."""

    first_light: time = time(6)
    """When the day of a dry-back turns, where no light is logged."""
    least_rise: Annotated[float, Field(gt=0)] = LEAST_RISE
    dry_permittivity: Annotated[float, Field(ge=0, le=20)] = DRY_PERMITTIVITY
