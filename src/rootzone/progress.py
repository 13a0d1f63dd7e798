"""Progress bars on standard error. They show on a terminal and leave nothing behind in a log."""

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
