"""What every part of a running service is given."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rootzone.store import Store
from rootzone.study import Study


def wall_clock() -> int:
    return time.time_ns() // 1000


@dataclass(frozen=True)
class Context:
    study: Study
    home: Path
    """The folder that the study's live paths start from."""
    store: Store
    now: Callable[[], int] = wall_clock
    """In microseconds since 1970. A replay has its own."""
    stop: threading.Event = field(default_factory=threading.Event)
    news: threading.Event = field(default_factory=threading.Event)
    """Set it when observations or captures have come that should not wait for the next round."""
    health: dict[str, str | None] = field(default_factory=dict)
    """By the name of a source or one of its probes: what is wrong with it, in words, or None."""
