"""Triggering one sensor: its command as a child process, or a Python function in its place."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from rootzone.errors import RootzoneError
from rootzone.live.capture.files import Destination, Stop, existing, folder_of, set_aside
from rootzone.live.capture.gantry import Aborted
from rootzone.study.live.capture import SLOT, Command
from rootzone.study.section import duration

Camera = Callable[[Path, str, datetime], object]
"""Writes the capture, given its file, site and time."""
_KEPT_BYTES, _POLL_SECONDS = 400, 0.02


@dataclass(frozen=True)
class Sensor:
    destination: Destination
    trigger: Command | Camera
    home: Path
    """Where its command runs."""

    @property
    def name(self) -> str:
        return self.destination.key

    def plan(self, stop: Stop) -> str:
        file = self.destination.file(stop)
        return f"run {arguments(self.trigger, file, stop)}" if isinstance(self.trigger, Command) else f"write {file}"

    def capture(self, stop: Stop, abort: threading.Event) -> None:
        file, place = self.destination.file(stop), f"`live.capture.commands.{self.name}`"
        if there := existing(file):
            raise RootzoneError(f"{there[0]} is there already, and was left as it is. Check this computer's clock.")
        folder_of(file).mkdir(parents=True, exist_ok=True)
        try:
            if isinstance(self.trigger, Command):
                run(arguments(self.trigger, file, stop), self.trigger.timeout, self.home, abort, place)
            else:
                self.trigger(file, stop.site, stop.time)
            if not any(one.is_file() and one.stat().st_size for one in existing(file)):
                raise RootzoneError(f"{place}: it ended well, but wrote nothing to {file}. Have it write to {{file}}.")
        except Exception:
            set_aside(file)
            raise


def arguments(command: Command, file: Path, stop: Stop) -> list[str]:
    """In one pass, so that nothing that was filled in is taken for a slot."""
    values = {"file": file, "folder": folder_of(file), "site": stop.site, "time": stop.time.isoformat(), "id": stop.id}
    return [SLOT.sub(lambda slot: slot[1] or str(values.get(slot[2], slot[0])), one) for one in command.run]


def run(words: list[str], timeout: str, folder: Path, abort: threading.Event, place: str) -> None:
    """However it ends, nothing of its process group is left to write on."""
    try:
        process = subprocess.Popen(
            words,
            bufsize=0,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise RootzoneError(
            f"{place}: '{words[0]}' cannot be started ({error.strerror}). Install it, or give its whole path."
        ) from None
    tail, deadline = bytearray(), time.monotonic() + duration(timeout).total_seconds()
    reader = threading.Thread(target=_keep_tail, args=(process.stdout, tail), daemon=True)
    try:
        reader.start()
        while (code := process.poll()) is None and time.monotonic() < deadline:
            if abort.wait(_POLL_SECONDS):
                raise Aborted
    finally:
        _kill(process)
    if code != 0:
        reader.join(1)  # a daemon that left the group may hold the pipe open
        raise RootzoneError(f"{place}: {_failure(code, timeout, bytes(tail))}")


def _failure(code: int | None, timeout: str, tail: bytes) -> str:
    text = " ".join("".join(c if c.isprintable() else " " for c in tail.decode(errors="replace")).split())
    said = f", after saying '{text}'" if text else ""
    if code is None:
        return f"it took over {timeout} and was ended{said}. Check the sensor, or raise `timeout`."
    return f"it failed with exit status {code}{said}. Check the sensor, and try the command by hand."


def _keep_tail(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(65_536):
            tail[:] = (tail + chunk)[-_KEPT_BYTES:]


def _kill(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    # A process that hangs in a camera's driver outlives even that.
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
