"""`[advice]`: a site's targets and thresholds, the factors of the feed correction, and what to warn of."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from rootzone.agronomy.feeding import EC_PER_SODIUM, SODIUM_ALLOWANCE
from rootzone.ions import IONS
from rootzone.study.section import Moment, Names, Section, one_of

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
DrainShare = Annotated[float, Field(ge=0, le=0.9)]


def _by_ion(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return {one_of({"P": "PO4", "H2PO4": "PO4"}.get(k.upper(), k), IONS, "an ion"): v for k, v in given.items()}


class Stage(Section):
    """From `start` until the next stage. What it leaves out carries on from the stages before."""

    start: Moment | None = None
    sites: Names = ()
    ec: Annotated[float, Field(gt=0.5, le=20)] | None = None
    root_zone: Annotated[dict[str, Positive], BeforeValidator(_by_ion)] = Field(default_factory=dict)
    feed: Annotated[dict[str, Annotated[float, Field(ge=0)]], BeforeValidator(_by_ion)] = Field(default_factory=dict)
    dry: dict[str, float] = Field(default_factory=dict)
    drain_share: DrainShare | None = None

    def begun(self, time: datetime | None) -> bool:
        if self.start is None or time is None:
            return self.start is None
        if self.start.tzinfo and time.tzinfo:
            return self.start <= time
        return self.start.replace(tzinfo=None) <= time.replace(tzinfo=None)


class Advice(Section):
    """Ions are in mmol/L, trace elements in µmol/L, and EC in dS/m."""

    crop: Literal["tomato", "pepper", "cucumber"] = "tomato"
    targets: Literal["past", "book"] = "past"
    """Where no stage sets one: the median of the site's earlier analyses, if there are three; or the book's."""
    stages: dict[str, Stage] = Field(default_factory=dict)
    band: Share = 0.25
    wide_band: Positive = 0.5
    change: Share = 0.125
    further_change: Share = 0.2
    lab_error: Share = 0.05
    drift_per_day: Share = 0.015
    """By which a result's interval widens as it ages."""
    sodium_allowance: Annotated[float, Field(ge=0, le=0.5)] = SODIUM_ALLOWANCE
    ec_per_sodium: Share = EC_PER_SODIUM
    sodium_ceiling: Positive | None = None
    chloride_ceiling: Positive | None = None
    ammonium_ceiling: Positive = 0.5
    ph: tuple[Positive, Positive] = (5.2, 6.5)
    dry: dict[str, float] = Field(default_factory=dict)
    """By variable, in its declared unit: at or below this the root zone is too dry."""
    drain_share: DrainShare | None = None
    """Of the supply, to aim at. By default the site's own of late, or the book's with `targets = "book"`."""
    supply: str | None = None
    drain: str | None = None
    sun: str | None = None
    """The variables for tomorrow's supply. By default the first that the study declares of each quantity."""
    lamps: Names = ()
    """Variables that add up to the lamps' light, in any one unit: on or off, PAR, or kWh."""
    warn: Names | None = None
    """The classes to warn of. By default every level above the first, where classes are ordered."""
    warn_above: Annotated[float, Field(gt=0, lt=1)] = 0.5

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.band >= self.wide_band or self.ph[0] >= self.ph[1]:
            raise ValueError("`band` must be under `wide_band`, and `ph` is [lowest, highest].")
        if self.change + self.further_change >= 1:
            raise ValueError("`change` and `further_change` together would take an ion out of the feed. Lower them.")
        return self

    def stages_of(self, site: str, time: datetime | None) -> list[Stage]:
        """Those that have begun at a site, the latest first; of two that begin together, the site's own first.

        `time` is on the study's clock. Without it only the stages that have no `start` count.
        """
        own = [one for one in self.stages.values() if (not one.sites or site in one.sites) and one.begun(time)]
        return sorted(
            own, key=lambda one: ((one.start or datetime.min).replace(tzinfo=None), bool(one.sites)), reverse=True
        )

    def dry_of(self, site: str, target: str, time: datetime | None) -> float | None:
        """The dry threshold in the target's declared unit, if it has one."""
        tables = [*(stage.dry for stage in self.stages_of(site, time)), self.dry]
        return next((table[target] for table in tables if target in table), None)

    def drain_share_of(self, site: str, time: datetime | None) -> float | None:
        shares = [*(stage.drain_share for stage in self.stages_of(site, time)), self.drain_share]
        return next((share for share in shares if share is not None), None)
