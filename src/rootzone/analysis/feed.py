"""Advice for one site: its solution against its targets, and the feed that corrects it."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from rootzone.agronomy import advice, feeding
from rootzone.agronomy.advice import SEND, Judgement, Level, Rules
from rootzone.agronomy.balance import MAIN_IONS, charges, ec_of
from rootzone.ions import IONS
from rootzone.samples.analyses import Analysis
from rootzone.samples.clock import DAY
from rootzone.study.advice import Advice, Stage

_FEWEST_PAST = 3
_WATCHED = ("ph", *IONS)
_BOOK = "the book's, for tomato"
Row = dict[str, Any]


@dataclass(frozen=True)
class Site:
    settings: Advice
    stages: Sequence[Stage]
    """Those that have begun here, the latest first."""
    root_zone: Sequence[Analysis]
    feeds: Sequence[Analysis]
    """Both oldest first."""
    now: int
    since: int
    """What was sampled before this, the last event, says nothing of now."""
    estimates: Mapping[str, Level]
    """By ion, for now."""

    def advice(self) -> list[Row]:
        """item, unit, value, low, high, days_old, at_reference_ec, target, target_from, action, change, reason"""
        return [
            {"item": "pH" if name == "ph" else name, "unit": IONS[name].unit if name in IONS else None}
            | {key: getattr(level, key) for key in ("value", "low", "high")}
            | {"days_old": None if name in self.estimates else self._days(self._latest[name])}
            | {"at_reference_ec": level.value * self._factor(name) if name in MAIN_IONS else None}
            | dict(zip(("target", "target_from"), self._target(name), strict=True))
            | {"action": (found := self._judgements[name]).action, "change": 100 * found.change, "reason": found.reason}
            for name, level in self._levels.items()
        ]

    def recipe(self) -> list[Row]:
        """ion, feed, feed_from, advised (%), corrected; in mmol/L"""
        analysed = ChainMap(*[one.ions for one in reversed(self.feeds) if one.ions and not one.doubt][:3])
        staged = ChainMap(*(stage.feed for stage in self.stages))
        whole = {"the stage's": staged, "the last analysis": analysed, _BOOK: feeding.BOOK_FEED}
        base = next(key for key, given in whole.items() if given.keys() >= set(MAIN_IONS))
        if base == _BOOK and self.settings.crop != "tomato":
            return []
        feed = {name: (x, base) for name, x in whole[base].items()}
        # What a short list leaves unbalanced is mostly chloride or sodium, and not a fault of the main ions.
        excess = float(np.subtract(*charges(whole[base])))
        feed.setdefault("Cl" if excess > 0 else "Na", (abs(excess), "not given: the rest of the charge"))
        for key in reversed(list(whole)[: list(whole).index(base)]):
            feed |= {name: (x, key) for name, x in whole[key].items()}
        changes = advice.supply_changes(self._judgements)
        corrected = feeding.balanced({name: x for name, (x, _) in feed.items()}, changes)
        return [
            dict(zip(("ion", "feed", "feed_from"), (name, *feed[name]), strict=True))
            | {"advised": 100.0 * changes.get(name, 0), "corrected": corrected[name]}
            for name, ion in IONS.items()
            if name in feed and ion.charge
        ]

    def _days(self, one: Analysis) -> int:
        return (self.now - (one.time or self.now)) // DAY

    @cached_property
    def _latest(self) -> dict[str, Analysis]:
        """The last analysis of each thing."""
        return {name: one for one in self.root_zone if (one.time or self.since) >= self.since for name in one.values}

    @cached_property
    def _levels(self) -> dict[str, Level]:
        known = {}
        for name, one in self._latest.items():
            days, x = self._days(one), one.values[name]
            error = (self.settings.lab_error + self.settings.drift_per_day * days) * (name != "ph")
            known[name] = Level(x, x * max(0, 1 - error), x * (1 + error), estimated=days > 0)
        known |= self.estimates
        return {name: known[name] for name in dict.fromkeys((*MAIN_IONS, *_WATCHED)) if name in known}

    def _past(self, name: str) -> list[Analysis]:
        """The sound analyses of an ion before the one that is judged."""
        judged = None if name in self.estimates else self._latest.get(name)
        earlier = [one for one in self.root_zone if name in one.values and one is not judged and not one.doubt]
        return earlier if self.settings.targets == "past" else []

    @cached_property
    def reference_ec(self) -> float:
        past = max((self._past(name) for name in MAIN_IONS), key=len)
        known = [ec for one in past if not np.isnan(ec := one.ec)]
        # Targets that a user gives with no EC are meant at the book's, and must not drift with the site's.
        own = len(known) >= _FEWEST_PAST and not any(stage.root_zone for stage in self.stages)
        return next((stage.ec for stage in self.stages if stage.ec), median(known) if own else feeding.BOOK_EC)

    def _to_reference(self, ec: float, ions: Mapping[str, float]) -> float:
        given = (self.settings.sodium_allowance, self.settings.ec_per_sodium)
        return feeding.reference_factor(ec, self.reference_ec, ions.get("Na", np.nan), *given)

    def _factor(self, name: str) -> float:
        last = self._latest.get(name)
        if last and name not in self.estimates:
            return self._to_reference(last.ec, last.ions)
        now = {name: level.value for name, level in self._levels.items() if name in IONS}
        if not last:
            return self._to_reference(float(ec_of(now)) if now.keys() >= set(MAIN_IONS) else np.nan, now)
        # Estimates add up to the day's EC as the analysis did to its own.
        both = [name for name in self.estimates if name in last.ions]
        after, before = (float(ec_of({name: ions[name] for name in both})) for ions in (now, last.ions))
        return self._to_reference(last.ec * (after / before if before else 1), now)

    def _target(self, name: str) -> tuple[float | None, str | None]:
        if name in {"ph", "Na", "NH4", "HCO3"}:
            return None, None
        if given := next((stage.root_zone[name] for stage in self.stages if name in stage.root_zone), None):
            return given, "the stage's"
        past = [
            one.ions[name] * (self._to_reference(one.ec, one.ions) if name in MAIN_IONS else 1)
            for one in self._past(name)
        ]
        if len(past := [x for x in past if x > 0]) >= _FEWEST_PAST:
            return median(past), f"the median of {len(past)} earlier analyses"
        if name in MAIN_IONS and self.settings.crop == "tomato":
            return feeding.BOOK_ROOT_ZONE[name] * self._to_reference(feeding.BOOK_EC, {}), "the book's"
        return None, None

    @cached_property
    def _judgements(self) -> dict[str, Judgement]:
        return {name: self._judge(name, level) for name, level in self._levels.items()}

    def _judge(self, name: str, level: Level) -> Judgement:
        settings, (target, _) = self.settings, self._target(name)
        if name == "ph":
            return advice.against_range(level.value, *settings.ph)
        if name in self._latest and (doubt := self._latest[name].doubt):
            return Judgement(SEND, f"the last analysis is doubtful: {doubt}")
        sodium = settings.sodium_ceiling or feeding.SODIUM_CEILINGS[settings.crop]
        ceilings = {
            "Na": sodium,
            "NH4": settings.ammonium_ceiling,
            "Cl": settings.chloride_ceiling or (None if target else sodium),
        }
        if ceiling := ceilings.get(name):
            return advice.against_ceiling(level, ceiling, "discharge" if name == "Na" else "watch")
        if not target:
            return Judgement(
                "no target", "set one in a stage, or wait for three analyses" * (name != "HCO3") or "judged by the pH"
            )
        rules = Rules(settings.band, settings.wide_band, settings.change, settings.further_change)
        if name == "Cl" and level.value < target:
            return Judgement("fine", "below its target")
        if name not in MAIN_IONS:
            found = advice.against_target(level, target, rules)
            return Judgement("watch", found.reason) if found.change else found
        if np.isnan(factor := self._factor(name)):
            return Judgement(SEND, "there is no usable EC by which to compare it with its target")
        found = advice.against_target(level.times(factor), target, rules)
        unmetered = name in self._latest and "solution_ec" not in self._latest[name].values
        return replace(found, reason=found.reason + "; the analysis has no EC, so its ions' stood in" * unmetered)
