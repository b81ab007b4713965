"""Reading many records at once, by column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import canonical_column, read_tenant
from stream_nb.formats.events.fields import WHOLE_EVENT, Columns, Event, Faults, columns_of, without
from stream_nb.formats.events.headers import DONE_HEADER, RETRACT_HEADER, with_header
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import KEY, PLAIN_JSON, EventSource, Part
from stream_nb.model.batch import Batch, Label
from stream_nb.model.schema import Schema

_PIECE = 50


class ColumnReader:
    """Reads columns. A bad value becomes None, and its row is noted in `faults`."""

    def __init__(self) -> None:
        self.faults = Faults()

    def __call__(
        self,
        raws: Sequence[Any],
        read: Callable[[Any], Any],
        read_column: Callable[[Sequence[Any]], list[Any]],
    ) -> list[Any]:
        """Tries the whole column, then its pieces, and then the values of a piece that failed."""
        if self.faults:  # a row that is bad in one column is often bad in the next
            raws = self._with_stand_ins(raws)
        with suppress(BadEvent):
            return read_column(raws)
        values: list[Any] = []
        for start in range(0, len(raws), _PIECE):
            piece = raws[start : start + _PIECE]
            try:
                values += read_column(piece)
            except BadEvent:
                values += self.each(map(read, piece), start)
        return values

    def each(self, reading: Iterator[Any], start: int = 0) -> list[Any]:
        """Collect values from row `start` on. `reading` must survive an error, as `map` does."""
        values: list[Any] = []
        while True:
            try:
                values.extend(reading)  # it keeps what came before an error
                return values
            except BadEvent as error:
                self.faults.setdefault(start + len(values), error.with_traceback(None))
                values.append(None)

    def _with_stand_ins(self, raws: Sequence[Any]) -> Sequence[Any]:
        """Give the faulty rows a good row's value. None would be refused as a label."""
        stand_in = next((raw for row, raw in enumerate(raws) if row not in self.faults), None)
        raws = list(raws)
        for row in self.faults:
            raws[row] = stand_in
        return raws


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

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Reads a batch. Only its bad records are read again, to say what is wrong with them."""
        if self._source.is_plain and WHOLE_EVENT not in self._paths:
            fields, faults = self._source.columns(records, self._paths)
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
        read = ColumnReader()
        columns = {
            name: read(filled[name], kind.read, kind.read_column)
            for name, kind in attributes.items()
        }
        if all(filled[name] is not fields[name] for name in attributes):
            empty = (UNSET,) * len(attributes)
            rows = enumerate(zip(*(fields[name] for name in attributes)))
            fault = BadEvent("no-attributes", "an event has none of the attributes")
            read.faults |= {row: fault for row, raws in rows if raws == empty}

        ids = filled[id_field] if id_field else [None] * len(records)
        if not {list, dict}.isdisjoint(map(type, ids)):
            fault = BadEvent("bad-value", "an id is not a single value")
            read.faults |= {row: fault for row, raw in enumerate(ids) if type(raw) in (list, dict)}
        labels, times, tenants = [], [], []
        if name := self._schema.tenant:
            tenants = read.each(map(read_tenant, filled[name], repeat(name)))
        if self.reader.labeled:
            labels = read(filled[self._schema.label or ""], self.reader.read_label, self._labels)
            times = self._times(filled, records, read)

        def usable(column: Sequence[Any]) -> Any:
            return without(column, read.faults)

        echoes = {name: kind.echo(fields[name], columns[name]) for name, kind in attributes.items()}
        echoed = {name: usable(echoes.get(name, fields[name])) for name in self._echoed}
        kept = {name: usable(fields[name]) for name in self._keep}
        columns = {name: usable(column) for name, column in columns.items()}
        batch = Batch(len(records) - len(read.faults), columns, tenants=usable(tenants))
        if self.reader.labeled:
            batch = replace(
                batch, labels=usable(labels), times=usable(times), retractions=usable(retractions)
            )
        return Parsed(batch, usable(records), usable(ids), echoed, kept, []), read.faults

    def _labels(self, raws: Sequence[Any]) -> list[Label]:
        found = canonical_column(raws)
        spellings = {label: self.reader.read_label(label) for label in set(found)}
        return list(map(spellings.__getitem__, found))

    def _times(self, fields: Columns, records: Sequence[Record], read: ColumnReader) -> list[float]:
        if not self._schema.is_timed:
            return []
        times = self.reader.read_times(fields.get(self._schema.time_field or ""), records)
        for row in (row for row, time in enumerate(times) if time is None) if None in times else ():
            read.faults.setdefault(row, BadEvent("bad-time", "the time cannot be used"))
        return times


def _retractions(records: Sequence[Record]) -> list[bool]:
    if not any(map(getattr, records, repeat("headers"))):
        return []
    return [record.header(RETRACT_HEADER) is not None for record in records]


def _without_gaps(column: Sequence[Any]) -> Sequence[Any]:
    return [None if raw is UNSET else raw for raw in column] if UNSET in column else column
