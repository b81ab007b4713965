"""From bytes to what the model takes. Every input becomes an event or a `BadEvent`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET, EncodeError, json
from pydantic_core import from_json

from stream_nb.batch import Batch, Values
from stream_nb.errors import BadEvent, quoted
from stream_nb.schema import Schema
from stream_nb.transport.interface import Record
from stream_nb.values import canonical, canonical_column, require_scalar

MAX_EVENT_BYTES = 512 * 1024
Event = dict[str, Any]


def decode(data: bytes) -> Event:
    if len(data) > MAX_EVENT_BYTES:
        detail = f"the event has {len(data):,} bytes; the limit is {MAX_EVENT_BYTES:,}"
        raise BadEvent("too-large", detail)
    try:
        event = from_json(data)
    except ValueError as error:
        if len(data) > 5 and data[0] == 0:
            raise BadEvent(
                "schema-registry",
                "the value starts like Schema Registry framing (a zero byte and a schema id); "
                "stream-nb reads plain JSON, so change the producer's serializer",
            ) from None
        raise BadEvent("not-json", f"the value is not valid JSON: {error}") from None
    if not isinstance(event, dict):
        raise BadEvent("not-an-object", f"{quoted(event)} is not a JSON object")
    return event


def encode(event: Event) -> bytes:
    try:
        return _encode(event)
    except (EncodeError, TypeError, ValueError, RecursionError) as error:
        raise BadEvent("not-json", f"the event cannot be written as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{quoted(value)} is no JSON value")


_encode = json.Encoder(enc_hook=_plain).encode


def field(event: Event, path: str, default: Any = None) -> Any:
    """A field by its name, or else by its dotted path.

    >>> field({"user": {"plan": "pro"}}, "user.plan"), field({"user.plan": "free"}, "user.plan")
    ('pro', 'free')
    """
    if path in event:
        return event[path]
    head, dot, rest = path.partition(".")
    inner = event.get(head)
    return field(inner, rest, default) if dot and isinstance(inner, dict) else default


def column(events: Sequence[Event], path: str, default: Any = None) -> list[Any]:
    getter: Any = field if "." in path else dict.get
    return list(map(getter, events, repeat(path), repeat(default)))


@dataclass(frozen=True, slots=True)
class Parsed:
    """The usable events among some records, and the fault of each other one, by its place."""

    batch: Batch
    ids: list[Any]
    raw: dict[str, list[Any]]
    """Each attribute as it came, UNSET where absent."""
    bad: dict[int, BadEvent]


class EventReader:
    def __init__(self, schema: Schema, id_field: str | None = None) -> None:
        self._schema = schema
        self._id_field = id_field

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
        return self.read_label(field(event, self._schema.label or ""))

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

    def check(self, event: Event, labeled: bool) -> None:
        """Raise the event's first fault, if it has one."""
        if labeled:
            self.label(event)
        self.values(event)
        if self._id_field:
            require_scalar(field(event, self._id_field))

    def parse(self, records: Sequence[Record], labeled: bool) -> Parsed:
        """Read by column. Only a batch that holds a bad event is gone through one by one."""
        values = [record.value or b"" for record in records]
        try:
            return self.parse_events(_decode_all(values), labeled, {})
        except BadEvent:
            events, bad = [], {}
            for place, value in enumerate(values):
                try:
                    self.check(event := decode(value), labeled)
                    events.append(event)
                except BadEvent as error:
                    bad[place] = error.with_traceback(None)
            return self.parse_events(events, labeled, bad)

    def parse_events(self, events: list[Event], labeled: bool, bad: dict[int, BadEvent]) -> Parsed:
        raw, columns, gapped = {}, {}, 0
        for name, attribute in self._schema.attributes.items():
            raw[name] = values = column(events, name, UNSET)
            if UNSET in values:
                gapped += 1
                values = column(events, name)
            columns[name] = attribute.read_column(values)
        if gapped == len(raw):  # only then can an event lack every attribute
            for event, found in zip(events, zip(*raw.values())):
                if found.count(UNSET) == len(raw):
                    self.values(event)

        ids = column(events, self._id_field) if self._id_field else [None] * len(events)
        if not {list, dict}.isdisjoint(map(type, ids)):
            raise BadEvent("bad-value", "an id is not a single value")
        labels = self._labels(events) if labeled else []
        return Parsed(Batch(len(events), columns, labels), ids, raw, bad)

    def _labels(self, events: list[Event]) -> list[str]:
        found = canonical_column(column(events, self._schema.label or ""))
        spellings = {label: self.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))


def _decode_all(values: Sequence[bytes]) -> list[Event]:
    """`decode` for each value, without a Python call for each while all are sound."""
    try:
        if max(map(len, values), default=0) <= MAX_EVENT_BYTES:
            events = list(map(from_json, values))
            if set(map(type, events)) <= {dict}:
                return events
    except ValueError:
        pass
    return list(map(decode, values))
