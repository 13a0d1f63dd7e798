"""The rounds of a service: run the models on what has come in, and work out what needs attention."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import polars as pl

from rootzone.analysis.drying import dry_times
from rootzone.errors import RootzoneError
from rootzone.live.alerts import alerts
from rootzone.live.arrivals import Arrivals, reads_captures
from rootzone.live.board import Board, Outlook
from rootzone.live.messages import State
from rootzone.live.outlook import outlook
from rootzone.live.running import run_now
from rootzone.live.setup import Setup
from rootzone.quantities import pretty
from rootzone.samples.clock import HOUR, SECOND
from rootzone.store.results import Prediction
from rootzone.store.store import FIRST

T = TypeVar("T")
_LOOK_EVERY = 30
"""Seconds between looks for new captures."""
_SETTLE = 10 * SECOND
"""A round waits this long past its minute, for that minute's readings."""


@dataclass
class Engine:
    setup: Setup
    arrivals: Arrivals
    listeners: list[Callable[[Board], None]] = field(default_factory=list)
    board: Board = field(default_factory=Board)
    _hour: int = -1

    def run(self) -> None:
        context, every = self.setup.context, self.setup.span(self.setup.study.live.every)
        last, looked = -1, 0.0
        while not context.stop.is_set():
            if news := context.news.is_set():
                context.news.clear()
            arrived = False
            if context.study.captures and (news or self.arrivals.waiting or time.monotonic() - looked > _LOOK_EVERY):
                arrived, looked = bool(self.guarded("captures", self.arrivals.take)), time.monotonic()
            if (due := (context.now() - min(_SETTLE, every // 4)) // every) != last or news:
                last = due
                self.round(everything=news)
            elif arrived:
                self.post(self.board.outlook)
            context.news.wait(0.5)

    def guarded(self, name: str, work: Callable[[], T]) -> T | None:
        """One part that fails shows on the dashboard, and the others go on."""
        health = self.setup.context.health
        try:
            found, health[name] = work(), None
        except (RootzoneError, OSError) as error:
            found, health[name] = None, str(error)
        except Exception as error:
            if health.get(name) != (words := f"{type(error).__name__}: {error}"):
                logging.getLogger(__name__).exception("%s failed", name)
            found, health[name] = None, words
        return found

    def round(self, *, everything: bool = False) -> None:
        """Forecasts; and once an hour, or with `everything`, estimates and advice."""
        hour = self.setup.context.now() // HOUR
        hourly, self._hour = everything or hour != self._hour, hour
        self.predict(estimates=hourly)
        if hourly and not self.board.time:  # the sites need not wait for the slow part
            self.post(Outlook(), tell=False)
        self.post(outlook(self.setup, self.guarded) if hourly else self.board.outlook)

    def predict(self, *, estimates: bool) -> None:
        for name, record in self.setup.records.items():
            if record.layout.horizon or (estimates and not reads_captures(self.setup, record)):
                self.guarded(f"run {name}", partial(self._forecast if record.layout.horizon else self._estimate, name))

    def _forecast(self, name: str) -> None:
        self.setup.results.put_forecasts(run_now(self.setup, name))

    def _estimate(self, name: str) -> None:
        self.setup.results.put(run_now(self.setup, name))

    def post(self, ahead: Outlook, *, tell: bool = True) -> None:
        setup, now = self.setup, self.setup.context.now()
        sites, coming = (
            setup.sites(),
            [row for row in setup.results.forecasts() if row.run in setup.records and row.time > now],
        )
        answers = list({row[:3]: row for row in coming}.values())
        for name, record in setup.records.items():
            keys = [
                (site, name, target.name)
                for site in sites
                for target in record.layout.targets
                if not record.layout.horizon
            ]
            answers += [
                _together(rows) for key in keys if (rows := setup.results.predictions(*key, FIRST, now + HOUR, 50))
            ]
        dry = self.guarded("dry times", lambda: self._dry(coming))
        dry = pl.DataFrame() if dry is None else dry
        self.board = Board(
            now, tuple(sites), tuple(map(self._state, answers)), tuple(alerts(setup, answers, dry, ahead)), dry, ahead
        )
        for listener in self.listeners * tell:
            listener(self.board)

    def _dry(self, coming: list[Prediction]) -> pl.DataFrame:
        moment = datetime.fromtimestamp(self.setup.context.now() / SECOND, UTC)
        runs = {(row.site, row.target): row.run for row in reversed(coming)}
        limits = {key: limit for key in runs if (limit := self.setup.study.advice.dry_of(*key, moment)) is not None}
        if not limits:
            return pl.DataFrame()
        rows = [
            (row.site, row.time, row.target, row.value, row.low, row.high)
            for row in coming
            if runs[row.site, row.target] == row.run
        ]
        schema = {"site": pl.String, "time": pl.Int64, "target": pl.String} | dict.fromkeys(
            ["value", "low", "high"], pl.Float64
        )
        table = pl.DataFrame(rows, schema, orient="row")
        return dry_times(table.cast({"time": pl.Datetime("us", "UTC")}), limits, timezone=self.setup.clock.timezone)

    def _state(self, row: Prediction) -> State:
        target = next(one for one in self.setup.records[row.run].layout.targets if one.name == row.target)
        value = row.label or row.value
        return State(
            row.site,
            row.run,
            row.target,
            row.time,
            value,
            row.low,
            row.high,
            pretty(target.unit),
            target.quantity,
            row.note,
        )


def _together(rows: list[Prediction]) -> Prediction:
    """The latest answer. Of an image's leaves, the middle one."""
    latest = [row for row in rows if row.time == rows[-1].time and row.value is not None]
    return sorted(latest, key=lambda row: row.value or 0)[len(latest) // 2] if latest else rows[-1]
