"""The rules for Debezium's rows that depend on which fields the model reads, and as what."""

import re

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.columns import Columns, Faults
from stream_nb.formats.events.envelopes.debezium import DELETION_MARKS, is_deleted
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.model.attributes.time import Time

_DELETED = (
    "the row is marked as deleted, as on a topic that Debezium has flattened. "
    'Set input.envelope = "debezium" to take such rows back'
)
_NO_TIME = re.compile(r"[+-]?infinity|[+-]\d{4,}-\d\d-\d\d.*", re.IGNORECASE)
_ZONED_DATE = re.compile(r"\d{4}-\d\d-\d\dZ")


def deletion_marks(reader: EventReader) -> list[str]:
    """The fields that can mark a row as deleted. One that the model learns from is no mark."""
    used = (*reader.schema.attributes, reader.schema.label if reader.labeled else None)
    return [name for name in DELETION_MARKS if name not in used]


def unless_deleted(event: Event, reader: EventReader) -> Event:
    """Refuse the deleted row of a flattened topic."""
    has_marks = not event.keys().isdisjoint(DELETION_MARKS)
    if has_marks and is_deleted({name: event.get(name) for name in deletion_marks(reader)}):
        raise BadEvent("bad-envelope", _DELETED)
    return event


def deleted_rows(marks: Columns) -> Faults:
    """Do `unless_deleted` for a batch, given the columns of its marks."""
    return {
        row: BadEvent("bad-envelope", _DELETED)
        for name, column in marks.items()
        if column.count(UNSET) < len(column)
        for row, raw in enumerate(column)
        if raw in DELETION_MARKS[name]
    }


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
