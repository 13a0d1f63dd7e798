"""Advice for one site: its solution against its targets, and the feed that corrects it."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from rootzone.agronomy import advice, feeding
from rootzone.agronomy.advice import SEND, Judgement, Level, Rules
from rootzone.agronomy.balance import MAIN_IONS, charges, ec_of
from rootzone.ions import IONS
from rootzone.samples.analyses import Analysis
from rootzone.study.advice import Advice, Stage

_FEWEST_PAST = 3
_WATCHED = ("ph", *IONS)
Row = dict[str, Any]


@dataclass(frozen=True)
class Site:
    settings: Advice
    stages: Sequence[Stage]
    """Those that have begun here, the latest first."""
    root_zone: Sequence[Analysis]
    feeds: Sequence[Analysis]
    """Both oldest first."""
    estimates: Mapping[str, Level]
    """By ion, for a moment after the last analysis."""

    def advice(self) -> list[Row]:
        """item, unit, value, low, high, basis, at_reference_ec, target, target_from, action, change, reason"""
        return [
            {"item": "pH" if name == "ph" else name, "unit": IONS[name].unit if name in IONS else None}
            | {key: getattr(level, key) for key in ("value", "low", "high")}
            | {"basis": "estimate" if level.estimated else "last analysis"}
            | {"at_reference_ec": level.value * self._factor if name in MAIN_IONS else None}
            | dict(zip(("target", "target_from"), self._target(name), strict=True))
            | {"action": (found := self._judgements[name]).action, "change": 100 * found.change, "reason": found.reason}
            for name, level in self._levels.items()
        ]

    def recipe(self) -> list[Row]:
        """ion, feed, feed_from, advised (%), corrected; in mmol/L"""
        sound = [one.ions for one in reversed(self.feeds) if not one.doubt]
        sources: dict[str, Mapping[str, float]] = {
            "the stage's": ChainMap(*(stage.feed for stage in self.stages)),
            "the last analysis": ChainMap(*sound[:3]),
            "the book's, for tomato": feeding.BOOK_FEED,
        }
        origin = {
            n: next((k for k, given in sources.items() if n in given), "") for n, ion in IONS.items() if ion.charge
        }
        own = any(origin[name] != "the book's, for tomato" for name in MAIN_IONS)
        feed = {n: sources[k][n] for n, k in origin.items() if k and (n in MAIN_IONS or not own or "book" not in k)}
        # What a short analysis leaves unbalanced is mostly chloride or sodium, and not a fault of the main ions.
        excess = float(np.subtract(*charges(feed)))
        if (unseen := "Cl" if excess > 0 else "Na") not in feed and abs(excess) > 0.05 * float(np.mean(charges(feed))):
            feed[unseen], origin[unseen] = abs(excess), "not analysed: the rest of the charge"
        changes = advice.supply_changes(self._judgements)
        corrected = feeding.balanced(feed, changes)
        return [
            {
                "ion": n,
                "feed": feed[n],
                "feed_from": origin[n],
                "advised": 100 * changes.get(n, 0),
                "corrected": corrected[n],
            }
            for n in IONS
            if n in feed
        ]

    @cached_property
    def _levels(self) -> dict[str, Level]:
        error, last = self.settings.lab_error, self.root_zone[-1].values if self.root_zone else {}
        measured = {
            n: Level(x, x, x) if n == "ph" else Level(x, x * (1 - error), x * (1 + error)) for n, x in last.items()
        }
        known = measured | dict(self.estimates)
        return {name: known[name] for name in dict.fromkeys((*MAIN_IONS, *_WATCHED)) if name in known}

    @cached_property
    def _past(self) -> list[Analysis]:
        """The sound analyses before the one that is judged."""
        earlier = self.root_zone if self.estimates else self.root_zone[:-1]
        return [one for one in earlier if not one.doubt] if self.settings.targets == "past" else []

    @cached_property
    def reference_ec(self) -> float:
        known = [ec for one in self._past if not np.isnan(ec := one.ec)]
        # Targets that a user gives with no EC are meant at the book's, and must not drift with the site's.
        own = len(known) >= _FEWEST_PAST and not any(stage.root_zone for stage in self.stages)
        return next((stage.ec for stage in self.stages if stage.ec), median(known) if own else feeding.BOOK_EC)

    def _to_reference(self, ec: float, ions: Mapping[str, float]) -> float:
        given = (self.settings.sodium_allowance, self.settings.ec_per_sodium)
        return feeding.reference_factor(ec, self.reference_ec, ions.get("Na", np.nan), *given)

    @cached_property
    def _factor(self) -> float:
        now = {name: level.value for name, level in self._levels.items() if name in IONS}
        if not self.root_zone:
            return self._to_reference(float(ec_of(now)) if now.keys() >= set(MAIN_IONS) else np.nan, now)
        # Estimates add up to the day's EC as the analysis did to its own.
        last = self.root_zone[-1]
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
            for one in self._past
            if name in one.ions
        ]
        if len(past := [x for x in past if x > 0]) >= _FEWEST_PAST:
            return median(past), f"the median of {len(past)} earlier analyses"
        if name in MAIN_IONS and self.settings.crop == "tomato":
            allowance = self.settings.sodium_allowance
            return feeding.BOOK_ROOT_ZONE[name] * (self.reference_ec - allowance) / (
                feeding.BOOK_EC - allowance
            ), "the book's"
        return None, None

    @cached_property
    def _judgements(self) -> dict[str, Judgement]:
        found = {name: self._judge(name, level) for name, level in self._levels.items()}
        if self.root_zone and (doubt := self.root_zone[-1].doubt):
            return {
                n: one if n == "ph" else Judgement(SEND, f"the last analysis is doubtful: {doubt}")
                for n, one in found.items()
            }
        return found

    def _judge(self, name: str, level: Level) -> Judgement:
        settings, (target, _) = self.settings, self._target(name)
        if name == "ph":
            return advice.against_range(level.value, *settings.ph)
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
        if name not in MAIN_IONS:
            found = advice.against_target(level, target, rules)
            harmless = name == "Cl" and found.change > 0
            return (
                Judgement("fine", "below its target")
                if harmless
                else Judgement("watch", found.reason)
                if found.change
                else found
            )
        if np.isnan(self._factor):
            return Judgement(SEND, "there is no EC by which to compare it with its target")
        return advice.against_target(level.times(self._factor), target, rules)
