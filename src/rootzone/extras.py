"""Libraries that only some users install."""

from collections.abc import Iterator
from contextlib import contextmanager

from rootzone.errors import RootzoneError


class MissingExtra(RootzoneError):
    """No fault of any one file, so a batch stops at it."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around imports: a library that is missing becomes the line that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"This needs rootzone's extra '{extra}' ({error.name} is missing). In rootzone's folder, run: "
            f'pip install ".[{extra}]"'
        ) from None
