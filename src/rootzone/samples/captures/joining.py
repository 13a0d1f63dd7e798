"""Several sensors' measurements of one plant at one time as one row."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from rootzone.errors import RootzoneError
from rootzone.samples.captures.measuring import Result
from rootzone.samples.clock import micros
from rootzone.samples.spectra import resampled
from rootzone.sensing.contract import WHOLE, Plant
from rootzone.study import Study
from rootzone.study.section import duration


@dataclass
class Row:
    id: str
    site: str | None
    session: str | None
    time: int | None
    """That of its last capture, as nothing is known before then."""
    name: str | None
    sensors: set[str]
    """Those that gave it a measurement."""
    traits: dict[str, float] = field(default_factory=dict)
    given: dict[str, str] = field(default_factory=dict)
    spectrum: dict[float, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def absorb(self, other: "Row") -> None:
        self.time = max((time for time in (self.time, other.time) if time is not None), default=None)
        self.session = self.session or other.session
        self.sensors |= other.sensors
        self.traits, self.given = other.traits | self.traits, other.given | self.given
        self.spectrum, self.notes = other.spectrum | self.spectrum, self.notes + other.notes


def prefix(study: Study, sensor: str) -> str:
    """What tells a sensor's traits from those of another of its kind."""
    kinds = [settings.kind for settings in study.captures.values()]
    return f"{sensor}_" * (kinds.count(study.captures[sensor].kind) > 1)


def joined(results: list[Result], study: Study) -> list[Row]:
    by_site: dict[str | None, list[Row]] = defaultdict(list)
    for sensor in study.captures:
        own = [result for result in results if result.sensor == sensor]
        grids = Counter(tuple(one.wavelengths) for one in own if one.wavelengths is not None).most_common(1)
        new = defaultdict(list)
        for row in (row for result in own for row in _rows(result, study, np.array(grids[0][0] if grids else []))):
            new[row.site].append(row)
        for site, rows in new.items():
            _merge(by_site[site], rows, micros(duration(study.extract.tolerance)))
    return [row for rows in by_site.values() for row in sorted(rows, key=lambda row: row.time or 0)]


def _rows(result: Result, study: Study, wavelengths: np.ndarray) -> list[Row]:
    found, settings, rows = result.found, study.captures[result.sensor], []
    failed = dict.fromkeys(settings.regions or [WHOLE], Plant({}, note=result.problem))
    for region, plant in (result.plants or failed).items():
        site = "-".join(filter(None, [found.keys.get("site", settings.site), region])) or None
        given = {key: text for key, text in found.given.items() if key not in {*settings.references, *study.captures}}
        named = found.keys.get("name") if "{name}" in (settings.path or "") or settings.manifest else None
        row = Row(
            found.name + f" {region}" * bool(region),
            site,
            found.keys.get("session"),
            found.time,
            named,
            set(),
            given=given,
        )
        row.traits = {prefix(study, result.sensor) + name: value for name, value in plant.traits.items()}
        row.notes = [f"{found.name}: {plant.note}"] * bool(plant.note)
        if plant.spectrum is not None and result.wavelengths is not None:
            try:
                values = resampled(
                    plant.spectrum[None], result.wavelengths, wavelengths, found.name, "the other captures'"
                )
                row.spectrum = dict(zip(wavelengths.tolist(), values[0].tolist(), strict=True))
            except RootzoneError as error:
                row.notes.append(str(error))
        if row.spectrum or not np.isnan([*row.traits.values()]).all():
            row.sensors.add(result.sensor)
        rows.append(row)
    return rows


def _merge(rows: list[Row], new: list[Row], tolerance: int) -> None:
    """Join each of one site's `new` rows to one of `rows`, the nearest pairs first, or else add it."""
    times = np.array([np.nan if row.time is None else row.time for row in rows], dtype=float)
    pairs = []
    for k, one in enumerate(new):
        apart = np.abs(times - (np.nan if one.time is None else one.time))
        for i in np.flatnonzero(~(apart > tolerance)).tolist():
            other = rows[i]
            if None not in (one.session, other.session) and one.session != other.session:
                continue
            if not np.isnan(apart[i]):
                pairs.append((apart[i], k, i))
            elif None in (one.name, other.name) or one.name == other.name:
                pairs.append((np.inf, k, i))
    # Without times, a pair counts only if neither of the two has another.
    rivals = Counter(side for _, k, i in pairs for side in (("new", k), ("old", i)))
    left, free = set(range(len(new))), set(range(len(rows)))
    for gap, k, i in sorted(pairs):
        if k in left and i in free and (np.isfinite(gap) or rivals["new", k] == rivals["old", i] == 1):
            rows[i].absorb(new[k])
            left.remove(k)
            free.remove(i)
    rows += [new[k] for k in sorted(left)]
