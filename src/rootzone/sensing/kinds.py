"""The kinds of capture by name. Their libraries are an extra, so each is imported when it is first needed."""

from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from rootzone.extras import needing
from rootzone.sensing.contract import Capture, Measured

_PACKAGES = {"cube": "cubes", "thermal": "thermal", "cloud": "clouds", "leaves": "leaves", "photo": "photos"}


class Kind(Protocol):
    TRAITS: dict[str, str]
    """What each trait is."""

    def measure(self, capture: Capture, settings: Any) -> Measured: ...


def kind_named(name: str) -> Kind:
    with needing("imaging"):
        return cast(Kind, import_module(f"rootzone.sensing.{_PACKAGES[name]}.measure"))


def files_of(kind: str, path: Path) -> tuple[Path, ...]:
    """All the files that `path` stands for, the one to open first."""
    return cast(tuple[Path, ...], getattr(kind_named(kind), "files_of", lambda one: (one,))(path))


def taken(kind: str, path: Path) -> datetime | None:
    """The time in a file's own metadata."""
    return cast(datetime | None, getattr(kind_named(kind), "taken", lambda _: None)(path))
