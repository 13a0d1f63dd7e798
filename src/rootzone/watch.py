"""Letting a caller follow a fit, to time it or to prune it, without every model passing a callback along."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[float, float | None], None]
"""Gets the share of the longest possible fit that is done, and the validation loss. It may raise, to stop the fit."""
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def part(start: float, end: float) -> Iterator[None]:
    """What is reported inside is this stretch of the whole."""
    outer = _watcher.get()
    with watching(outer and (lambda done, loss: outer(start + done * (end - start), loss))):
        yield


def report(done: float, loss: float | None) -> None:
    if watcher := _watcher.get():
        watcher(done, loss)
