"""A source turns a record into events: it applies the codec, the envelope and the transform."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from msgspec import UNSET, structs

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Headers, Record
from stream_nb.common.times import ROW_NUMBER
from stream_nb.common.values import canonical, id_text
from stream_nb.formats.events.codecs.base import Codec
from stream_nb.formats.events.codecs.json import JSON, decode, encode
from stream_nb.formats.events.columns import Columns, Faults, read_each
from stream_nb.formats.events.envelopes import Change, Envelope
from stream_nb.formats.events.envelopes.connect import has_schema, without_schema
from stream_nb.formats.events.envelopes.debezium import INCOMPLETE, PLACEHOLDER
from stream_nb.formats.events.envelopes.rows import deleted_rows, unless_deleted, with_plain_times
from stream_nb.formats.events.fields import Event, field, without
from stream_nb.formats.events.headers import DONE_HEADER, PREPARED_HEADER, RETRACT_HEADER
from stream_nb.formats.events.reader import EventReader

KEY = "@key"
"""The value of the `id` setting that takes the id from the record's key."""
_reading: ContextVar[Record | None] = ContextVar("reading", default=None)


def key_as_id(key: Any, from_connect: bool) -> Any:
    """Turn a record's key into an id. The values of several columns are joined with bars.

    >>> key_as_id('{"id": 7}', True), key_as_id({"shop": "a|b", "order": 7}, False)
    (7, 'a\\\\|b|7')
    """
    key = _connect_key(key) if from_connect else key
    if not isinstance(key, dict):
        return key
    if len(key) == 1:
        return next(iter(key.values()))
    parts = (id_text(value) or "" for value in key.values())
    return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def _connect_key(key: Any) -> Any:
    if not (isinstance(key, str) and key.startswith("{")):
        return key
    try:
        key = decode(key.encode())
    except BadEvent as error:
        raise BadEvent("bad-key", f"in the key, {error}") from None
    return without_schema(key) if has_schema(key) else key


class Call(NamedTuple):
    """A call of a transform: when it began by the monotonic clock, and the record being read."""

    began: float
    record: Record | None


class Transform:
    running: ClassVar[dict[int, Call]] = {}
    """The call that each thread is in, for a watchdog to see."""

    def __init__(self, function: Callable[[Event], Any]) -> None:
        self._function = function

    def __call__(self, event: Event) -> Event | None:
        """Transform an event, or return None to skip it. Any error becomes a `BadEvent`."""
        thread = threading.get_ident()
        self.running[thread] = Call(time.monotonic(), _reading.get())
        try:
            result = self._function(decode(encode(event)))  # a copy, which it may change
        except (BadEvent, KeyboardInterrupt):
            raise
        except BaseException as error:  # `sys.exit` too
            detail = f"the transform raised {type(error).__name__}: {error}"
            raise BadEvent("transform", detail) from None
        finally:
            del self.running[thread]
        if result is None:
            return None
        if not isinstance(result, Mapping):
            raise BadEvent("transform", f"the transform returned {quoted(result)}, not a dict")
        # Through JSON, so that a joiner passes on exactly what the scorer saw.
        transformed = decode(encode(dict(result)))
        if ROW_NUMBER in event:
            transformed.setdefault(ROW_NUMBER, event[ROW_NUMBER])
        return transformed


class Part(NamedTuple):
    """One event of a record. An update to a row has two: the old row, and the new one."""

    event: Event
    retracts: bool = False


@dataclass(frozen=True)
class EventSource:
    codec: Codec = JSON
    envelope: Envelope | None = None
    transform: Transform | None = None

    @property
    def is_plain(self) -> bool:
        """Whether each record is one event, just as its codec gives it."""
        return not (self.envelope or self.transform)

    @property
    def prepared_headers(self) -> Headers:
        """The headers that mark an event as unwrapped and transformed, so it is not done twice."""
        return () if self.is_plain else ((PREPARED_HEADER, b"true"),)

    def columns(
        self, records: Sequence[Record], paths: Sequence[str], marks: Sequence[str] = ()
    ) -> tuple[Columns, Faults]:
        """Decode a batch quickly, leaving out faulty records. The source must be `is_plain`.

        A row is faulty too if one of the `marks` says that it is deleted.
        """
        columns, faults = self.codec.columns(records, list(dict.fromkeys([*paths, *marks])))
        faults |= deleted_rows({name: columns[name] for name in marks})
        if KEY in paths:
            usable = list(records)
            for row in faults:  # A bad record's key is not worth a call to the registry.
                usable[row] = structs.replace(records[row], key=None)
            columns[KEY] = read_each(map(self.key, usable), faults.setdefault)
        return {path: without(columns[path], faults) for path in paths}, faults

    def key(self, record: Record) -> Any:
        if record.key is None:
            return None
        return key_as_id(self.codec.decode_key(record), from_connect=bool(self.envelope))

    def read(self, record: Record, reader: EventReader) -> Iterator[Part]:
        """Decode a record and yield its `parts`. The retract header reverses each of them."""
        _reading.set(record)
        value = self.codec.decode(record)
        undoes = record.header(RETRACT_HEADER) is not None
        is_prepared = record.header(PREPARED_HEADER) is not None
        done = record.header(DONE_HEADER)
        for event, retracts in [Part(value)] if is_prepared else self.parts(value, reader, record):
            if done == (b"before" if retracts else b"after"):
                continue
            if reader.id_field == KEY:
                event[KEY] = self.key(record)
            yield Part(event, retracts != undoes)

    def parts(
        self, value: Event, reader: EventReader, record: Record | None = None
    ) -> Iterator[Part]:
        """Yield the events to learn and unlearn, or to score if the reader is not `labeled`.

        If a row was updated into a bad one, the old row is yielded before `BadEvent` is raised.
        """
        change = self.open(value, record)
        if not reader.labeled:
            if change.is_new and (event := self._prepared(change.after, reader)) is not None:
                yield Part(unless_deleted(event, reader))
            return
        if change.unlearnable:
            raise change.unlearnable
        old = self._as_learned(change.before, reader, record)
        if change.before is not None and not self._can_follow(change, old, reader, record):
            return
        try:
            new = self._prepared(change.after, reader)
            if new is not None and not change.is_row:
                unless_deleted(new, reader)
            elif new is not None and self._awaits_label(new, reader, change.is_document):
                new = None
        except BadEvent:
            if old:
                yield Part(old, retracts=True)
            raise
        if old and new and reader.learns_alike(old, new):
            return
        if old:
            yield Part(old, retracts=True)
        if new is not None:
            yield Part(new)

    def read_label(self, record: Record, reader: EventReader) -> Part | None:
        """Decode a record's late `label`. A part that `retracts` withdraws it, by id alone."""
        _reading.set(record)
        value = self.codec.decode(record)
        retracts = record.header(RETRACT_HEADER) is not None
        event: Event | None = value
        if not self.is_plain:
            event = None if retracts else self.label(value, reader)
        if event is None:
            event = self._withdrawn(self.open(value), reader, by_header=retracts)
            retracts = True
        if event is None:
            return None
        if reader.id_field == KEY:
            event = event | {KEY: self.key(record)}
        return Part(event, retracts)

    def label(self, value: Event, reader: EventReader) -> Event | None:
        """The event that holds a late label, or None if it is to be skipped.

        One that has its id and its label is not transformed, as it lacks an event's other fields.
        """
        change = self.open(value)
        event, names = change.after, {reader.id_field or "", reader.schema.label or ""}
        if event is not None and _lacks(event, *names, reader.schema.tenant):
            event = self.transformed(event)
        if event and change.is_row and self._awaits_label(event, reader, change.is_document):
            return None
        return event

    def to_score(self, value: Event, reader: EventReader) -> Event:
        """The event to score for a caller who awaits an answer. One to be skipped is an error."""
        for part in self.parts(value, reader):
            return part.event
        raise BadEvent("skipped", "the envelope or the transform leaves this event out")

    def open(self, value: Event, record: Record | None = None) -> Change:
        if self.envelope and self.envelope.wraps(value):
            return self.envelope.open(value, lambda: self._key_size(record))
        return Change(value)

    def transformed(self, event: Event | None) -> Event | None:
        return self.transform(event) if self.transform and event is not None else event

    def _key_size(self, record: Record | None) -> int:
        """The number of columns in the record's key, or 0 if it does not tell."""
        with suppress(BadEvent):
            key = record and record.key and _connect_key(self.codec.decode_key(record))
            if key and isinstance(key, dict):
                return len(key)
        return 0

    def _prepared(self, row: Event | None, reader: EventReader) -> Event | None:
        event = self.transformed(row)
        return with_plain_times(event, reader) if event and self.envelope else event

    def _can_follow(
        self, change: Change, old: Event | None, reader: EventReader, record: Record | None
    ) -> bool:
        """Raise if an update or a deletion lacks values that the model needs.

        Return False if it lacks some, but leaves all that the model learns from as it was.
        """
        before, after = change.before or {}, change.after
        old_gaps, new_gaps = change.withheld_before, change.withheld_after
        if self._needs(before, old_gaps, reader) or self._needs(after or {}, new_gaps, reader):
            if after is not None and old_gaps == new_gaps:
                new = self._as_learned(after, reader, record)
                if before == after or (old and new and reader.learns_alike(old, new)):
                    return False
            raise BadEvent(
                "incomplete-before",
                f"Debezium sent a placeholder for {quoted(sorted(old_gaps | new_gaps))}. Changes "
                "to such rows are not supported while the model uses a column that is left out",
            )
        if after is None and old is None and not (self.transform or change.is_document):
            label = field(before, reader.schema.label or "", UNSET)
            is_blank = not (label or any(field(before, name) for name in reader.schema.attributes))
            if label is UNSET or (is_blank and not self._key_size(record)):
                raise BadEvent("incomplete-before", INCOMPLETE)  # a key of several columns
        return True

    def _needs(self, row: Event, columns: frozenset[str], reader: EventReader) -> bool:
        """Whether what is learned from a row depends on these columns, by trying two values."""
        if not columns:
            return False
        try:
            one, other = map(self.transformed, (row, row | dict.fromkeys(columns, PLACEHOLDER)))
        except BadEvent:
            return field(row, reader.schema.label or "", UNSET) is not None
        if one is None or other is None:
            return one is not other
        return not (self._awaits_label(other, reader) or reader.learns_alike(one, other))

    def _withdrawn(self, change: Change, reader: EventReader, by_header: bool) -> Event | None:
        """The event that loses its label: by the header, or as its row is deleted or unlabelled."""
        name, before, after = reader.id_field or "", change.before, change.after
        if not by_header:
            if change.is_new or (after is not None and not self._has_null_label(after, reader)):
                return None
            if before and not change.unlearnable and self._has_null_label(before, reader):
                return None
        if (event := before if after is None else after) is None:
            return None
        if _lacks(event, name, reader.schema.tenant):
            event = self.transformed(event)
        # Where `before` holds only the table's key, a null or a zero in another column is filler.
        lacks_id = name != KEY and event and not field(event, name) and any(event.values())
        if lacks_id and after is None and change.unlearnable:
            raise change.unlearnable
        return event

    def _has_null_label(self, row: Event, reader: EventReader) -> bool:
        if field(row, reader.schema.label or "", UNSET) is UNSET and self.transform:
            return (event := self.transformed(row)) is None or self._awaits_label(event, reader)
        return self._awaits_label(row, reader)

    def _as_learned(
        self, row: Event | None, reader: EventReader, record: Record | None
    ) -> Event | None:
        """The old row as it was learned, or None if it was skipped or refused when it came."""
        with suppress(BadEvent):
            if event := self._prepared(row, reader):
                reader.check(event, record)
                return event
        return None

    def _awaits_label(self, row: Event, reader: EventReader, is_document: bool = False) -> bool:
        """Whether the row has no label yet. Only a transform or a document may lack the column."""
        raw = field(row, reader.schema.label or "", UNSET)
        if raw is UNSET:
            return is_document or bool(self.transform)
        return canonical(raw) is None


def _lacks(event: Event, *names: str | None) -> bool:
    """Whether one of these fields is absent. The record's key is not looked for in the event."""
    fields = (name for name in names if name is not None and name != KEY)
    return any(field(event, name, UNSET) is UNSET for name in fields)


PLAIN_JSON = EventSource()
