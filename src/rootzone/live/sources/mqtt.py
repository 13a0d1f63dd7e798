"""Collecting from an MQTT broker. A message is acknowledged only once its readings are on the disk."""

import zlib
from collections.abc import Iterator

from rootzone.errors import RootzoneError
from rootzone.live.backoff import attempts
from rootzone.live.context import Context
from rootzone.live.mqtt_link import SIGNATURE, Connection, Message, Stopped, connected, identity
from rootzone.live.sources.batches import add_each
from rootzone.live.sources.payloads import names_in, readings, subscription
from rootzone.samples.clock import HOUR
from rootzone.store import Reading
from rootzone.study.live.mqtt import Broker, Topic

MOST_MESSAGES = 500
"""In one commit."""
_SLOTS = 64
"""Batches whose stamps are kept: more than a broker leaves unacknowledged, and too few for its 65,535 ids to repeat."""


def run(name: str, settings: Broker, context: Context) -> None:
    if not settings.topics:
        context.stop.wait()
        return
    collector = _Collector(name, settings, context)
    for _ in attempts(context.stop):
        try:
            with connected(settings, context, settings.client_id or identity(name, "in", context)) as connection:
                collector.run(connection)
        except Stopped:
            return
        except RootzoneError as error:
            context.health[name] = str(error)


class _Stamps:
    """Times of arrival, for messages that carry none.

    They reach the disk before their readings do. A message that comes again, because its acknowledgement was lost or
    the process died, so gets the time that it had, and the store takes it for the repeat that it is.
    """

    def __init__(self, name: str, context: Context) -> None:
        self.context, self.topic, self.last = context, f"mqtt stamps/{name}", 0
        kept = context.store.notes(self.topic).values()
        self.batches: list[tuple[int, dict[str, int]]] = sorted(map(tuple, kept), key=lambda batch: batch[0])
        self.fresh: dict[str, int] = {}

    def of(self, message: Message) -> int:
        key = f"{message.mid} {zlib.crc32(message.payload, zlib.crc32(message.topic.encode())):x}"
        earlier = (stamps[key] for _, stamps in reversed(self.batches) if key in stamps)
        if not message.dup or (stamp := next(earlier, None)) is None:
            # Two messages never share a stamp, or one would replace the other; unless the clock was set back.
            now = self.context.now()
            stamp = self.last = self.last + 1 if 0 <= self.last - now < 1_000_000 else now
        if message.qos:
            self.fresh[key] = stamp
        return stamp

    def save(self) -> None:
        if self.fresh:
            batch = (self.batches[-1][0] + 1 if self.batches else 0, self.fresh)
            self.context.store.note(self.topic, str(batch[0] % _SLOTS), batch)
            self.batches, self.fresh = [*self.batches[1 - _SLOTS :], batch], {}


class _Collector:
    def __init__(self, name: str, settings: Broker, context: Context) -> None:
        self.name, self.rules, self.context = name, settings.topics, context
        self.stamps = _Stamps(name, context)
        self.faults: dict[str, tuple[int, int, str]] = {}
        """By rule: how many bad messages, and the last one's time and problem."""
        self.refused: list[str] = []

    def run(self, connection: Connection) -> None:
        self._subscribe(connection)
        self._report()
        self.context.health[self.name] = None
        while not self.context.stop.is_set():
            batch = _batch(connection)
            self._keep(batch)
            for message in batch:
                connection.client.ack(message.mid, message.qos)
            self._report()

    def _subscribe(self, connection: Connection) -> None:
        store, filters = self.context.store, sorted({subscription(rule.topic) for rule in self.rules.values()})
        # The session remembers what an earlier version of the study subscribed to.
        if old := sorted(set(store.notes("mqtt topics").get(self.name, ())) - set(filters)):
            connection.client.unsubscribe(old)
        self.refused = connection.subscribe(filters)
        store.note("mqtt topics", self.name, filters)

    def _keep(self, batch: list[Message]) -> None:
        found: dict[tuple[int, str], list[Reading]] = {}
        problems: dict[tuple[int, str], str] = {}
        timezone = self.context.study.timezone
        for i, message in enumerate(batch):
            for key, rule, names in self._rules_for(message):
                arrived = self.context.now() if rule.time else self.stamps.of(message)
                found[i, key], problem = readings(rule, names, bytes(message.payload), arrived, timezone)
                if problem:
                    problems[i, key] = problem
        self.stamps.save()
        for (i, key), problem in sorted((problems | add_each(self.context.store, found)).items()):
            count = self.faults[key][0] if key in self.faults else 0
            self.faults[key] = count + 1, self.context.now(), f"{batch[i].topic[:100]!r}: {problem}"

    def _rules_for(self, message: Message) -> Iterator[tuple[str, Topic, dict[str, str]]]:
        try:
            topic = message.topic
        except UnicodeDecodeError:  # no pattern can match it
            return
        if not message.payload.startswith(SIGNATURE):
            for key, rule in self.rules.items():
                # The retain flag marks an old message that is sent on subscribing, and nothing tells how old.
                if (rule.time or not message.retain) and (names := names_in(topic, rule.topic)) is not None:
                    yield key, rule, names

    def _report(self) -> None:
        now = self.context.now()
        self.faults = {key: fault for key, fault in self.faults.items() if now - fault[1] < HOUR}
        for key, rule in self.rules.items():
            words = None
            if subscription(rule.topic) in self.refused:
                words = (
                    f"the broker refuses to send '{subscription(rule.topic)}'. Allow it in the broker's access list."
                )
            elif key in self.faults:
                count, _, last = self.faults[key]
                words = f"{count:,} bad message{'s' * (count > 1)}. The last, on {last}"
            self.context.health[f"{self.name}/{key}"] = words


def _batch(connection: Connection) -> list[Message]:
    """Wait a little for a message, and take those right behind it too, so that they share a commit."""
    inbox, before = connection.inbox, -1
    try:
        connection.pump(0 if inbox else 0.1)
        while inbox and before < len(inbox) < MOST_MESSAGES:
            before = len(inbox)
            connection.pump(0.002)
    except RootzoneError:
        if not inbox:  # what came with QoS 0 will not come again; the next call meets the broken connection too
            raise
    connection.inbox = []
    return inbox
