"""Sending events, for `replay` and the Python client."""

import uuid
from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output
from stream_nb.common.values import id_text, required_id
from stream_nb.formats.codecs.json import decode, encode
from stream_nb.formats.events import Event, field
from stream_nb.formats.reader import EventReader
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable

_UNCONFIRMED_RECORDS = 10_000
_UNCONFIRMED_BYTES = 16 * 2**20


class Sender(Closable):
    """Sends to the topic of one role. Of the `sent` records, Kafka has `confirmed` the first."""

    def __init__(self, cluster: Cluster, settings: Settings, role: str) -> None:
        self.topic = ensure_topics(cluster, settings, [role])[role]
        self.sent = self.confirmed = 0
        self.reached: set[str] = set()
        self._settings, self._role = settings, role
        self._events = EventReader(settings.model_schema, settings.id, labeled=role == "labeled")
        self._max_bytes = cluster.max_bytes([self.topic.name])
        self._writer = cluster.writer(self._max_bytes)
        self._run, self._prepared = uuid.uuid4().hex[:12], 0
        self._unconfirmed_bytes = 0

    def prepare(self, event: Event) -> Output:
        """The record for an event, keyed by its id. Raises what would make it a dead letter."""
        if self._role == "labels":
            return self._label_of(event)
        settings = self._settings
        self._prepared += 1
        if self._role == "unlabeled":
            event = _without(event, settings.label)
        key = id_text(field(event, settings.id))
        if key is None and settings.id not in (settings.label, *settings.model_schema.attributes):
            key = f"{self._prepared}-{self._run}"
            event = {settings.id: key} | _without(event, settings.id)
        value = encode(event)
        self._events.check(decode(value))
        return self._record(key, value)

    def send(self, output: Output) -> None:
        self._writer.send([output])
        self.sent += 1
        self.reached.add(output.topic)
        self._unconfirmed_bytes += len(output.value or b"")
        many = self.sent - self.confirmed >= _UNCONFIRMED_RECORDS
        if many or self._unconfirmed_bytes >= _UNCONFIRMED_BYTES:
            self.flush()

    def flush(self) -> None:
        self._writer.flush()
        self.confirmed, self._unconfirmed_bytes = self.sent, 0

    def close(self) -> None:
        self._writer.close()

    def _label_of(self, event: Event) -> Output:
        settings = self._settings
        self._events.label(event)
        key = required_id(field(event, settings.id), settings.id)
        return self._record(
            key, encode({n: field(event, n) for n in (settings.id, settings.label)})
        )

    def _record(self, key: str | None, value: bytes) -> Output:
        output = Output(self.topic.name, key.encode() if key else None, value)
        if output.size() > self._max_bytes:
            raise BadEvent("too-large", f"{self.topic.name} takes {self._max_bytes:,} bytes")
        return output


def _without(event: Event, path: str) -> Event:
    rest: dict[str, Any] = {name: value for name, value in event.items() if name != path}
    head, dot, tail = path.partition(".")
    if dot and isinstance(rest.get(head), dict):
        rest[head] = _without(rest[head], tail)
    return rest
