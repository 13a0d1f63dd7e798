"""Trying again, less and less often."""

import threading
import time
from collections.abc import Iterator

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0
"""In seconds."""


def attempts(stop: threading.Event) -> Iterator[None]:
    """Yields until `stop` is set, with a pause that doubles after each turn. A turn that lasted starts it afresh."""
    pause = FIRST_PAUSE
    while not stop.is_set():
        started = time.monotonic()
        yield
        # Not on connecting: a peer that accepts and then drops every connection would be hammered.
        if time.monotonic() - started > LONGEST_PAUSE:
            pause = FIRST_PAUSE
        stop.wait(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
