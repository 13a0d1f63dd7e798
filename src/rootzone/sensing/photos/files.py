"""Knowing a photo by its content."""

from pathlib import Path

from rootzone.cache import digest


def content(path: Path) -> str | None:
    """None for what is missing, closed to us, or no plain file: a pipe or a device may never end."""
    try:
        return digest(path) if path.is_file() else None
    except OSError:
        return None
