"""Reading the labelled topic. The trainers and every command that looks back read it this way."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import msgspec

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import id_text
from stream_nb.formats.events import headers
from stream_nb.formats.events.fields import without
from stream_nb.formats.events.parser import BatchParser, Parsed
from stream_nb.formats.events.source import KEY, EventSource
from stream_nb.learning.erasure import Erasures, Marker
from stream_nb.learning.retractions import Guard, Logged, Undoes, content_of
from stream_nb.model.schema import Schema
from stream_nb.service.codecs import event_source
from stream_nb.service.dead_letters import DeadLetters
from stream_nb.service.model_topic.records import Origin, Shard
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

BATCH = 10_000
# The counts refuse these, not the settings.
_REFUSED_AGAIN = ("not-learned", "too-many-classes", "too-many-tenants")


class LabelledParser:
    """Turns records into the events and retractions that the counts are given."""

    def __init__(
        self,
        settings: Settings,
        schema: Schema,
        keep: tuple[str, ...] = (),
        source: EventSource | None = None,
    ) -> None:
        self.schema, self.source = schema, source or event_source(settings)
        self._id_field = settings.id
        # The id is kept and not checked, since an event is learned whatever its id is.
        kept = keep if settings.id == KEY else (settings.id, *keep)
        parser = BatchParser(schema, None, True, self.source, kept)
        self._parse, self._reader = parser.parse, parser.reader
        self.origin: Origin | None = None
        """The model's origin, which says whether an event's offset can be its row."""

    def parse(self, records: Sequence[Record]) -> Parsed:
        """Markers are no events, whether or not this model has tenants."""
        events = [r for r in records if not (r.headers and headers.marker_in(r))]
        if self.origin and self.origin.offsets_are_rows:
            events = list(map(_with_row, events))
        return self._parse(events)

    def follow_markers(
        self, records: Sequence[Record], erasures: Mapping[int, Erasures]
    ) -> list[tuple[int, Marker]]:
        """Notes the markers among the records, and returns the new ones with their partitions."""
        return [
            (record.partition, marker)
            for record in (records if self.schema.tenant else ())
            if (marker := headers.marker_in(record))
            and erasures[record.partition].note(marker, record.offset)
        ]

    def without_erased(self, parsed: Parsed, erasures: Mapping[int, Erasures]) -> Parsed:
        if not any(partition.known for partition in erasures.values()):
            return parsed
        events = enumerate(zip(parsed.batch.tenants, parsed.records))
        rows = [
            row for row, (tenant, r) in events if erasures[r.partition].covers(tenant, r.offset)
        ]
        return _without(parsed, dict.fromkeys(rows))

    def times(self, records: Sequence[Record]) -> list[float]:
        """The time of each record's event, to put records in order. A bad record gets 0."""
        name, events = self.schema.time_field, [r for r in records if r.value is not None]
        if not name:
            return [time or 0.0 for time in self._reader.read_times(None, records)]
        if self.source.is_plain:
            columns, faults = self.source.columns(events, (name,))
            usable = without(events, faults)
            found: Sequence[Any] = self._reader.read_times(columns[name], usable)
        else:
            usable, found = (parsed := self.parse(events)).records, parsed.batch.times
        times = dict(zip(map(id, usable), found))
        return [times.get(id(record)) or 0.0 for record in records]

    def names(self, parsed: Parsed) -> list[str | None]:
        """Each event's id, or else its record's key."""
        ids = parsed.kept.get(self._id_field) or map(self._key_as_id, parsed.records)
        return [
            (None if raw is msgspec.UNSET or isinstance(raw, list | dict) else id_text(raw))
            or (record.key.decode(errors="replace") if record.key else None)
            for raw, record in zip(ids, parsed.records)
        ]

    def content(self, parsed: Parsed, row: int) -> str:
        batch = parsed.batch
        event = batch.values(row), batch.labels[row], batch.time(row), batch.tenant(row)
        return content_of(self.schema, *event)

    def without_future_events(
        self, parsed: Parsed, shards: Mapping[int, Shard], now: int | None = None
    ) -> Parsed:
        """A trainer gives the time `now`. Without it, what the trainers refused is left out."""
        times, refused = parsed.batch.times, dict[int, BadEvent | None]()
        if now is None and any(shard.future.spans for shard in shards.values()):
            for row, record in enumerate(parsed.records):
                shard = None if parsed.batch.retracts(row) else shards.get(record.partition)
                if shard and shard.future.was_refused(record.offset, times[row]):
                    refused[row] = None
        elif now and times and max(times) > (allowed := now / 1000 + self.schema.most_ahead):
            for row, (record, time) in enumerate(zip(parsed.records, times)):
                if time > allowed and not parsed.batch.retracts(row):
                    shards[record.partition].future.refuse(record.offset, time, allowed)
                    ahead = f"{time - now / 1000:,.0f} s ahead of the trainer's clock"
                    refused[row] = BadEvent("bad-time", f"the event's time is {ahead}")
        return _without(parsed, refused)

    def without_repeated_retractions(self, parsed: Parsed, guards: Mapping[int, Guard]) -> Parsed:
        batch, repeated = parsed.batch, dict[int, BadEvent | None]()
        if not (any(batch.retractions) or any(guard.marks for guard in guards.values())):
            return parsed
        for row, (name, record) in enumerate(zip(self.names(parsed), parsed.records)):
            guard = guards[record.partition]
            if name is not None and batch.retracts(row):
                undoes, by_table = undoes_in(record), record.header(headers.RETRACT_HEADER) is None
                if not guard.admits(name, self.content(parsed, row), undoes, by_table):
                    # Two of our own processes may both take an event back, through nobody's fault.
                    error = BadEvent("not-learned", "this event was taken back already")
                    repeated[row] = None if undoes else error
            elif name is not None and guard.knows(name):
                guard.learned(name, self.content(parsed, row))
        return _without(parsed, repeated)

    def _key_as_id(self, record: Record) -> Any:
        try:
            return self.source.key(record) if self._id_field == KEY else None
        except BadEvent:
            return None


class LabelledLog(LabelledParser):
    """Reads records that the trainers have been through, and gives what they gave to the counts."""

    def __init__(
        self,
        cluster: Cluster | None,
        settings: Settings,
        store: ModelStore,
        keep: tuple[str, ...] = (),
        source: EventSource | None = None,
    ) -> None:
        super().__init__(settings, store.schema, keep, source)
        self.origin = store.origin
        self._group, self._shards = settings.group("trainer"), store.shards
        self._guards: defaultdict[int, Guard] = defaultdict(Guard)
        # Today's settings may read a record that a trainer refused, but its copy was learned.
        self._redriven = {
            (found.partition, found.offset): found.header(headers.DONE_HEADER)
            for letter in (DeadLetters(cluster, settings).redriven("trainer") if cluster else ())
            if (found := letter.original) and letter.reason not in _REFUSED_AGAIN
        }
        self.on_guarded: Callable[[Parsed, Parsed], object] = lambda before, after: None
        """It is shown each batch before and after the guard, so that it can check the guard."""
        self.on_erased: Callable[[int, str], object] | None = None
        """It is told each erasure's partition and digest, before the events that follow. Without
        it, events that the trainers have erased by now are left out from the start."""
        self.rewind()

    def rewind(self) -> None:
        self._guards.clear()
        self._erasures = defaultdict[int, Erasures](Erasures)
        for partition, shard in () if self.on_erased else self._shards.items():
            self._erasures[partition] = Erasures(shard.erasures.known)

    def read(self, records: Iterable[Record]) -> Iterator[Parsed]:
        """Goes on from the last call. The records of each partition must come in their order."""
        records = iter(records)
        while batch := list(islice(records, BATCH)):
            events = headers.events_for(self._group, batch)
            parsed = self.parse(list(self._as_counted(events)) if self._redriven else events)
            for partition, marker in self.follow_markers(events, self._erasures):
                if self.on_erased and not marker.lets_in:
                    self.on_erased(partition, marker.digest)
            parsed = self.without_erased(parsed, self._erasures)
            parsed = self.without_future_events(parsed, self._shards)
            guarded = self.without_repeated_retractions(parsed, self._guards)
            for guard in self._guards.values():
                guard.take_changes()  # Nothing is stored here, and they would pile up.
            self.on_guarded(parsed, guarded)
            yield guarded

    def _as_counted(self, records: Sequence[Record]) -> Iterator[Record]:
        for record in records:
            if (place := (record.partition, record.offset)) not in self._redriven:
                yield record
            elif self._redriven[place] == b"before" and not record.header(headers.DONE_HEADER):
                yield headers.with_header(record, headers.DONE_HEADER, b"after")  # Leaves `before`.


def logged(parsed: Parsed, row: int, name: str | None, content: object) -> Logged:
    record = parsed.records[row]
    return Logged(record.partition, record.offset, name, content, parsed.batch.time(row))


def undoes_in(record: Record) -> Undoes | None:
    try:
        return msgspec.json.decode(record.header(headers.UNDOES_HEADER) or b"", type=Undoes)
    except (msgspec.DecodeError, UnicodeError):
        return None


def _with_row(record: Record) -> Record:
    """Gives a record that names no row its offset. A partition that was added has no order."""
    if record.partition or record.header(headers.ROW_HEADER) is not None:
        return record
    row: int | None = record.offset
    if record.header(headers.RETRACT_HEADER) is not None:
        undoes = undoes_in(record)
        row = undoes.offset if undoes else None
    # An empty header has a retraction refused, as it is not known what weight to take back.
    return headers.with_header(record, headers.ROW_HEADER, b"" if row is None else b"%d" % row)


def _without(parsed: Parsed, rows: Mapping[int, BadEvent | None]) -> Parsed:
    """Leaves the rows out. Those that have an error become dead letters."""
    if not rows:
        return parsed
    bad = parsed.bad + [(parsed.records[row], error) for row, error in rows.items() if error]
    kept = [row for row in range(parsed.batch.size) if row not in rows]
    return replace(parsed.select(kept), bad=bad)
