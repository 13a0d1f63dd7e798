"""Running the fits of a comparison: tuned first, timed at the start, spread over the cores, and kept as they finish."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import polars as pl

from rootzone import watch
from rootzone.models.job import Job
from rootzone.models.tuning import tuned
from rootzone.progress import stage, track
from rootzone.runs.writing import staged
from rootzone.workers import cores, spread_out
from rootzone.workflows.cases import Fit, Search

_PROBE_SECONDS = 1.0


class _Timed(Exception):
    """Stops a fit once its pace is known."""


@dataclass(frozen=True)
class Grid:
    folder: Path | None

    def results(self, fits: Sequence[Fit]) -> tuple[list[pl.DataFrame], dict[str, dict[str, object]]]:
        """What each fit gave, and the options that each search found."""
        searches = {fit.search.key: fit.search for fit in fits if fit.search}
        found = {key: json.loads(path.read_bytes()) for key in searches if (path := self._kept(key, "json"))}
        distinct = {fit.key: fit for fit in track(fits, "Planning")}
        done = {key: pl.read_parquet(path.read_bytes()) for key in distinct if (path := self._kept(key, "parquet"))}
        open_searches = [search for key, search in searches.items() if key not in found]
        self._announce([fit for key, fit in distinct.items() if key not in done], open_searches, done)
        tasks = [(search.job, search.trials, self._path(search.key, "log")) for search in open_searches]
        for i, options in spread_out(_search, tasks, "Tuning", long=True):
            found[open_searches[i].key] = options
            if path := self._path(open_searches[i].key, "json"):
                with staged(path) as new:
                    new.write_text(json.dumps(options))
        left = [key for key in distinct if key not in done]
        ready = [
            replace(fit, tuned=found[fit.search.key], search=None) if (fit := distinct[key]).search else distinct[key]
            for key in left
        ]
        start = said = time.perf_counter()
        for count, (i, table) in enumerate(spread_out(Fit.run, ready, "Fitting"), 1):
            self._keep(left[i], table, done)
            if (now := time.perf_counter()) - said > (30 if said == start else 120):
                stage(
                    f"{count:,} done. At this pace the rest take {_spoken((now - start) / count * (len(left) - count))}"
                )
                said = now
        return [done[fit.key] for fit in fits], found

    def _path(self, key: str, suffix: str) -> Path | None:
        # Another release may fit the same job otherwise.
        return self.folder and self.folder / f"{version('rootzone')}-{key[:32]}.{suffix}"

    def _kept(self, key: str, suffix: str) -> Path | None:
        return path if (path := self._path(key, suffix)) and path.is_file() else None

    def _keep(self, key: str, table: pl.DataFrame, done: dict[str, pl.DataFrame]) -> None:
        done[key] = table
        if path := self._path(key, "parquet"):
            with staged(path) as new:
                table.write_parquet(new)

    def _announce(self, left: list[Fit], searches: list[Search], done: dict[str, pl.DataFrame]) -> None:
        """The estimate is from the start of one fit of each model. One that ends meanwhile is kept."""
        trials = sum(search.trials for search in searches)
        stage(
            f"{len(left):,} fits{f' and {trials:,} trials' * bool(trials)} to "
            f"do{f', and {len(done):,} done before' * bool(done)}"
        )
        seconds = {}
        for name, fit in {fit.study.model.name: fit for fit in reversed(left)}.items():
            seconds[name], table = _pace(fit)
            if table is not None and not fit.search:
                self._keep(fit.key, table, done)
        total = sum(seconds[fit.study.model.name] for fit in left if fit.key not in done)
        total += sum(seconds.get(search.job.name, 0) * search.trials for search in searches)
        if left:
            stage(f"That takes about {_spoken(total / cores())}, or less where training stops early")


def _search(task: tuple[Job, int, Path | None]) -> dict[str, object]:
    return tuned(*task)


def _pace(fit: Fit) -> tuple[float, pl.DataFrame | None]:
    """Seconds for the whole fit, and its result if it ran to the end."""
    marks: list[tuple[float, float]] = []

    def watcher(done: float, _: float | None) -> None:
        marks.append((time.perf_counter(), done))  # the first comes after the imports
        if done < 0.5 and done > marks[0][1] and marks[-1][0] - marks[0][0] > _PROBE_SECONDS:
            raise _Timed

    start = time.perf_counter()
    try:
        with watch.watching(watcher):
            table = fit.run()
    except _Timed:
        return (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1]), None
    return time.perf_counter() - (marks[0][0] if marks else start), table


def _spoken(seconds: float) -> str:
    return (
        f"{seconds / 3600:.1f} h"
        if seconds > 5400
        else f"{seconds / 60:.0f} min"
        if seconds > 90
        else f"{max(1, seconds):.0f} s"
    )
