"""All parts of a running service, each in a thread of its own, so that none can stall another."""

import logging
import threading
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from rootzone.extras import needing
from rootzone.live.arrivals import Arrivals
from rootzone.live.board import Board
from rootzone.live.context import Context
from rootzone.live.engine import Engine
from rootzone.live.setup import Setup

if TYPE_CHECKING:
    from rootzone.live.capture.rig import Rig

_RESTART_AFTER = 10
"""Seconds."""


class Service:
    """Inside a `with`, it runs. Leaving stops it, and a gantry with it."""

    def __init__(self, context: Context, cameras: Mapping[str, Any] | None = None) -> None:
        self.context, self.setup, live = context, Setup.of(context), context.study.live
        self.engine = Engine(self.setup, Arrivals(self.setup))
        self.rig: Rig | None = None
        self.parts: dict[str, Callable[[], None]] = {"engine": self.engine.run}
        self._threads: list[threading.Thread] = []
        sources: dict[str, Mapping[str, Any]] = {"modbus": live.modbus, "mqtt": live.mqtt, "folder": live.folders}
        with needing("live"):
            for module, tables in sources.items():
                for name, settings in tables.items():
                    if getattr(settings, "topics", True):
                        run = import_module(f"rootzone.live.sources.{module}").run
                        self.parts[f"{module} {name}"] = partial(run, name, settings, context)
            for name in (name for name, broker in live.mqtt.items() if broker.publish):
                self._publish(name)
            if live.capture:
                from rootzone.live.capture import rig

                self.rig = rig.Rig(live.capture, context, cameras=cameras)
                self.parts["rig"], self.engine.arrivals.writing = self.rig.run, self.rig.writing

    def _publish(self, name: str) -> None:
        from rootzone.live.publishing import Publisher

        publisher = Publisher(name, self.context.study.live.mqtt[name], self.context)
        self.parts[f"{name} (publishing)"] = publisher.run
        self.engine.listeners.append(lambda board: publisher.publish(board.states, board.alerts))

    @property
    def board(self) -> Board:
        return self.engine.board

    def __enter__(self) -> Self:
        self._threads = [
            threading.Thread(target=self._keep, args=part, name=part[0], daemon=True) for part in self.parts.items()
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.context.stop.set()
        self.context.news.set()
        for thread in self._threads:
            thread.join(15)
        self.context.store.close()

    def _keep(self, name: str, run: Callable[[], None]) -> None:
        context, said = self.context, None
        while not context.stop.is_set():
            try:
                run()
            except Exception as error:
                context.health[name] = str(error) or type(error).__name__
                if said != (said := context.health[name]):
                    logging.getLogger(__name__).exception("%s stopped, and will be started again", name)
            context.stop.wait(_RESTART_AFTER)
