"""Reading many records at once, by column. Each record becomes a row or a `BadEvent`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import canonical_column
from stream_nb.formats.codecs.base import Codec
from stream_nb.formats.codecs.json import JSON
from stream_nb.formats.events import Columns, Event, columns_of
from stream_nb.formats.headers import RETRACT_HEADER
from stream_nb.formats.reader import EventReader
from stream_nb.model.batch import Batch
from stream_nb.model.schema import Schema
from stream_nb.model.tables import Label


@dataclass(frozen=True, slots=True)
class Parsed:
    batch: Batch
    """The usable events."""
    ids: Sequence[Any]
    raw: Columns
    """Each attribute as it came, and the time field, which a joiner passes on."""
    bad: dict[int, BadEvent]
    """Why each other record is unusable, by its index among the records."""
    kept: Columns
    """The fields that are to be copied as they are, whatever they hold."""


class BatchParser:
    """The quick way to what its `reader` gives for each event."""

    def __init__(
        self,
        schema: Schema,
        id_field: str | None = None,
        labeled: bool = False,
        codec: Codec = JSON,
        keep: Sequence[str] = (),
    ) -> None:
        self.reader = EventReader(schema, id_field, labeled)
        self._schema, self._codec, self._keep = schema, codec, keep
        self._echoed = [*schema.attributes, *filter(None, [schema.time_field])]
        others = filter(None, [id_field, schema.label if labeled else None])
        self._paths = tuple(dict.fromkeys([*self._echoed, *others, *keep]))

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Only a batch that holds a bad event is gone through one by one."""
        try:
            return self._parse(self._codec.columns(records, self._paths), records, {})
        except BadEvent:
            events, usable, bad = [], [], {}
            for index, record in enumerate(records):
                try:
                    self.reader.check(event := self._codec.decode(record), record)
                    events.append(event)
                    usable.append(record)
                except BadEvent as error:
                    bad[index] = error.with_traceback(None)
            return self._parse(columns_of(events, self._paths), usable, bad)

    def batch(self, events: Sequence[Event]) -> Batch:
        """For events that are in no record. Raises `BadEvent` unless all are usable."""
        return self._parse(columns_of(events, self._paths), [None] * len(events), {}).batch

    def _parse(
        self, fields: Columns, records: Sequence[Record | None], bad: dict[int, BadEvent]
    ) -> Parsed:
        attributes, id_field = self._schema.attributes, self.reader.id_field
        raw = {name: fields[name] for name in attributes}
        filled = {path: _without_gaps(column) for path, column in fields.items()}
        columns = {name: kind.read_column(filled[name]) for name, kind in attributes.items()}
        gapped = all(filled[name] is not raw[name] for name in raw)
        if gapped and (UNSET,) * len(raw) in zip(*raw.values()):
            raise BadEvent("no-attributes", "an event has none of the attributes")

        ids = filled[id_field] if id_field else [None] * len(records)
        if not {list, dict}.isdisjoint(map(type, ids)):
            raise BadEvent("bad-value", "an id is not a single value")
        batch = Batch(len(records), columns)
        if self.reader.labeled:
            batch = replace(
                batch,
                labels=self._labels(filled[self._schema.label or ""]),
                times=self._times(filled, records),
                retractions=_retractions(records),
            )
        echoed = {name: fields[name] for name in self._echoed}
        return Parsed(batch, ids, echoed, bad, {path: fields[path] for path in self._keep})

    def _labels(self, raws: Sequence[Any]) -> list[Label]:
        found = canonical_column(raws)
        spellings = {label: self.reader.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))

    def _times(self, fields: Columns, records: Sequence[Record | None]) -> list[float]:
        if not self._schema.is_timed:
            return []
        name = self._schema.time_field
        return list(map(self.reader.read_time, fields[name] if name else repeat(None), records))


def _retractions(records: Sequence[Record | None]) -> list[bool]:
    if not any(map(getattr, records, repeat("headers"), repeat(None))):
        return []
    return [bool(record and record.header(RETRACT_HEADER) is not None) for record in records]


def _without_gaps(column: Sequence[Any]) -> Sequence[Any]:
    return [None if raw is UNSET else raw for raw in column] if UNSET in column else column
