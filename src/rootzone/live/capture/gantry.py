"""A three-axis gantry behind a PLC's Modbus registers. `docs/rig.md` gives the PLC's side of the handshake."""

import math
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rootzone.errors import RootzoneError
from rootzone.extras import needing
from rootzone.live.modbus_link import Client, connected
from rootzone.study.live.capture import AXES, Flag, GantrySettings, Point, Register
from rootzone.study.live.modbus import FORMATS
from rootzone.study.section import duration

with needing("live"):
    from pymodbus import ModbusException

_POLL_SECONDS = 0.05
_PLACE = "`live.capture.gantry`"


class Aborted(Exception):
    """The job was called off."""


class Unreachable(RootzoneError):
    """The PLC gave no answer, or refused a request."""


def encoded(register: Register, count: float) -> list[int]:
    packed = struct.pack(f">{FORMATS[register.type]}", count)
    words: list[int] = list(struct.unpack(f">{register.words}H", packed))
    return words[::-1] if register.word_order == "little" else words


def decoded(register: Register, words: list[int]) -> float:
    packed = struct.pack(f">{register.words}H", *(words[::-1] if register.word_order == "little" else words))
    return float(struct.unpack(f">{FORMATS[register.type]}", packed)[0] * register.scale)


def counted(register: Register, value: float, low: float, high: float) -> float:
    """The register's count that is nearest to `value`, of those from `low` to `high`: rounding never passes a limit."""
    if not register.resolution:
        return value / register.scale
    # Six places, so that 0.02 / 0.001 is 20 and not just under it.
    first, last = sorted(round(end / register.scale, 6) for end in (low, high))
    return min(max(round(value / register.scale), math.ceil(first)), math.floor(last))


def route(settings: GantrySettings, start: Point, target: Point) -> list[Point]:
    """Up, across and down where there is a safe height, without the legs that lead nowhere."""
    corners = [target]
    if settings.safe_height is not None and not near(settings, start, (target[0], target[1], start[2])):
        # A reported position may lie a hair outside the limits, and a target may not.
        x, y, z = (min(max(one, low), high) for one, (low, high) in zip(start, settings.limits.each, strict=True))
        height = max(settings.safe_height, z, target[2])
        corners = [(x, y, height), (target[0], target[1], height), target]
    legs = [start]
    for corner in corners:
        legs += [corner] * (not near(settings, legs[-1], corner))
    return legs[1:]


def near(settings: GantrySettings, one: Point, other: Point) -> bool:
    return all(abs(a - b) <= settings.tolerance for a, b in zip(one, other, strict=True))


def spoken(point: Point) -> str:
    return f"({point[0]:g}, {point[1]:g}, {point[2]:g}) m"


class Gantry:
    """One thread travels, and another may halt. They share one connection, as a serial line or a small PLC has one."""

    def __init__(self, settings: GantrySettings) -> None:
        self.settings = settings
        self.position: Point | None = None
        """As last reported."""
        self.under_way = False
        """A `go` may have reached the PLC, and neither an arrival nor a stop has been confirmed since."""
        self._asked, self._delivered = 0, 0
        self._client: Client | None = None
        self._line = threading.RLock()
        self._timeout = duration(settings.timeout).total_seconds()

    @property
    def owes_halt(self) -> bool:
        return self._asked != self._delivered

    def ask_halt(self) -> None:
        """Never waits for the line. No move starts until `halt` has delivered the stop."""
        self._asked += 1

    def halt(self) -> None:
        """Deliver the stop that is owed, if any. One that is asked for meanwhile stays owed."""
        with self._line:
            if (asked := self._asked) != self._delivered:
                self._set(self.settings.registers.stop, True)
                self._set(self.settings.registers.go, False)
                self._delivered, self.under_way = asked, False

    def close(self) -> None:
        with self._line:
            client, self._client = self._client, None
            if client:
                client.close()

    def locate(self) -> Point:
        x, y, z = (decoded(one, self._read(one)) for one in self.settings.registers.position.each)
        self.position = (x, y, z) if math.isfinite(x + y + z) else None
        if breach := self.settings.limits.breach((x, y, z), slack=self.settings.tolerance):
            raise RootzoneError(
                f"{_PLACE}: the PLC reports that {breach}. Bring the gantry back with the PLC's own controls, "
                "or correct `registers.position`."
            )
        return x, y, z

    def travel(self, target: Point, abort: threading.Event) -> None:
        """Returns once the gantry stands settled at `target`. If it raises, the caller must see to a halt."""
        start = self.locate()
        if not (legs := route(self.settings, start, target)):
            return
        for leg in legs:
            self._start(leg, abort)
            self._await_arrival(leg, abort)
        if abort.wait(duration(self.settings.settle).total_seconds()):
            raise Aborted
        if not near(self.settings, here := self.locate(), legs[-1]):
            raise RootzoneError(
                f"{_PLACE}: it arrived at {spoken(target)} and then drifted to {spoken(here)}. Check its brakes."
            )

    def _start(self, target: Point, abort: threading.Event) -> None:
        settings, registers = self.settings, self.settings.registers
        if breach := settings.limits.breach(target):
            raise RootzoneError(f"{_PLACE}: the target's {breach}. Correct the position or the limits.")
        self._release(abort)
        values = {"speed": (registers.speed, counted(registers.speed, settings.speed, 0, settings.speed_limit))}
        for axis, register, value, ends in zip(AXES, registers.target.each, target, settings.limits.each, strict=True):
            values[f"target.{axis}"] = register, counted(register, value, *ends)
        for name, (register, count) in values.items():
            with self._unless(abort):
                self._write(register, words := encoded(register, count))
            if self._read(register) != words:
                raise RootzoneError(
                    f"{_PLACE}: `registers.{name}` does not keep what was written to it. Check its `address`, "
                    "and that nothing else writes there."
                )
        with self._unless(abort):
            self._set(registers.stop, False)
        with self._unless(abort):
            self.under_way = True
            self._set(registers.go, True)

    def _release(self, abort: threading.Event) -> None:
        """Once the last move's flag has been seen off, the next that comes on belongs to this move."""
        with self._unless(abort):
            self.halt()
            self._set(self.settings.registers.go, False)
        deadline = time.monotonic() + self._timeout
        while self._read(self.settings.registers.arrived)[0]:
            if time.monotonic() > deadline:
                raise RootzoneError(f"{_PLACE}: `arrived` stays on. Have the PLC clear it whenever `go` is off.")
            if abort.wait(_POLL_SECONDS):
                raise Aborted

    def _await_arrival(self, target: Point, abort: threading.Event) -> None:
        settings, registers = self.settings, self.settings.registers
        mark, marked, beat = self.locate(), time.monotonic(), False
        # The sum, for a PLC that moves one axis after another.
        deadline = marked + sum(abs(a - b) for a, b in zip(mark, target, strict=True)) / settings.speed + self._timeout
        while True:
            with self._unless(abort):
                if registers.heartbeat:
                    self._set(registers.heartbeat, beat := not beat)
                arrived = self._read(registers.arrived)[0]
            here, now = self.locate(), time.monotonic()
            if arrived and near(settings, here, target):
                break
            if not near(settings, here, mark):
                mark, marked = here, now
            # A long move takes a quarter of an hour: a gantry that is stuck must not push for all of it.
            if now > min(deadline, marked + self._timeout):
                raise RootzoneError(
                    f"{_PLACE}: it did not arrive at {spoken(target)} in time, and stands at {spoken(here)}. "
                    "Look for an obstacle or a fault of the drives, or raise `timeout`."
                )
            abort.wait(_POLL_SECONDS)
        self._set(registers.go, False)
        self.under_way = False

    @contextmanager
    def _unless(self, abort: threading.Event) -> Iterator[None]:
        """The check and the request are one step, so that no `go` can follow the stop of an aborted job."""
        with self._line:
            if abort.is_set():
                raise Aborted
            yield

    def _set(self, flag: Flag, on: bool) -> None:
        self._write(flag, [int(on)])

    def _write(self, where: Flag, words: list[int]) -> None:
        if where.table == "coil":
            self._ask("write_coil", where, value=bool(words[0]))
        elif len(words) == 1:
            self._ask("write_register", where, value=words[0])
        else:  # in one request, so that the PLC never sees half a number
            self._ask("write_registers", where, values=words)

    def _read(self, where: Flag) -> list[int]:
        if where.table in {"coil", "discrete"}:
            words = self._ask("read_coils" if where.table == "coil" else "read_discrete_inputs", where).bits[:1]
        else:
            words = self._ask(f"read_{where.table}_registers", where, count=where.words).registers
        if len(words) != where.words:
            raise Unreachable(f"{_PLACE}: the answer for address {where.address} has the wrong length. Check the link.")
        return [int(word) for word in words]

    def _ask(self, request: str, where: Flag, **arguments: Any) -> Any:
        link = self.settings.link
        with self._line:
            try:
                self._client = self._client or connected(link)
                answer = getattr(self._client, request)(where.address, device_id=self.settings.id, **arguments)
            except RootzoneError as error:
                raise Unreachable(f"{_PLACE}: {error}") from None
            except (ModbusException, OSError):
                self.close()  # a late answer must not pass for the next request's
                raise Unreachable(
                    f"{_PLACE}: the PLC at {link.label} does not answer. Check its power, its cable and its `id`."
                ) from None
        if answer.isError():
            raise Unreachable(
                f"{_PLACE}: the PLC refuses address {where.address} of the table '{where.table}', with Modbus "
                f"exception {answer.exception_code}. Check `registers` and `id` against its program."
            )
        return answer
