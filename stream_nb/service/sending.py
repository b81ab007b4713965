"""Sending events to their topics, for `replay`, `seed` and the Python client."""

import uuid

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output
from stream_nb.common.times import ROW_NUMBER
from stream_nb.common.values import id_text, required_id
from stream_nb.formats.events.codecs.json import decode, encode
from stream_nb.formats.events.fields import Event, field, without_field
from stream_nb.formats.events.headers import row_headers
from stream_nb.formats.events.reader import EventReader, counts_rows
from stream_nb.service.codecs import event_source
from stream_nb.service.row_counter import RowCounter
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable

_ROOM_FOR_A_ROW = 64  # bytes


class Preparer:
    """Checks events, and turns them into records for the topic of one role."""

    def __init__(self, settings: Settings, role: str, max_bytes: int) -> None:
        self._settings, self._role, self._max_bytes = settings, role, max_bytes
        self._topic, self._source = settings.topic(role), event_source(settings)
        schema = settings.model_schema
        if counts_rows(schema):  # An event gets its row as it is sent, so none is asked of it.
            schema = schema.model_copy(update={"half_life": None})
            self._max_bytes -= _ROOM_FOR_A_ROW
        self._events = EventReader(schema, settings.id_column, role == "labeled")
        self._run, self._prepared = uuid.uuid4().hex[:12], 0

    def prepare(self, event: Event) -> Output:
        """Make an event's record, keyed by its id. Raise if it would become a dead letter."""
        if self._role == "labels":
            return self._label_of(event)
        settings, id_field = self._settings, self._settings.id_column
        self._prepared += 1
        if ROW_NUMBER in event:  # Its place in a file says nothing of its place in the topic.
            event = without_field(event, ROW_NUMBER)
        if self._role == "unlabeled":
            event = without_field(event, settings.label)
        value, key = encode(event), None
        for part in self._source.parts(decode(value), self._events):
            self._events.check(part.event)
            key = id_text(field(part.event, id_field))
        if key is None and id_field not in (settings.label, *settings.model_schema.attributes):
            if self._source.envelope and self._source.envelope.wraps(event):
                return self._record(settings.name, value)  # a row's changes need one partition
            key = f"{self._prepared}-{self._run}"
            value = encode({id_field: key} | without_field(event, id_field))
            decode(value)  # the id may have taken it past the limit
        return self._record(key, value)

    def is_made_up(self, output: Output) -> bool:
        """Whether the event had no id of its own."""
        return output.key in (None, self._settings.name.encode()) or (output.key or b"").endswith(
            self._run.encode()
        )

    def _label_of(self, event: Event) -> Output:
        id_field, label = self._settings.id_column, self._settings.label
        event = self._source.label(event, self._events) or {}
        self._events.label(event)
        key = required_id(field(event, id_field), id_field)
        self._events.tenant(event)
        names = filter(None, (self._events.schema.tenant, id_field, label))
        return self._record(key, encode({name: field(event, name) for name in names}))

    def _record(self, key: str | None, value: bytes) -> Output:
        output = Output(self._topic, key.encode() if key else None, value)
        if output.size() > self._max_bytes:
            raise BadEvent("too-large", f"{self._topic} takes {self._max_bytes:,} bytes")
        return output


_UNCONFIRMED_RECORDS = 10_000
_UNCONFIRMED_BYTES = 16 * 2**20


class Sender(Closable):
    """Sends to the topic of one role. Kafka has the first `confirmed` of the `sent` records."""

    def __init__(self, cluster: Cluster, settings: Settings, role: str) -> None:
        self.topic = ensure_topics(cluster, settings, [role])[role]
        self.sent = self.confirmed = 0
        self.reached: set[str] = set()
        max_bytes = cluster.max_bytes([self.topic.name])
        self.prepare = Preparer(settings, role, max_bytes).prepare
        self._rows = RowCounter(cluster, settings) if role == "labeled" else None
        self._writer = cluster.writer(max_bytes)
        self._unconfirmed_bytes = 0

    def send(self, output: Output) -> None:
        if self._rows and not output.headers:  # A retraction has those of its event.
            output.headers = row_headers(self._rows.next()) or None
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
