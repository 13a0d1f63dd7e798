"""What to do about each part of a root zone's solution, given what is known of it and how surely."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from rootzone.agronomy.balance import MAIN_IONS

Action = Literal["fine", "raise", "lower", "send a sample now", "watch", "discharge", "no target"]
SEND: Action = "send a sample now"


@dataclass(frozen=True)
class Level:
    """A value and the interval that it lies in."""

    value: float
    low: float
    high: float
    estimated: bool = False

    def times(self, factor: float) -> "Level":
        return replace(self, value=self.value * factor, low=self.low * factor, high=self.high * factor)


@dataclass(frozen=True)
class Rules:
    """Shares of the target (`band`, `wide_band`) and of the supply (`change`, and `further_change` on top)."""

    band: float
    wide_band: float
    change: float
    further_change: float


@dataclass(frozen=True)
class Judgement:
    action: Action
    reason: str
    change: float = 0.0
    """Of the supply, as a share."""


def against_target(level: Level, target: float, rules: Rules) -> Judgement:
    """A change only if the whole interval is outside the band."""
    off, low, high = (x / target - 1 for x in (level.value, level.low, level.high))
    words = f"{abs(off):.0%} {'above' if off > 0 else 'below'} its target" if abs(off) >= 0.005 else "on its target"
    span = f"between {low:+.0%} and {high:+.0%}"
    if (surely := max(low, -high)) > rules.band:
        size = rules.change + rules.further_change * (surely > rules.wide_band)
        reason = f"{words}, and surely outside the band of ±{rules.band:.0%} ({span})"
        return Judgement("lower", reason, -size) if off > 0 else Judgement("raise", reason, size)
    if level.estimated and (abs(off) > rules.band or max(high, -low) > rules.wide_band):
        return Judgement(SEND, f"estimated {words}, but it may be anywhere {span}")
    if abs(off) > rules.band:
        return Judgement("fine", f"{words}, which is within a lab's error of the band of ±{rules.band:.0%}")
    return Judgement("fine", words)


def against_ceiling(level: Level, ceiling: float, action: Action) -> Judgement:
    if level.low > ceiling:
        return Judgement(action, f"above its ceiling of {ceiling:g}")
    if level.high <= ceiling:
        return Judgement("fine", f"under its ceiling of {ceiling:g}")
    return Judgement(SEND if level.estimated else "watch", f"it may have reached its ceiling of {ceiling:g}")


def against_range(ph: float, low: float, high: float) -> Judgement:
    if ph > high:
        return Judgement(
            "watch", f"above {high:g}, where iron, manganese and phosphate fall out: more ammonium or acid"
        )
    if ph < low:
        return Judgement("watch", f"below {low:g}, which harms roots: less ammonium or acid")
    return Judgement("fine", f"between {low:g} and {high:g}")


def supply_changes(judgements: Mapping[str, Judgement]) -> dict[str, float]:
    return {name: one.change for name, one in judgements.items() if one.change and name in MAIN_IONS}
