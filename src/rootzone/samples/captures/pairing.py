"""Giving each capture its own white, dark or panel reference, its masks and its gantry positions."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rootzone.errors import RootzoneError
from rootzone.samples.captures.finding import Finder, Found
from rootzone.samples.clock import micros, spoken
from rootzone.study.captures import slots
from rootzone.study.section import duration

_SLOT_KEYS = {"site": "site", "session": "session", "name": "name", "date": "day"}


@dataclass(frozen=True)
class References:
    """The files that one key of a sensor names."""

    finder: Finder
    key: str
    pattern: str
    shared: tuple[str, ...]
    """What a reference must have in common with its capture."""
    candidates: dict[tuple[str | None, ...], list[Found]]

    @classmethod
    def of(cls, finder: Finder, key: str) -> "References":
        pattern = getattr(finder.settings, key) or ""
        shared = tuple(name for slot, name in _SLOT_KEYS.items() if f"{{{slot}}}" in pattern)
        candidates = defaultdict(list)
        for found in finder.matching(pattern) if pattern else ():
            candidates[tuple(found.keys.get(name) for name in shared)].append(found)
        return cls(finder, key, pattern, shared, dict(candidates))

    def files(self, capture: Found) -> tuple[Path, ...]:
        if written := capture.given.get(self.key):
            if not (listed := self.finder.beside_manifest(written)):
                raise RootzoneError(f"its {self.key} file, {written}, is not there. Correct the manifest.")
            return tuple(file for one in listed for file in one.files)
        if not self.pattern:
            return ()
        found = self.candidates.get(tuple(capture.keys.get(name) for name in self.shared), [])
        if self.key == "masks":  # several may cover one capture, and without any the canopy is found as usual
            own = [one for one in found if "{time}" not in self.pattern or one.time == capture.time]
            return tuple(file for one in _of_its_folder(own, capture) for file in one.files)
        if not found:
            which = " and ".join(f"{name} '{capture.keys.get(name, '?')}'" for name in self.shared)
            raise RootzoneError(f"no file fits `{self.key}` ('{self.pattern}'){f' for {which}' * bool(which)}. Add it.")
        return self._nearest(capture, found).files

    def _nearest(self, capture: Found, found: list[Found]) -> Found:
        """In time; and of those as near as each other, in the tree of folders."""
        if slots.is_fixed(self.pattern):
            return found[0]
        timed = capture.time is not None and all(one.time is not None for one in found)

        def distance(one: Found) -> tuple[int, int]:
            apart = abs((one.time or 0) - (capture.time or 0)) * timed
            return apart, -len(os.path.commonprefix([one.files[0].parent.parts, capture.files[0].parent.parts]))  # noqa: RUF071

        best, *others = sorted(found, key=distance)
        (apart, _), limit = distance(best), micros(duration(self.finder.settings.reference_age))
        if apart > limit and not {"session", "day", "name"} & set(self.shared):
            raise RootzoneError(
                f"the nearest `{self.key}` file, {best.name}, is {apart / 3.6e9:.0f} h away, and the limit is "
                f"{spoken(limit)}. Add that session's, or raise `reference_age`."
            )
        if others and distance(others[0]) == distance(best) and (not timed or others[0].time == best.time):
            raise RootzoneError(
                f"both {best.name} and {others[0].name} could be its `{self.key}` file. Put {{session}}, {{date}} or "
                "{time} in both patterns."
            )
        return best


def _of_its_folder(masks: list[Found], capture: Found) -> list[Found]:
    """Of masks in several folders, such as one for each day, those whose folders are named like the capture's."""
    folders = {one.files[0].parent for one in masks}
    alike = {folder: len({*folder.parts} & {*capture.files[0].parent.parts}) for folder in folders}
    if len(best := sorted(folder for folder in folders if alike[folder] == max(alike.values()))) > 1:
        raise RootzoneError(
            f"both {best[0]} and {best[1]} hold a mask for it. Put {{date}} or {{session}} in both patterns."
        )
    return [one for one in masks if one.files[0].parent in best]
