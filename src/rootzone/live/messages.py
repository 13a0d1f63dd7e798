"""What the service tells other systems."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class State:
    """One run's latest answer for one site and target."""

    site: str
    run: str
    target: str
    time: int
    """What the answer is for, in microseconds since 1970."""
    value: float | str | None
    """A number in `unit`, a class, or None where there is no answer."""
    low: float | None = None
    high: float | None = None
    unit: str = ""
    quantity: str | None = None
    """A key of `QUANTITIES`."""
    note: str | None = None


@dataclass(frozen=True)
class Alert:
    key: str
    """The same for as long as the same thing is wrong."""
    site: str
    """`SHARED` if it concerns no one site."""
    level: Literal["warning", "urgent"]
    text: str
