"""The joiner's first stage: predictions and labels become entries, partitioned by id."""

import zlib

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record
from stream_nb.common.values import read_tenant, require_scalar, required_id
from stream_nb.formats.events.fields import WHOLE_EVENT, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.service.codecs import event_source, prediction_reader
from stream_nb.service.joining.entries import Entry, LateLabel, ServedEvent, encode_entry
from stream_nb.service.settings import Settings

_MOST_AHEAD = 3_600_000  # as Kafka 4 allows; an entry from further ahead would never expire


def partition_of(name: str, partitions: int) -> int:
    return zlib.crc32(name.encode()) % partitions


class Intake:
    def __init__(self, settings: Settings, partitions: int, max_bytes: int) -> None:
        self._id_field, self._labels = settings.id, settings.topic("labels")
        self._keep, self._tenant_field = settings.joiner.keep, settings.model_schema.tenant
        self._queue, self._partitions = settings.topic("joiner_queue"), partitions
        self._events = EventReader(settings.model_schema, settings.id)
        self._source, self._predictions = event_source(settings), prediction_reader(settings)
        # Leave room: matching adds a label and a key to an entry, and by then it is too late to
        # reject the record.
        self._most_bytes = max_bytes // 2 - 2048

    def read(self, record: Record, now: int) -> Entry | None:
        """The record's entry, or None to skip it. Raises `BadEvent` if it can never be joined."""
        is_label = record.topic == self._labels
        entry = self._read_label(record) if is_label else self._read_prediction(record)
        if entry and not 0 <= entry.time <= now:
            entry.time = max(0, min(entry.time, now + _MOST_AHEAD))
        return entry

    def enqueue(self, entry: Entry) -> Output:
        value = encode_entry(entry)
        if len(value) > self._most_bytes:
            raise BadEvent("too-large", f"a joiner keeps up to {self._most_bytes:,} bytes of it")
        partition = partition_of(entry.join_key, self._partitions)
        return Output(self._queue, entry.id.encode(), value, None, partition)

    def _read_label(self, record: Record) -> LateLabel | None:
        if (part := self._source.read_label(record, self._events)) is None:
            return None
        event, withdraws = part
        tenant = self._events.tenant(event) if self._tenant_field else None
        late = LateLabel(
            FORMAT,
            required_id(field(event, self._id_field), self._id_field),
            record.time,
            None if withdraws else self._events.label(event),
            record.partition,
            record.offset,
            record.key,
            record.value or b"",
            tuple(record.headers or ()),
            tenant,
        )
        if not withdraws:
            spelling = self._events.spelling(field(event, self._events.schema.label or ""))
            late.spelling = None if spelling == late.label else spelling
        return late

    def _read_prediction(self, record: Record) -> ServedEvent:
        served = self._predictions.read(record)
        for raw in served.attributes.values():
            if type(raw) is not str:
                for value in raw if isinstance(raw, list) else [raw]:  # a set's value is a list
                    require_scalar(value)
        name = required_id(served.id, self._id_field)
        kept = served.kept or {}
        more = {name: kept[name] for name in kept if self._keep == "all" or name in self._keep}
        if isinstance(rest := more.pop(WHOLE_EVENT, None), dict):
            more = rest | more
        fields = more | {self._id_field: served.id} | served.attributes
        answer, unlisted = (served.prediction, served.probabilities), served.unlisted_probability
        event = ServedEvent(FORMAT, name, served.time, fields, *answer, unlisted=unlisted)
        if self._tenant_field:
            event.tenant = read_tenant(served.tenant or None, self._tenant_field)
            event.fields[self._tenant_field] = event.tenant
        return event
