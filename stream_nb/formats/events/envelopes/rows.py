"""The rules for Debezium's rows that depend on which fields the model reads, and as what."""

import re
from collections.abc import Sequence

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs.base import Codec
from stream_nb.formats.events.envelopes.debezium import DELETION_MARKS, is_deleted
from stream_nb.formats.events.fields import Columns, Event, Faults, field, without
from stream_nb.formats.events.reader import EventReader
from stream_nb.model.attributes.time import Time

_DELETED = (
    "the row is marked as deleted, as on a topic that Debezium has flattened. "
    'Set input.envelope = "debezium" to take such rows back'
)
_NO_TIME = re.compile(r"[+-]?infinity|[+-]\d{4,}-\d\d-\d\d.*", re.IGNORECASE)
_ZONED_DATE = re.compile(r"\d{4}-\d\d-\d\dZ")


def unless_deleted(event: Event, reader: EventReader) -> Event:
    """Refuse the deleted row of a flattened topic, unless the model learns from that mark."""
    if not event.keys().isdisjoint(DELETION_MARKS):
        used = (*reader.schema.attributes, reader.schema.label if reader.labeled else None)
        if is_deleted({name: event.get(name) for name in DELETION_MARKS if name not in used}):
            raise BadEvent("bad-envelope", _DELETED)
    return event


def with_plain_times(event: Event, reader: EventReader) -> Event:
    """Read Debezium's texts for times. Without a schema, only the model tells which are times."""
    schema = reader.schema
    names = [name for name, kind in schema.attributes.items() if isinstance(kind, Time)]
    for name in filter(None, [*names, schema.time_field]):
        if isinstance(raw := field(event, name), str):
            if _NO_TIME.fullmatch(raw):
                event = event | {name: None}
            elif _ZONED_DATE.fullmatch(raw):
                event = event | {name: raw[:-1]}
    return event


def undeleted_columns(
    codec: Codec, records: Sequence[Record], paths: Sequence[str]
) -> tuple[Columns, Faults]:
    """Decode a batch, and do `unless_deleted` for its columns."""
    marks = [name for name in DELETION_MARKS if name not in paths]
    columns, faults = codec.columns(records, (*paths, *marks))
    deleted: set[int] = set()
    for name in marks:
        if (column := columns.pop(name)).count(UNSET) < len(column):
            deleted |= {at for at, raw in enumerate(column) if raw in DELETION_MARKS[name]}
    if deleted:
        rows = without(range(len(records)), faults)
        faults |= {rows[at]: BadEvent("bad-envelope", _DELETED) for at in deleted}
        columns = {path: without(column, deleted) for path, column in columns.items()}
    return columns, faults
