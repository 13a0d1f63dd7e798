"""The tables of a study that name moments and periods: what to leave out, and what parts before from after."""

from datetime import date, datetime, time, timedelta
from typing import Any, Self

from pydantic import field_validator, model_validator

from rootzone.study.data import Stamped
from rootzone.study.section import Moment, Names, Section


class Exclusion(Section):
    start: Moment | None = None
    end: datetime | None = None
    """Not itself excluded. A date alone includes that whole day."""
    sites: Names = ()
    variables: Names = ()

    @field_validator("end", mode="before")
    @classmethod
    def _whole_day(cls, end: Any) -> Any:
        if isinstance(end, str) and len(end) == len("2025-01-31"):
            end = date.fromisoformat(end)
        return datetime.combine(end + timedelta(days=1), time()) if type(end) is date else end

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.start or self.end or self.sites):
            raise ValueError("this would exclude everything. Give `start`, `end` or `sites`.")
        if self.start and self.end and self.start.replace(tzinfo=None) >= self.end.replace(tzinfo=None):
            raise ValueError("`end` is not after `start`. Correct one of them.")
        return self


class Event(Section):
    """A moment, such as a probe moved or a tank flushed, that no window or anchor crosses."""

    at: Moment
    sites: Names = ()


class EventTable(Stamped):
    """A table of such moments, with their sites in the column `site` if they are not for all."""
