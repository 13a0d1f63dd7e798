"""What the rig tells of itself."""

from dataclasses import dataclass
from typing import Literal

from rootzone.study.live.capture import Point

State = Literal["idle", "moving", "capturing", "stopped"]


@dataclass(frozen=True)
class Entry:
    time: int
    text: str


@dataclass(frozen=True)
class Status:
    state: State
    site: str | None
    """Where the job is going or capturing; when idle, where the gantry hovers."""
    position: Point | None
    """In metres, as the PLC last reported it."""
    progress: tuple[int, int] | None
    """The job's stops that are done, and all of them. None without a job."""
    next_time: int | None
    """Of the schedule, in microseconds since 1970."""
    dry_run: bool
    sites: tuple[str, ...]
    journal: tuple[Entry, ...]
    """The oldest first."""
    stopped_because: str | None
    stop_pending: bool
    """The PLC has not yet confirmed a stop, so the gantry may still be moving."""
    has_gantry: bool
