"""From records to what the model takes. Every input becomes an event or a `BadEvent`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from stream_nb.batch import Batch, Values
from stream_nb.errors import BadEvent, quoted
from stream_nb.events import Columns, Event, Fields, decode, field
from stream_nb.schema import Schema
from stream_nb.transport.interface import Record
from stream_nb.values import canonical, canonical_column, require_scalar


@dataclass(frozen=True, slots=True)
class Parsed:
    """The usable events among some records, and the fault of each other one, by its place."""

    batch: Batch
    ids: Sequence[Any]
    raw: Columns
    """Each attribute as it came."""
    bad: dict[int, BadEvent]


class EventReader:
    def __init__(self, schema: Schema, id_field: str | None = None, labeled: bool = False) -> None:
        self._schema, self._id_field, self._labeled = schema, id_field, labeled
        self._label_field = schema.label or ""
        others = [*([id_field] if id_field else []), *([self._label_field] if labeled else [])]
        self._fields = Fields([*schema.attributes, *others])

    def values(self, event: Event) -> Values:
        values, present = {}, False
        for name, attribute in self._schema.attributes.items():
            if (raw := field(event, name, UNSET)) is not UNSET:
                present = True
                try:
                    values[name] = attribute.read(raw)
                except BadEvent as error:
                    raise BadEvent(error.reason, f"{name}: {error}") from None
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
            raise BadEvent(error.reason, f"{self._schema.label}: {error}") from None
        if label is None:
            raise BadEvent("no-label", f"the event has no label {self._schema.label!r}")
        if not (declared := self._schema.spellings):
            return label
        if label not in declared:
            detail = f"the label {quoted(raw)} is not one of {quoted(list(declared.values()))}"
            raise BadEvent("unknown-class", detail)
        return declared[label]

    def check(self, event: Event) -> None:
        """Raise the event's first fault, if it has one."""
        if self._labeled:
            self.label(event)
        self.values(event)
        if self._id_field:
            require_scalar(field(event, self._id_field))

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Read by column. Only a batch that holds a bad event is gone through one by one."""
        values = [record.value or b"" for record in records]
        try:
            return self._parse_columns(self._fields.of_json(values), {})
        except BadEvent:
            events, bad = [], {}
            for place, value in enumerate(values):
                try:
                    self.check(event := decode(value))
                    events.append(event)
                except BadEvent as error:
                    bad[place] = error.with_traceback(None)
            return self._parse_columns(self._fields.of_events(events), bad)

    def batch(self, events: Sequence[Event]) -> Batch:
        """Raises `BadEvent` unless all are sound."""
        return self._parse_columns(self._fields.of_events(events), {}).batch

    def _parse_columns(self, fields: Columns, bad: dict[int, BadEvent]) -> Parsed:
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
        labels = self._labels(filled[self._label_field]) if self._labeled else []
        return Parsed(Batch(size, columns, labels), ids, raw, bad)

    def _labels(self, raws: Sequence[Any]) -> list[str]:
        found = canonical_column(raws)
        spellings = {label: self.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))


def _without_gaps(column: Sequence[Any]) -> Sequence[Any]:
    return [None if raw is UNSET else raw for raw in column] if UNSET in column else column
