"""Reading many records at once, by column."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import canonical_column, read_tenant
from stream_nb.formats.events.columns import Columns, Faults, columns_of, read_column, read_each
from stream_nb.formats.events.envelopes.rows import deletion_marks
from stream_nb.formats.events.fields import WHOLE_EVENT, Event, without
from stream_nb.formats.events.headers import DONE_HEADER, RETRACT_HEADER, with_header
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import KEY, PLAIN_JSON, EventSource, Part
from stream_nb.model.batch import Batch, Label
from stream_nb.model.schema import Schema

Rejected = list[tuple[Record, BadEvent]]


@dataclass(frozen=True, slots=True)
class Parsed:
    batch: Batch
    """The usable events."""
    records: Sequence[Record]
    """The record of each event. An envelope or a transform can make two events of one."""
    ids: Sequence[Any]
    raw: Columns
    """Each attribute as predictions echo it, and the time field, which a joiner passes on."""
    kept: Columns
    """The fields that are to be copied as they are, whatever they hold."""
    bad: Rejected
    skipped: int = 0
    """How many records held nothing to use, and nothing wrong."""

    def with_refusals(self, refusals: Mapping[int, BadEvent]) -> "Parsed":
        """Add the rows that the counts refused to `bad`.

        Where a change's other row was counted, its record gets a header that says so.
        """
        bad = self.bad + [(self.records[row], why) for row, why in refusals.items()]
        if not bad:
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

        raw = {path: pick(column) for path, column in self.raw.items()}
        kept = {path: pick(column) for path, column in self.kept.items()}
        batch, records, ids = self.batch.select(rows), pick(self.records), pick(self.ids)
        return Parsed(batch, records, ids, raw, kept, self.bad, self.skipped)


class BatchParser:
    """Reads records by column. It gives what its `reader` gives for each event, but faster."""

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
        others = filter(None, [id_field, schema.label if labeled else None, schema.tenant])
        self._paths = tuple(dict.fromkeys([*self._echoed, *others, *keep]))
        self._marks = deletion_marks(self.reader)

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Reads a batch. Only its bad records are read again, to say what is wrong with them."""
        if self._source.is_plain and WHOLE_EVENT not in self._paths:
            fields, faults = self._source.columns(records, self._paths, self._marks)
            bad, skipped = [(records[row], faults[row]) for row in sorted(faults)], 0
            parts: list[Part] = []
            records = without(records, faults)
            retractions = _retractions(records)
        else:
            records, parts, bad, skipped = self._unpack(records)
            fields = columns_of([part.event for part in parts], self._paths)
            retractions = [part.retracts for part in parts]
        parsed, faults = self._parse(fields, records, retractions)
        for row, fault in sorted(faults.items()):
            event = parts[row].event if parts else self._decode(records[row])
            bad.append((records[row], self._first_fault(event, records[row]) or fault))
        if faults:
            bad.sort(key=lambda why: (why[0].partition, why[0].offset))
        return replace(parsed, bad=bad, skipped=skipped)

    def batch(self, events: Sequence[Event]) -> Batch:
        """Reads events that are in no record. Raises `BadEvent` unless all are usable."""
        records: list[Any] = [None] * len(events)
        parsed, faults = self._parse(columns_of(events, self._paths), records, [])
        if faults:
            raise faults[min(faults)]
        return parsed.batch

    def _unpack(self, records: Sequence[Record]) -> tuple[list[Record], list[Part], Rejected, int]:
        """Returns the record of each event, the events, the bad records and the number skipped."""
        found: list[tuple[Record, Part]] = []
        bad, skipped = Rejected(), 0
        for record in records:
            before = len(found)
            try:
                found.extend(zip(repeat(record), self._source.read(record, self.reader)))
                skipped += len(found) == before
            except BadEvent as error:
                bad.append((record, error.with_traceback(None)))
        return [record for record, _ in found], [part for _, part in found], bad, skipped

    def _decode(self, record: Record) -> Event:
        event = self._source.codec.decode(record)
        return event | {KEY: self._source.key(record)} if KEY in self._paths else event

    def _first_fault(self, event: Event, record: Record) -> BadEvent | None:
        try:
            self.reader.check(event, record)
        except BadEvent as error:
            return error.with_traceback(None)
        return None

    def _parse(
        self, fields: Columns, records: Sequence[Record], retractions: Sequence[bool]
    ) -> tuple[Parsed, Faults]:
        attributes, id_field = self._schema.attributes, self.reader.id_field
        filled = {path: _without_gaps(column) for path, column in fields.items()}
        faults = Faults()

        def read(path: str, one: Callable[[Any], Any], many: Callable[[Any], Any]) -> list[Any]:
            return read_column(_with_stand_ins(filled[path], faults), one, many, faults.setdefault)

        columns = {name: read(name, a.read, a.read_column) for name, a in attributes.items()}
        # A row can lack all attributes only if every one of their columns has a gap.
        if all(filled[name] is not fields[name] for name in attributes):
            faults |= _empty_rows([fields[name] for name in attributes])
        ids = filled[id_field] if id_field else [None] * len(records)
        faults |= _bad_ids(ids)
        labels, times, tenants = [], [], []
        if name := self._schema.tenant:
            tenants = read_each(map(read_tenant, filled[name], repeat(name)), faults.setdefault)
        if self.reader.labeled:
            labels = read(self._schema.label or "", self.reader.read_label, self._labels)
        if self.reader.labeled and self._schema.is_timed:
            raw_times = filled.get(self._schema.time_field or "")
            times = self.reader.read_times(raw_times, records, faults.setdefault)

        def usable(column: Sequence[Any]) -> Any:
            return without(column, faults)

        echoes = {name: kind.echo(fields[name], columns[name]) for name, kind in attributes.items()}
        echoed = {name: usable(echoes.get(name, fields[name])) for name in self._echoed}
        kept = {name: usable(fields[name]) for name in self._keep}
        columns = {name: usable(column) for name, column in columns.items()}
        batch = Batch(len(records) - len(faults), columns, tenants=usable(tenants))
        if self.reader.labeled:
            batch = replace(
                batch, labels=usable(labels), times=usable(times), retractions=usable(retractions)
            )
        return Parsed(batch, usable(records), usable(ids), echoed, kept, []), faults

    def _labels(self, raws: Sequence[Any]) -> list[Label]:
        found = canonical_column(raws)
        spellings = {label: self.reader.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))


def _with_stand_ins(raws: Sequence[Any], faults: Faults) -> Sequence[Any]:
    """Give the faulty rows a good row's value, as a bad row is often bad in the next column too.

    None would not do, since it is refused as a label.
    """
    if not faults:
        return raws
    stand_in = next((raw for row, raw in enumerate(raws) if row not in faults), None)
    raws = list(raws)
    for row in faults:
        raws[row] = stand_in
    return raws


def _empty_rows(columns: Sequence[Sequence[Any]]) -> Faults:
    empty = (UNSET,) * len(columns)
    fault = BadEvent("no-attributes", "an event has none of the attributes")
    return {row: fault for row, raws in enumerate(zip(*columns)) if raws == empty}


def _bad_ids(ids: Sequence[Any]) -> Faults:
    if {list, dict}.isdisjoint(map(type, ids)):
        return {}
    fault = BadEvent("bad-value", "an id is not a single value")
    return {row: fault for row, raw in enumerate(ids) if type(raw) in (list, dict)}


def _retractions(records: Sequence[Record]) -> list[bool]:
    if not any(map(getattr, records, repeat("headers"))):
        return []
    return [record.header(RETRACT_HEADER) is not None for record in records]


def _without_gaps(column: Sequence[Any]) -> Sequence[Any]:
    return [None if raw is UNSET else raw for raw in column] if UNSET in column else column
