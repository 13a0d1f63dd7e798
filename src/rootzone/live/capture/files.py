"""Where a stop's captures go: the study's own patterns, filled in so that the finder reads the stop back."""

import glob
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path, PurePosixPath

from rootzone.errors import RootzoneError
from rootzone.read import zone
from rootzone.study import Study
from rootzone.study.captures import slots
from rootzone.study.captures.common import Captures

_PARTS = re.compile("|".join(rf"\{{{part}\}}" for part in slots.PARTS))
# No two of its fields are alike, and the hour is past noon, so a `time_format` that loses one is found out.
_TRIAL = datetime(2031, 11, 23, 14, 35, 46, tzinfo=UTC)


@dataclass(frozen=True)
class Stop:
    """What all captures of one stop share."""

    site: str
    time: datetime
    """In whole seconds, with its zone."""
    number: int
    """The site's place among the positions, from 1."""

    @property
    def id(self) -> str:
        # Only letters and digits, as any other sign may part two slots of a pattern.
        return f"{self.time.astimezone(UTC):%Y%m%dT%H%M%S}Zp{self.number}"


@dataclass(frozen=True)
class Destination:
    key: str
    settings: Captures
    root: Path
    zone: tzinfo

    @property
    def pattern(self) -> str:
        return PurePosixPath(self.settings.path or "").as_posix()

    def file(self, stop: Stop) -> Path:
        """`{band}` and `{frame}` stay in it."""
        return self.root / self._name(stop)

    def _name(self, stop: Stop) -> str:
        values = {"site": stop.site, "session": stop.id, "name": stop.id} | self._stamp(stop.time)
        return re.sub(r"\{(\w+)\}", lambda slot: values.get(slot[1], slot[0]), self.pattern)

    def _stamp(self, moment: datetime) -> dict[str, str]:
        local, dated, timed = moment.astimezone(self.zone), "{date}" in self.pattern, "{time}" in self.pattern
        if spelling := self.settings.time_format:
            day, _, clock = spelling.rpartition(" ") if dated and timed else (spelling, "", spelling)
            return {"date": local.strftime(day), "time": local.strftime(clock)}
        offset = ""
        if local.fold and timed:  # the second pass of autumn's hour; a path has no place for a negative offset
            local, offset = (local, f"{local:%z}") if f"{local:%z}"[0] == "+" else (local.astimezone(UTC), "Z")
        return {"date": f"{local:%Y-%m-%d}", "time": local.strftime("%H%M%S" if dated else "%Y%m%dT%H%M%S") + offset}

    def check(self, sites: Collection[str]) -> None:
        if problem := self._too_loose(sites) or next(filter(None, map(self._misread, sites)), None):
            raise RootzoneError(f"`captures.{self.key}.path`: '{self.pattern}' {problem}")

    def _too_loose(self, sites: Collection[str]) -> str | None:
        pattern, settings = self.pattern, self.settings
        if "*" in pattern:
            return "has a star, so it does not say what to call a new capture. Spell that part out."
        if not any(slot in pattern for slot in ("{time}", "{session}", "{name}")):
            return "cannot tell two stops at one site apart. Add {time} to it."
        named = settings.site in sites or settings.site_tag or (settings.regions and not settings.site)
        if "{site}" not in pattern and not (len(sites) == 1 and named):
            return "does not say which site a capture is of. Add {site} to it."
        return None

    def _misread(self, site: str) -> str | None:
        """Reads a trial stop's file as the finder does."""
        stop, settings = Stop(site, _TRIAL, 1), self.settings
        name, spelled = _PARTS.sub("1", self._name(stop)), bool(settings.time_format)
        match = slots.compiled(self.pattern, spelled=spelled).fullmatch(name)
        given = match.groupdict() if match else {}
        wanted = {"site": site, "session": stop.id, "name": stop.id}
        if not match or any(given.get(slot, value) != value for slot, value in wanted.items()):
            return f"gives '{name}' for the site '{site}', which reads back as another. Part the slots with a /."
        try:
            moment = slots.stamp(given, settings.time_format)
        except ValueError:
            moment = None
        if "time" in given and not (moment and moment.replace(tzinfo=moment.tzinfo or self.zone) == _TRIAL):
            return f"gives '{name}', which does not read back to the second. Correct `time_format`, or remove it."
        for key in settings.references:
            other = getattr(settings, key)
            if other and slots.compiled(PurePosixPath(other).as_posix(), spelled=spelled).fullmatch(name):
                return f"gives '{name}', which would pass for `{key}`. Change one of the two, or rename the site."
        return None


def destination(study: Study, key: str, home: Path) -> Destination:
    settings = study.captures[key]
    if settings.path is None:
        raise RootzoneError(f"`captures.{key}` has a manifest, to which the rig cannot add. Give it a `path` instead.")
    if not (name := settings.timezone or study.timezone):
        raise RootzoneError(
            f'{study.label}: the rig names files by the time. Add timezone = "Europe/Amsterdam", or yours, at the top.'
        )
    # A study that was given as a dictionary has no folder. An absolute path never starts an option.
    own = study.home(f"captures.{key}")
    return Destination(key, settings, (own if own != Path() else home).absolute(), zone(name))


def check_apart(destinations: Collection[Destination], site: str) -> None:
    seen: dict[Path, str] = {}
    for one in destinations:
        if (other := seen.setdefault(one.file(Stop(site, _TRIAL, 1)), one.key)) != one.key:
            raise RootzoneError(f"`captures.{one.key}` and `captures.{other}` name the same files. Change one `path`.")


def folder_of(file: Path) -> Path:
    """The deepest folder that holds all of a capture's bands or frames."""
    return next(folder for folder in file.parents if not _PARTS.search(str(folder)))


def existing(file: Path) -> list[Path]:
    """The files that are there of this capture."""
    folder = folder_of(file)
    name = file.relative_to(folder).as_posix()
    if not _PARTS.search(name):
        return [file] * (file.exists() or file.is_symlink())
    exact = re.compile("[^/_]+".join(map(re.escape, _PARTS.split(name))))
    found = folder.glob(re.sub(r"\*+", "*", "*".join(map(glob.escape, _PARTS.split(name)))))
    return sorted(one for one in found if exact.fullmatch(one.relative_to(folder).as_posix()))


def set_aside(file: Path) -> None:
    """What a failed sensor left may be half a capture. Hidden, it is kept, and the finder passes over it."""
    for one in existing(file):
        one.replace(one.with_name(f".failed-{one.name}"))
