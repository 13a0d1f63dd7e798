"""Results that are slow to compute, kept by the content that they came from. The folder may be deleted at any time."""

import atexit
import hashlib
import os
import shutil
import tempfile
import time
from functools import cache
from pathlib import Path

_SMALL = 1_000_000
_SETTLED = 2 * 10**9
"""Nanoseconds. Some file systems round times this far, so a file as fresh as this could change and keep its time."""


def entry(kind: str, *parts: object) -> Path:
    """The place of the result that `parts` determine."""
    key = hashlib.sha256(repr(parts).encode()).hexdigest()
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rootzone"
    return _writable(Path(os.environ.get("ROOTZONE_CACHE") or default)) / kind / key[:2] / key[2:40]


@cache
def _writable(folder: Path) -> Path:
    """A run must predict for a user with no home too."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="rootzone-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def keep(path: Path, content: bytes) -> None:
    """Whole or not at all, whoever else is writing it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as new:
        new.write(content)
    Path(new.name).replace(path)


def digest(path: Path) -> str:
    """A file's SHA-256. That of a large one is remembered until the file is touched."""
    seen = path.stat()
    known = entry("digests", str(path.resolve()), seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns, seen.st_ino)
    if seen.st_size > _SMALL and known.is_file():
        return known.read_text()
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if seen.st_size > _SMALL and time.time_ns() - seen.st_ctime_ns > _SETTLED:
        keep(known, found.encode())
    return found


@cache
def code(*packages: str) -> str:
    """A digest of our own source in these folders, so that a result is never served after its method has changed."""
    files = sorted(file for name in packages for file in (Path(__file__).parent / name).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
