"""A gantry's PLC, served over Modbus TCP on loopback. It is the program that `docs/rig.md` asks of a real one."""

import asyncio
import math
import struct
import threading
import time
from collections.abc import Coroutine
from typing import Any, NamedTuple, Self

from rootzone.extras import needing
from rootzone.study.live.capture import AXES, Point

with needing("live"):
    from pymodbus.server import ModbusTcpServer
    from pymodbus.simulator import DataType, SimData, SimDevice

# Holding registers. Lengths are signed 32-bit millimetres, high word first, and the speed is in mm/s.
_TARGET, _SPEED, _GO, _STOP, _HEARTBEAT, _POSITION, _ARRIVED, _COUNT = 0, 6, 7, 8, 9, 10, 16, 17
_NAMES = {_TARGET + 2 * i: f"target.{axis}" for i, axis in enumerate(AXES)}
_NAMES |= {_SPEED: "speed", _GO: "go", _STOP: "stop", _HEARTBEAT: "heartbeat"}
_MM = 0.001
PAPER_SPAN = (18.0, 4.0, 2.1)
"""In metres, of the water-stress paper's gantry."""
_REMEMBERED = 10_000


class Write(NamedTuple):
    name: str
    words: tuple[int, ...]


class Move(NamedTuple):
    target: Point
    speed: float


class Plc:
    """Moves in straight lines, `faster` times as fast as it is told. It knows no limits, so tests see any excess."""

    def __init__(self, faster: float = 1.0, start: Point = (0.0, 0.0, 0.0), watchdog: float = 5.0) -> None:
        self.faster, self.watchdog = faster, watchdog
        self.writes: list[Write] = []
        """What it was last told, but for the heartbeat."""
        self.moves: list[Move] = []
        self.jammed = False
        """It tries to move, and cannot."""
        self.stuck_arrived = False
        """A fault of its program: `arrived` is always on."""
        self.port = 0
        self._position, self._arrived = start, False
        self._move: Move | None = None
        self._held = [0] * _COUNT
        self._then = self._beat = time.monotonic()
        self._lock = threading.RLock()
        self._server: ModbusTcpServer | None = None

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulated PLC", daemon=True)
        self._thread.start()
        self.plug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def settings(self, **changes: Any) -> dict[str, Any]:
        """The table `[live.capture.gantry]` that matches it."""

        def axes(first: int) -> dict[str, Any]:
            return {axis: {"address": first + 2 * i, "type": "int32", "scale": _MM} for i, axis in enumerate(AXES)}

        flags = {"go": _GO, "stop": _STOP, "heartbeat": _HEARTBEAT, "arrived": _ARRIVED}
        return {
            "link": {"host": "127.0.0.1", "port": self.port, "timeout": "3s"},
            "limits": {axis: [0.0, span] for axis, span in zip(AXES, PAPER_SPAN, strict=True)},
            "settle": f"{2 / self.faster:.3f}s",
            "registers": {
                "target": axes(_TARGET),
                "position": axes(_POSITION),
                "speed": {"address": _SPEED, "type": "uint16", "scale": _MM},
                **{name: {"address": address} for name, address in flags.items()},
            },
        } | changes

    @property
    def position(self) -> Point:
        with self._lock:
            self._advance()
            return self._position

    @property
    def moving(self) -> bool:
        with self._lock:
            self._advance()
            return self._move is not None

    def push(self, point: Point) -> None:
        """Put it somewhere, as a hand or a slipping belt would."""
        with self._lock:
            self._advance()
            self._position = point

    def plug(self) -> None:
        """Answer on the port that it had, or on a free one."""
        self._await(self._listen())

    def unplug(self) -> None:
        """Drop the network. The PLC itself runs on."""
        self._await(self._hang_up())

    def _await(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _listen(self) -> None:
        block = SimData(0, count=_COUNT, datatype=DataType.REGISTERS)
        self._server = ModbusTcpServer(SimDevice(1, block, action=self._serve), address=("127.0.0.1", self.port))
        await self._server.serve_forever(background=True)
        listener: Any = self._server.transport
        self.port = listener.sockets[0].getsockname()[1]

    async def _hang_up(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.shutdown()
            await asyncio.sleep(0)  # asyncio closes sockets on its next round

    async def _serve(
        self, code: int, first: int, address: int, count: int, registers: list[int], values: list[Any] | None
    ) -> None:
        """pymodbus calls this before each read and write."""
        with self._lock:
            self._advance()
            if values:
                self._receive(address, values)
            self._held[_POSITION:_ARRIVED] = struct.unpack(
                ">6H", struct.pack(">3i", *(round(one / _MM) for one in self._position))
            )
            self._held[_ARRIVED] = int(self._arrived or self.stuck_arrived)
            registers[:_COUNT] = self._held

    def _receive(self, address: int, words: list[int]) -> None:
        held, before = self._held, self._held.copy()
        held[address : address + len(words)] = words
        if address != _HEARTBEAT:
            self.writes.append(Write(_NAMES.get(address, str(address)), tuple(words)))
        if held[_HEARTBEAT] != before[_HEARTBEAT]:
            self._beat = self._then
        if not held[_GO]:
            self._arrived = False
        if held[_STOP]:
            self._move = None
        elif held[_GO] and not before[_GO]:
            x, y, z = (one * _MM for one in struct.unpack(">3i", struct.pack(">6H", *held[_TARGET:_SPEED])))
            self._move, self._beat = Move((round(x, 3), round(y, 3), round(z, 3)), held[_SPEED] * _MM), self._then
            self.moves.append(self._move)
        del self.writes[:-_REMEMBERED], self.moves[:-_REMEMBERED]  # a demo may run for days

    def _advance(self) -> None:
        """Motion is worked out when somebody looks, so it does not depend on how often a thread gets its turn."""
        then, self._then = self._then, time.monotonic()
        if not (move := self._move):
            return
        starved = self._beat + self.watchdog
        step = 0.0 if self.jammed else move.speed * self.faster * max(min(self._then, starved) - then, 0)
        if step >= (left := math.dist(self._position, move.target)):
            self._position, self._move, self._arrived = move.target, None, bool(self._held[_GO])
            return
        x, y, z = (a + (b - a) * step / left for a, b in zip(self._position, move.target, strict=True))
        self._position, self._move = (x, y, z), move if self._then < starved else None
