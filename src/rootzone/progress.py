"""Progress, on standard error. Bars show only on a terminal."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

T = TypeVar("T")


@cache
def console() -> Console:
    return Console(stderr=True, highlight=False)


def track(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield `items` under a bar. Bars may nest."""
    if not console().is_terminal:
        yield from items
        return
    with Progress(console=console(), transient=True) as bar:
        yield from bar.track(items, description=escape(label))


def stage(text: str) -> None:
    """Say what long step starts now. Unlike a bar, this stays in a log."""
    console().print(text, style="dim", markup=False, soft_wrap=True)
