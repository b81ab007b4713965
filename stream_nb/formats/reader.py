"""From records to what the model takes. Every input becomes an event or a `BadEvent`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent, in_field, quoted
from stream_nb.common.records import Record
from stream_nb.common.times import now_in_ms, plausible, read_time
from stream_nb.common.values import canonical, canonical_column, require_scalar
from stream_nb.formats.events import Columns, Event, Fields, decode, encode, field
from stream_nb.model.batch import Batch, Values
from stream_nb.model.schema import Schema

RETRACT_HEADER = "stream-nb-retract"
"""With any value, it makes a labelled event one to unlearn."""
TIME_HEADER = "stream-nb-time"
"""When a labelled event happened, in epoch milliseconds, if not at the record's timestamp."""


@dataclass(frozen=True, slots=True)
class Parsed:
    """The usable events among some records, and the fault of each other one, by its place."""

    batch: Batch
    ids: Sequence[Any]
    raw: Columns
    """Each attribute as it came, and the time field, which a joiner passes on."""
    bad: dict[int, BadEvent]


class EventReader:
    def __init__(self, schema: Schema, id_field: str | None = None, labeled: bool = False) -> None:
        self._schema, self._id_field, self._labeled = schema, id_field, labeled
        self._label_field = schema.label or ""
        others = [*([id_field] if id_field else []), *([self._label_field] if labeled else [])]
        self._echoed = [*schema.attributes, *filter(None, [schema.time_field])]
        self._fields = Fields([*self._echoed, *others])

    def values(self, event: Event) -> Values:
        values, present = {}, False
        for name, attribute in self._schema.attributes.items():
            if (raw := field(event, name, UNSET)) is not UNSET:
                present = True
                try:
                    values[name] = attribute.read(raw)
                except BadEvent as error:
                    raise in_field(name, error) from None
        if not present:
            expected = quoted(list(self._schema.attributes))
            raise BadEvent("no-attributes", f"the event has none of the attributes {expected}")
        return values

    def label(self, event: Event) -> str:
        return self.read_label(field(event, self._label_field))

    def read_label(self, raw: Any) -> str:
        try:
            label = canonical(raw)
        except BadEvent as error:
            raise in_field(self._schema.label, error) from None
        if label is None:
            raise BadEvent("no-label", f"the event has no label {self._schema.label!r}")
        if not (declared := self._schema.spellings):
            return label
        if label not in declared:
            detail = f"the label {quoted(raw)} is not one of {quoted(list(declared.values()))}"
            raise BadEvent("unknown-class", detail)
        return declared[label]

    def time(self, event: Event, record: Record | None = None) -> float:
        """What forgetting goes by, in seconds. An event in no record is as if sent now."""
        name = self._schema.time_field
        return self._time(name and field(event, name), record)

    def check(self, event: Event, record: Record | None = None) -> None:
        """Raise the event's first fault, if it has one."""
        if self._labeled:
            self.label(event)
            self.time(event, record)
        self.values(event)
        if self._id_field:
            require_scalar(field(event, self._id_field))

    def sound(self, event: Event) -> Event:
        """The event as it would come off a topic, once checked."""
        self.check(event := decode(encode(event)))
        return event

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Read by column. Only a batch that holds a bad event is gone through one by one."""
        try:
            fields = self._fields.of_json([record.value or b"" for record in records])
            return self._parse_columns(fields, records, {})
        except BadEvent:
            events, sound, bad = [], [], {}
            for place, record in enumerate(records):
                try:
                    self.check(event := decode(record.value or b""), record)
                    events.append(event)
                    sound.append(record)
                except BadEvent as error:
                    bad[place] = error.with_traceback(None)
            return self._parse_columns(self._fields.of_events(events), sound, bad)

    def batch(self, events: Sequence[Event]) -> Batch:
        """Raises `BadEvent` unless all are sound."""
        return self._parse_columns(self._fields.of_events(events), (), {}).batch

    def _parse_columns(
        self, fields: Columns, records: Sequence[Record], bad: dict[int, BadEvent]
    ) -> Parsed:
        attributes = self._schema.attributes
        raw = {name: fields[name] for name in attributes}
        filled = {path: _without_gaps(column) for path, column in fields.items()}
        columns = {name: kind.read_column(filled[name]) for name, kind in attributes.items()}
        gapped = all(filled[name] is not raw[name] for name in raw)
        if gapped and (UNSET,) * len(raw) in zip(*raw.values()):
            self.values({})

        size = len(next(iter(fields.values())))
        ids = filled[self._id_field] if self._id_field else [None] * size
        if not {list, dict}.isdisjoint(map(type, ids)):
            raise BadEvent("bad-value", "an id is not a single value")
        batch = Batch(size, columns)
        if self._labeled:
            batch = replace(
                batch,
                labels=self._labels(filled[self._label_field]),
                times=self._times(filled, records),
                retractions=_retractions(records),
            )
        return Parsed(batch, ids, {name: fields[name] for name in self._echoed}, bad)

    def _times(self, fields: Columns, records: Sequence[Record]) -> list[float]:
        if not self._schema.half_life:
            return []
        name = self._schema.time_field
        return list(map(self._time, fields[name] if name else repeat(None), records))

    def _time(self, raw: Any, record: Record | None) -> float:
        if not (half_life := self._schema.half_life):
            return 0.0
        sent = (record.time if record else now_in_ms()) / 1000
        if self._schema.time:
            try:
                return plausible(read_time(raw), sent, half_life)
            except BadEvent as error:
                raise in_field(self._schema.time, error) from None
        if (header := record.header(TIME_HEADER) if record else None) is None:
            return sent
        if not re.fullmatch(rb"-?[0-9]{1,15}", header):
            raise BadEvent("bad-time", f"the header {TIME_HEADER} is not epoch milliseconds")
        return plausible(int(header) / 1000, sent, half_life)

    def _labels(self, raws: Sequence[Any]) -> list[str]:
        found = canonical_column(raws)
        spellings = {label: self.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))


def is_for_trainer_only(record: Record) -> bool:
    """Where one topic holds both inputs, joined events and retractions are not to be scored."""
    return any(name in (RETRACT_HEADER, TIME_HEADER) for name, _ in record.headers or ())


def _retractions(records: Sequence[Record]) -> list[bool]:
    if not any(record.headers for record in records):
        return []
    return [record.header(RETRACT_HEADER) is not None for record in records]


def _without_gaps(column: Sequence[Any]) -> Sequence[Any]:
    return [None if raw is UNSET else raw for raw in column] if UNSET in column else column
