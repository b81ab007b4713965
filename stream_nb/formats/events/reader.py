"""Reading one event, whether it came from Kafka, a file, the page or Python."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET

from stream_nb.common.errors import BadEvent, in_field, quoted
from stream_nb.common.records import Record
from stream_nb.common.times import ROW_NUMBER, now_in_ms, read_time, read_times
from stream_nb.common.values import (
    as_spelled,
    canonical,
    is_missing,
    is_number,
    read_tenant,
    require_scalar,
)
from stream_nb.formats.events.codecs.json import decode, encode
from stream_nb.formats.events.columns import OnFault, read_each
from stream_nb.formats.events.fields import EACH, Event, field
from stream_nb.formats.events.headers import ROW_HEADER, TIME_HEADER
from stream_nb.model.attributes import Attribute, Category, Number, Time, Vector
from stream_nb.model.attributes.vector import MOST_NUMBERS
from stream_nb.model.batch import Values
from stream_nb.model.schema import Schema

_WHOLE_NUMBER = re.compile(rb"-?[0-9]{1,15}")
_NO_ROW = (
    'the record names no row, which time = "@row" needs. Send events with `replay` or the client, '
    "or train a new model on a topic of one partition. Take events back with `retract`"
)


def counts_rows(schema: Schema) -> bool:
    """Whether the model's half-life is a number of rows."""
    return schema.time_field == ROW_NUMBER


class EventReader:
    """Gives an event's values, label and time, or raises `BadEvent`.

    `attributes` stand in for the schema's where a model in Python adds to them as it goes.
    """

    def __init__(
        self,
        schema: Schema,
        id_field: str | None = None,
        labeled: bool = False,
        attributes: Mapping[str, Attribute] | None = None,
    ) -> None:
        self.schema, self.id_field, self.labeled = schema, id_field, labeled
        self._attributes = schema.attributes if attributes is None else attributes
        self._list_paths = [name for name in self._attributes if EACH in name]

    def values(self, event: Event) -> Values:
        """Reads the attributes, and refuses an event that has none of them."""
        if not (values := self.present_values(event)):
            expected = quoted(list(self._attributes))
            raise BadEvent("no-attributes", f"the event has none of the attributes {expected}")
        return values

    def present_values(self, event: Event) -> Values:
        """The value of each attribute that the event has a field for."""
        attributes, values, nested = self._attributes, {}, False
        try:
            for name, raw in event.items():
                if attribute := attributes.get(name) or attributes.get(name := str(name)):
                    values[name] = attribute.read(raw)
                elif isinstance(raw, dict):
                    nested = True
            for name in attributes if nested else self._list_paths:
                if name not in values and (raw := field(event, name, UNSET)) is not UNSET:
                    values[name] = attributes[name].read(raw)
        except BadEvent as error:
            raise in_field(name, error) from None
        return values

    def undeclared(self, event: Event) -> tuple[dict[str, Attribute], Values]:
        """A kind for each other field that has a value, and those values."""
        kinds: dict[str, Attribute] = {}
        for name, raw in event.items():
            if not self._is_in_use(name := str(name), raw):
                kinds[name] = _kind_of(raw)
        values = EventReader(self.schema, attributes=kinds).present_values(event)
        values = {name: value for name, value in values.items() if value is not None}
        return {name: kinds[name] for name in values}, values

    def tenant(self, event: Event) -> str | None:
        """The event's tenant, if the model has tenants."""
        return read_tenant(field(event, name), name) if (name := self.schema.tenant) else None

    def label(self, event: Event) -> str:
        label: str = self.read_label(field(event, self.schema.label or ""))
        return label

    def spelling(self, raw: Any) -> str:
        """How a label would name a new class: as the settings spell it, or else as it came."""
        label: str = self.read_label(raw)
        is_set = self.schema.classes or label in self.schema.label_spellings
        return label if is_set else as_spelled(raw, label)

    def read_label(self, raw: Any) -> Any:
        """Checks and spells a label. In Python there is no label field, so labels stay as given."""
        name, declared = self.schema.label, self.schema.classes
        try:
            label = canonical(raw) if name else raw
        except BadEvent as error:
            raise in_field(name, error) from None
        if label is None or (not name and is_missing(raw)):
            detail = f"the event has no label {name!r}" if name else "the label is missing"
            raise BadEvent("no-label", detail)
        if not (name or isinstance(raw, Hashable)):
            raise BadEvent("bad-value", f"an event has one class, and {quoted(raw)} is not one")
        if not declared:
            return self.schema.open_spellings.get(label, label) if name else label
        if not name and label in declared:
            return label
        if name and label in self.schema.spellings:
            return self.schema.spellings[label]
        known = list(self.schema.spellings.values() if name else declared)
        raise BadEvent("unknown-class", f"the label {quoted(raw)} is not one of {quoted(known)}")

    def time(self, event: Event, record: Record | None = None) -> float:
        """The event's time in seconds, or 0 if the model has no use for it."""
        return self.read_time(self.raw_time(event), record)

    def raw_time(self, event: Event) -> Any:
        return field(event, name) if (name := self.schema.time_field) else None

    def read_time(self, raw: Any, record: Record | None = None) -> float:
        """Reads a time. With no time field it is the record's, and with no record the present."""
        if not self.schema.is_timed:
            return 0.0
        sent = (record.time if record else now_in_ms()) / 1000
        if record and counts_rows(self.schema):
            raw = _row_of(record, raw)
        if self.schema.time or raw is not None:
            try:
                return self._plausible(read_time(raw), sent)
            except BadEvent as error:
                raise in_field(self.schema.time or "t", error) from None
        if (header := record.header(TIME_HEADER) if record else None) is None:
            return sent
        if not _WHOLE_NUMBER.fullmatch(header):
            raise BadEvent("bad-time", f"the header {TIME_HEADER} is not epoch milliseconds")
        return self._plausible(int(header) / 1000, sent)

    def read_times(
        self,
        raws: Sequence[Any] | None,
        records: Sequence[Record],
        on_fault: OnFault = lambda row, error: None,
    ) -> list[Any]:
        """Does `read_time` for a batch, with None for a bad time. `raws` is the time field."""
        sent = np.array([record.time for record in records]) / 1000
        is_in_field = raws is not None and not counts_rows(self.schema)
        with suppress(BadEvent):
            if is_in_field or not any(record.headers for record in records):
                times = sent if raws is None else read_times(raws)
                if (times - sent <= self.schema.most_ahead).all():
                    return list(times.tolist())
        return read_each(map(self.read_time, raws or repeat(None), records), on_fault)

    def check(self, event: Event, record: Record | None = None) -> None:
        """Raise the event's first fault, if it has one."""
        if self.labeled:
            self.label(event)
            self.time(event, record)
        self.tenant(event)
        self.values(event)
        if self.id_field:
            require_scalar(field(event, self.id_field))

    def learns_alike(self, one: Event, other: Event) -> bool:
        """Whether they agree in every field that the model learns from."""
        schema = self.schema
        paths = filter(None, [*self._attributes, schema.label, schema.time_field, schema.tenant])
        return all(repr(field(one, path)) == repr(field(other, path)) for path in paths)

    def validated(self, event: Event) -> Event:
        """The event as it would be read back from a topic, if it passes `check`."""
        event = decode(encode(event))
        self.check(event)
        return event

    def _plausible(self, time: float, sent: float) -> float:
        if (ahead := time - sent) > self.schema.most_ahead:
            raise BadEvent("bad-time", f"the event's time is {ahead:,.0f} s after it was sent")
        return time

    def _is_in_use(self, name: str, raw: Any) -> bool:
        """Whether a field is an attribute, the time or the tenant, or holds one of them."""
        if name in self._attributes or name in (self.schema.time, self.schema.tenant):
            return True
        if not isinstance(raw, dict):
            return any(path.startswith(name + EACH) for path in self._list_paths)
        paths = (*self._attributes, self.schema.time or "", self.schema.tenant or "")
        return any(path.startswith(f"{name}.") for path in paths)


def _row_of(record: Record, in_field: Any) -> Any:
    """The row in the record's header. Earlier releases wrote it into a field of the event."""
    header = record.header(ROW_HEADER)
    if header is None and in_field is not None:
        return in_field
    if not (header and _WHOLE_NUMBER.fullmatch(header)):
        raise BadEvent("bad-time", _NO_ROW)
    return int(header)


def _kind_of(raw: Any) -> Attribute:
    if isinstance(raw, date | np.datetime64):
        return Time()
    if isinstance(raw, np.ndarray) and raw.shape[:-1] in ((), (1,)) and raw.dtype.kind == "f":
        return Vector(min(max(1, raw.size), MOST_NUMBERS))  # A wrong size is refused when read.
    return Number() if is_number(raw) else Category()
