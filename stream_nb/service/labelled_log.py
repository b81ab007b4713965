"""Reading the labelled topic. The trainers and every command that looks back read it this way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, repeat
from typing import Any, NamedTuple

import msgspec

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Partition, Record
from stream_nb.common.times import in_words
from stream_nb.common.values import id_text
from stream_nb.formats.events import headers
from stream_nb.formats.events.fields import without
from stream_nb.formats.events.parser import BatchParser, Parsed
from stream_nb.formats.events.source import KEY, EventSource
from stream_nb.learning.retractions import Guard, Logged, Standing, Undoes, content_of
from stream_nb.model.batch import Batch, Label
from stream_nb.model.schema import Schema
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.service.codecs import event_source
from stream_nb.service.dead_letters import DeadLetters, Letter
from stream_nb.service.erasure.migrate import missing_erasures
from stream_nb.service.erasure.rules import Erasures
from stream_nb.service.erasure.subjects import OTHER_ROW, Sieve, Sifted
from stream_nb.service.erasure.topic import read_erasures
from stream_nb.service.model_topic.records import Origin, Shard
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

BATCH = 10_000
# The counts refuse these, not the settings.
_REFUSED_AGAIN = ("not-learned", "too-many-classes", "too-many-tenants")

Place = tuple[int, int]
"""A record's partition and offset."""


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
        parser = BatchParser(schema, None, True, self.source, (schema.label or "", *kept))
        self._parse, self._reader = parser.parse, parser.reader
        self.inherited: Mapping[tuple[str, Label], Label] = {}
        """How the model before this one spells each tenant's labels."""
        self.origin: Origin | None = None
        """The model's origin, which says whether an event's offset can be its row."""

    def parse(self, records: Sequence[Record]) -> Parsed:
        if self.origin and self.origin.offsets_are_rows:
            records = list(map(_with_row, records))
        return self._parse(records)

    def spelled(self, parsed: Parsed, store: ModelStore) -> Batch:
        """The events as the counts take them. A new class gets its first label's spelling."""
        batch, raws = parsed.batch, parsed.kept[self.schema.label or ""]
        pairs = list(zip(batch.tenants or repeat(None), batch.labels))
        firsts = dict(zip(reversed(pairs), reversed(raws)))

        def spelling(tenant: str | None, label: Label) -> Label:
            if known := store.spelled(tenant, label):
                return known
            is_set = self.schema.classes or label in self.schema.label_spellings
            inherited = None if is_set else self.inherited.get((tenant or ONLY_TENANT, label))
            return inherited or self._reader.spelling(firsts[tenant, label])

        return batch.relabelled(spelling)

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
                undoes = _undoes_in(record)
                by_table = record.header(headers.RETRACT_HEADER) is None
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
        # Settings that no trainer has run yet apply to the events that the service learns.
        entry = store.entry or store.catalog.newest
        self.origin = entry.origin if entry else None
        self.store, self._group = store, store.trainers
        self._letters = DeadLetters(cluster, settings, self._group) if cluster else None
        self._refused: dict[Place, bytes | None] = {}
        """The records to leave out. Each has the row of it that was counted, if one was."""
        # Today's settings may read a record that a trainer refused, but its copy was learned.
        redriven = self._letters.redriven("trainer") if self._letters else ()
        self._leave_out(letter for letter in redriven if letter.reason not in _REFUSED_AGAIN)
        erasures = all_erasures(cluster, settings, store) if cluster else Erasures()
        self.sieve = Sieve(settings, erasures, self.source)

    def leave_out_what_counts_refused(self) -> None:
        """This is for a reader that lacks the counts of the time, and so cannot refuse it again."""
        letters = self._letters.of("trainer") if self._letters else ()
        self._leave_out(letter for letter in letters if letter.reason in _REFUSED_AGAIN)

    def read(self, records: Iterable[Record]) -> Iterator[Parsed]:
        """The batches that were learned. The records of each partition must come in their order."""
        guards = defaultdict[int, Guard](Guard)
        for sifted in self.sift(records):
            _, guarded = self.guard([record for record, erasure in sifted if not erasure], guards)
            yield guarded

    def rows(self, records: Iterable[Record]) -> Iterator[tuple[Parsed, int, str | None]]:
        """Each event or retraction that `read` gives, as its batch, its row and its name."""
        for parsed in self.read(records):
            for row, name in enumerate(self.names(parsed)):
                yield parsed, row, name

    def sift(self, records: Iterable[Record]) -> Iterator[Sifted]:
        """The records that trainers take in, in batches, each with the erasure that covers it."""
        records = iter(records)
        while batch := list(islice(records, BATCH)):
            events = headers.events_for(self._group, batch)
            yield self.sieve.sift(list(self._as_counted(events)) if self._refused else events)

    def undoing(self, records: Sequence[Record]) -> Parsed:
        """A retraction for each event among these sifted records that still stands."""
        _, parsed = self.guard(records, defaultdict(Guard))
        steps = [
            Step.of(parsed, row, name, self.content(parsed, row))
            for row, name in enumerate(self.names(parsed))
        ]
        rows = {place_of(step.event): row for row, step in enumerate(steps) if not step.retracts}
        undone = parsed.select(sorted(rows[place_of(event)] for event in standing_after(steps)))
        return replace(undone, batch=replace(undone.batch, retractions=[True] * undone.batch.size))

    def guard(self, sifted: Sequence[Record], guards: Mapping[int, Guard]) -> tuple[Parsed, Parsed]:
        """The batch before and after the guards have taken out repeated retractions."""
        parsed = self.without_future_events(self.parse(sifted), self.store.shards)
        guarded = self.without_repeated_retractions(parsed, guards)
        for guard in guards.values():
            guard.take_changes()  # Nothing is stored here, and they would pile up.
        return parsed, guarded

    def _leave_out(self, letters: Iterable[Letter]) -> None:
        for found in filter(None, (letter.original for letter in letters)):
            self._refused[place_of(found)] = found.header(headers.DONE_HEADER)

    def _as_counted(self, records: Sequence[Record]) -> Iterator[Record]:
        for record in records:
            if (place := place_of(record)) not in self._refused:
                yield record
            elif (counted := self._refused[place]) and not record.header(headers.DONE_HEADER):
                yield headers.with_header(record, headers.DONE_HEADER, OTHER_ROW[counted])


def all_erasures(cluster: Cluster, settings: Settings, store: ModelStore) -> Erasures:
    erasures = read_erasures(cluster, settings)
    return Erasures([*missing_erasures(cluster, store, erasures), *erasures])


def first_offsets(cluster: Cluster, topic: str, origin: Origin | None) -> dict[Partition, int]:
    """Where the records begin that the model learns from, as far as Kafka still has them."""
    firsts = cluster.offsets(cluster.partitions([topic]), "first")
    return {p: max(at, origin.start_of(p.number) if origin else 0) for p, at in firsts.items()}


def what_retention_removed(cluster: Cluster, store: ModelStore) -> str | None:
    """Says where the labelled topic begins, if it has lost events that the model learned."""
    if not (origin := store.origin):
        return None
    firsts = cluster.offsets(cluster.partitions([origin.topic]), "first")
    cut = {
        p: at
        for p, at in firsts.items()
        if origin.start_of(p.number) < min(at, store.offset(p.number))
    }
    if not cut:
        return None
    oldest = (next(scan(cluster, {partition: first}), None) for partition, first in cut.items())
    times = [record.time for record in oldest if record]
    offsets = ", ".join(str(firsts[partition]) for partition in sorted(firsts))
    when = f", with the events of {in_words(max(times))}" if times else ""
    where = f"now begins at the offsets {offsets}{when}"
    return f"Retention has removed the start of {origin.topic}, which {where}."


class Step(NamedTuple):
    """What one row of the log does: it adds an event, or takes one back."""

    event: Logged
    retracts: bool
    undoes: Undoes | None

    @classmethod
    def of(cls, parsed: Parsed, row: int, name: str | None, content: object) -> "Step":
        record, retracts = parsed.records[row], parsed.batch.retracts(row)
        event = Logged(record.partition, record.offset, name, content, parsed.batch.time(row))
        return cls(event, retracts, _undoes_in(record) if retracts else None)


def standing_after(steps: Iterable[Step]) -> Standing:
    """The events that none of these steps has taken back."""
    standing = Standing()
    for event, retracts, undoes in steps:
        if retracts:
            standing.retract(event, undoes)
        else:
            standing.learn(event)
    return standing


def place_of(found: Record | Logged) -> Place:
    return found.partition, found.offset


def _undoes_in(record: Record) -> Undoes | None:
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
        undoes = _undoes_in(record)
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
