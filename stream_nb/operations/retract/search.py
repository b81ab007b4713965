"""Finding the learned events that still stand, and making the records that take them back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import UNSET, json

from stream_nb.common.records import Output, Record
from stream_nb.common.times import now_in_ms
from stream_nb.common.values import canonical
from stream_nb.formats.events import headers
from stream_nb.formats.events.codecs.json import encode
from stream_nb.formats.events.parser import Parsed
from stream_nb.learning.retractions import Logged, Standing, Undoes
from stream_nb.model.batch import Label
from stream_nb.service.labelled_log import (
    LabelledLog,
    Step,
    first_offsets,
    place_of,
    standing_after,
)
from stream_nb.service.model_topic.store import read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan


@dataclass(frozen=True)
class Selection:
    """Says which events to take back. An event must meet each condition that is given."""

    ids: Collection[str | None]
    between: tuple[int, int] | None
    """Record timestamps in ms, from the first up to but not including the second."""
    where: Mapping[str, Collection[str | None]]
    """For each field, the canonical values of which it must have one."""
    sets: Collection[str] = ()
    """The attributes of kind `set`. A table's cell holds one as text, such as "a|b"."""
    tenants: Collection[str | None] = ()

    def matches(self, parsed: Parsed, row: int, name: str | None) -> bool:
        if self.tenants and parsed.batch.tenant(row) not in self.tenants:
            return False
        if self.ids and name not in self.ids:
            return False
        if self.between and not self.between[0] <= parsed.records[row].time < self.between[1]:
            return False
        return all(
            _has((parsed.batch.columns if path in self.sets else parsed.kept)[path][row], values)
            for path, values in self.where.items()
        )


def _has(raw: Any, values: Collection[str | None]) -> bool:
    if isinstance(raw, list | tuple):
        return any(_has(item, values) for item in raw)
    return raw is not UNSET and not isinstance(raw, dict) and canonical(raw) in values


Matches = Callable[[Parsed, int, str | None], bool]
"""Given a batch, a row and that event's name, it says whether the event is looked for."""

_NOT_COPIED = (headers.DONE_HEADER, headers.REDRIVEN_HEADER, headers.UNDOES_HEADER)


class Found(NamedTuple):
    event: Logged
    label: Label
    record: Record
    tenant: str | None


class Search:
    """Reads the log twice, to save memory. The first pass collects the contents of the events that
    match. The second follows only events with those contents through their retractions."""

    def __init__(self, cluster: Cluster, settings: Settings, keep: tuple[str, ...] = ()) -> None:
        self._cluster, self.store = cluster, read_store(cluster, settings)
        self.log, self._standing = LabelledLog(cluster, settings, self.store, keep), Standing()
        self._starts = first_offsets(cluster, settings.topic("labeled"), self.store.origin)
        self._ends = cluster.offsets(self._starts, "end")
        self.names: set[str | None] = set()
        """After `find`: the names of all that matched, even if it was taken back since."""
        self.waiting: Counter[tuple[str | None, Label]] = Counter()
        """After `find`: how much each tenant's classes will grow when the trainers catch up."""

    def find(self, matches: Matches) -> list[Found]:
        """The matching events that no retraction has taken back, oldest first."""
        wanted: dict[str, str] = {}
        found: dict[tuple[int, int], tuple[Label, Record, str | None]] = {}
        for parsed, row, name in self._rows():
            record, batch = parsed.records[row], parsed.batch
            label, tenant, retracts = batch.labels[row], batch.tenant(row), batch.retracts(row)
            if record.offset >= self.store.offset(record.partition):
                self.waiting[tenant, label] += -1 if retracts else 1
            if matches(parsed, row, name) and not retracts:
                content = self.log.content(parsed, row)
                wanted[content] = content  # Events that are alike can thus share one string.
                found[place_of(record)] = label, record, tenant
                self.names.add(name)
        self._standing = standing_after(
            Step.of(parsed, row, name, shared)
            for parsed, row, name in (self._rows() if wanted else ())
            if (shared := wanted.get(self.log.content(parsed, row)))
        )
        matching = (event for event in self._standing if place_of(event) in found)
        standing = (Found(event, *found[place_of(event)]) for event in matching)
        return sorted(standing, key=lambda each: (each.record.time, place_of(each.record)))

    def retraction(self, found: Found) -> Output:
        return retraction_of(found.event, found.record, self._standing, self.log)

    def _rows(self) -> Iterator[tuple[Parsed, int, str | None]]:
        return self.log.rows(scan(self._cluster, self._starts, self._ends))


def retraction_of(event: Logged, record: Record, standing: Standing, log: LabelledLog) -> Output:
    """The original record again, so that every model on the topic reads it as it did then."""
    value = record.value
    kept = [(name, data) for name, data in record.headers or () if name not in _NOT_COPIED]
    if log.source.envelope:
        change = log.source.open(log.source.codec.decode(record))
        if change.is_row and change.after is not None:
            value, kept = encode(change.after), list(headers.inherited(kept))
    # Another model may have a half-life, and then needs the time at which the event was sent.
    if record.header(headers.TIME_HEADER) is None:
        kept.append((headers.TIME_HEADER, b"%d" % record.time))
    left = standing.remove(event)
    undoes = Undoes(event.latest, len(left), event.offset)
    kept += [(headers.RETRACT_HEADER, b"true"), (headers.UNDOES_HEADER, json.encode(undoes))]
    # An event's time is checked against its record's, so that must not be earlier than it was.
    sent = record.time if record.time > now_in_ms() else 0
    return Output(record.topic, record.key, value, kept, record.partition, time=sent)
