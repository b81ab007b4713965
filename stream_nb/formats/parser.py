"""Reading many records at once, by column."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import canonical_column
from stream_nb.formats.events import Columns, Event, columns_of
from stream_nb.formats.headers import DONE_HEADER, RETRACT_HEADER, with_header
from stream_nb.formats.reader import EventReader
from stream_nb.formats.source import PLAIN_JSON, EventSource, Part
from stream_nb.model.batch import Batch
from stream_nb.model.schema import Schema
from stream_nb.model.tables import Label

Rejected = list[tuple[Record, BadEvent]]


@dataclass(frozen=True, slots=True)
class Parsed:
    batch: Batch
    """The usable events."""
    records: Sequence[Record]
    """The record of each. An envelope or a transform may make two events of one, or none."""
    ids: Sequence[Any]
    raw: Columns
    """Each attribute as it came, and the time field, which a joiner passes on."""
    kept: Columns
    """The fields that are to be copied as they are, whatever they hold."""
    bad: Rejected
    skipped: int = 0
    """How many records held nothing to use, and nothing wrong."""

    def with_refusals(self, refusals: Mapping[int, BadEvent]) -> "Parsed":
        """Add the rows that the counts refused to `bad`.

        Where a change's other row was counted, its record gets a header that says so.
        """
        if not (bad := self.bad + [(self.records[row], why) for row, why in refusals.items()]):
            return self
        counted = {
            id(record): b"before" if retracts else b"after"
            for row, (record, retracts) in enumerate(zip(self.records, self.batch.retractions))
            if row not in refusals
        }
        bad = [
            (with_header(r, DONE_HEADER, counted[id(r)]) if id(r) in counted else r, why)
            for r, why in bad
        ]
        return replace(self, bad=bad)

    def select(self, rows: Sequence[int]) -> "Parsed":
        def pick(column: Sequence[Any]) -> Sequence[Any]:
            return [column[row] for row in rows]

        raw, kept = ({k: pick(v) for k, v in part.items()} for part in (self.raw, self.kept))
        batch, records, ids = self.batch.select(rows), pick(self.records), pick(self.ids)
        return Parsed(batch, records, ids, raw, kept, self.bad, self.skipped)


class BatchParser:
    """The quick way to what its `reader` gives for each event."""

    def __init__(
        self,
        schema: Schema,
        id_field: str | None = None,
        labeled: bool = False,
        source: EventSource = PLAIN_JSON,
        keep: Sequence[str] = (),
    ) -> None:
        self.reader = EventReader(schema, id_field, labeled)
        self._schema, self._source, self._keep = schema, source, keep
        self._echoed = [*schema.attributes, *filter(None, [schema.time_field])]
        others = filter(None, [id_field, schema.label if labeled else None])
        self._paths = tuple(dict.fromkeys([*self._echoed, *others, *keep]))

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Only a batch that holds a bad event is checked one by one."""
        if self._source.is_plain:
            with suppress(BadEvent):
                fields = self._source.columns(records, self._paths)
                return self._parse(fields, records, _retractions(records))
        parts, bad, skipped = self._unpack(records)
        try:
            parsed = self._parse_parts(parts)
        except BadEvent:
            parsed = self._parse_parts([both for both in parts if self._passes(*both, bad)])
            bad.sort(key=lambda why: (why[0].partition, why[0].offset))
        return replace(parsed, bad=bad, skipped=skipped)

    def batch(self, events: Sequence[Event]) -> Batch:
        """For events that are in no record. Raises `BadEvent` unless all are usable."""
        records: list[Any] = [None] * len(events)
        return self._parse(columns_of(events, self._paths), records, []).batch

    def _unpack(self, records: Sequence[Record]) -> tuple[list[tuple[Record, Part]], Rejected, int]:
        parts: list[tuple[Record, Part]] = []
        bad, skipped = Rejected(), 0
        for record in records:
            before = len(parts)
            try:
                parts.extend(zip(repeat(record), self._source.read(record, self.reader)))
                skipped += len(parts) == before
            except BadEvent as error:
                bad.append((record, error.with_traceback(None)))
        return parts, bad, skipped

    def _passes(self, record: Record, part: Part, bad: Rejected) -> bool:
        try:
            self.reader.check(part.event, record)
        except BadEvent as error:
            bad.append((record, error.with_traceback(None)))
            return False
        return True

    def _parse_parts(self, parts: Sequence[tuple[Record, Part]]) -> Parsed:
        fields = columns_of([part.event for _, part in parts], self._paths)
        return self._parse(fields, [r for r, _ in parts], [part.retracts for _, part in parts])

    def _parse(
        self, fields: Columns, records: Sequence[Record], retractions: Sequence[bool]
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
                retractions=retractions,
            )
        echoed = {name: fields[name] for name in self._echoed}
        return Parsed(batch, records, ids, echoed, {path: fields[path] for path in self._keep}, [])

    def _labels(self, raws: Sequence[Any]) -> list[Label]:
        found = canonical_column(raws)
        spellings = {label: self.reader.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))

    def _times(self, fields: Columns, records: Sequence[Record]) -> list[float]:
        if not self._schema.is_timed:
            return []
        name = self._schema.time_field
        return list(map(self.reader.read_time, fields[name] if name else repeat(None), records))


def _retractions(records: Sequence[Record]) -> list[bool]:
    if not any(map(getattr, records, repeat("headers"))):
        return []
    return [record.header(RETRACT_HEADER) is not None for record in records]


def _without_gaps(column: Sequence[Any]) -> Sequence[Any]:
    return [None if raw is UNSET else raw for raw in column] if UNSET in column else column
