"""Finding the learned events that still stand, and making the records that take them back."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stream_nb.common.records import Output, Record
from stream_nb.formats.events import headers
from stream_nb.formats.events.codecs.json import encode
from stream_nb.formats.events.parser import Parsed
from stream_nb.model.tables import Label
from stream_nb.service.codecs import event_source
from stream_nb.service.identity import Undoes, content_in
from stream_nb.service.labelled_log import LabelledLog
from stream_nb.service.model_topic.follower import read_store
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

Matches = Callable[[Parsed, int, str | None], bool]
"""Whether the event in a row, which has that name, is looked for."""
_NOT_COPIED = (headers.DONE_HEADER, headers.REDRIVEN_HEADER, headers.UNDOES_HEADER)


@dataclass(slots=True)
class Learned:
    partition: int
    offset: int
    name: str | None
    content: str
    label: Label
    time: float
    record: Record | None
    """Kept only if it matches."""
    latest: bool = True


class Search:
    """It reads the log twice, so as to hold only the events that are like one that matches."""

    def __init__(self, cluster: Cluster, settings: Settings, keep: tuple[str, ...] = ()) -> None:
        self.store = read_store(cluster, settings)
        self._cluster, self._settings, self._source = cluster, settings, event_source(settings)
        self._log = LabelledLog(cluster, settings, self.store.schema, keep)
        partitions = cluster.partitions([settings.topic("labeled")])
        firsts, self._ends = (cluster.offsets(partitions, place) for place in ("first", "end"))
        began = dict(enumerate(self.store.origin.start if self.store.origin else ()))
        self._starts = {p: max(first, began.get(p.number, 0)) for p, first in firsts.items()}
        self.is_whole = not began or all(at <= began.get(p.number, 0) for p, at in firsts.items())
        """Whether the log still holds all that was learned."""
        self._alike: defaultdict[tuple[int, str], dict[int, Learned]] = defaultdict(dict)
        self._copies: defaultdict[tuple[int, str, str | None], dict[int, Learned]] = defaultdict(
            dict
        )

    def find(self, matches: Matches) -> list[Learned]:
        """Oldest first."""
        schema = self.store.schema
        contents = (content_in(schema, *at[:2]) for at in self._rows() if matches(*at))
        wanted = {content: content for content in contents}  # so that copies share one string
        for parsed, row, name in self._rows() if wanted else ():
            if (content := wanted.get(content_in(schema, parsed, row))) is None:
                continue
            record, batch = parsed.records[row], parsed.batch
            place, kept = (
                (record.partition, record.offset),
                record if matches(parsed, row, name) else None,
            )
            event = Learned(*place, name, content, batch.labels[row], batch.time(row), kept)
            if batch.retractions and batch.retractions[row]:
                self._take_back(event, Undoes.of(record))
            else:
                self._learn(event)
        found = [
            event for alike in self._alike.values() for event in alike.values() if event.record
        ]
        return sorted(found, key=lambda e: (e.record and e.record.time, e.partition, e.offset))

    def retraction(self, event: Learned) -> Output:
        """The original record again, so that every model on the topic reads it as it did then."""
        record, schema = event.record, self.store.schema
        assert record
        value, kept = record.value, [h for h in record.headers or () if h[0] not in _NOT_COPIED]
        if self._source.envelope:
            change = self._source.open(self._source.codec.decode(record))
            if change.is_row and change.after is not None:
                value, kept = encode(change.after), list(headers.inherited(kept))
        if schema.is_timed and not schema.time and record.header(headers.TIME_HEADER) is None:
            kept.append((headers.TIME_HEADER, b"%d" % record.time))
        undoes = Undoes(event.latest, len(self._remove(event)), event.offset)
        ours = [(headers.RETRACT_HEADER, b"true"), undoes.header()]
        return Output(record.topic, record.key, value, [*kept, *ours], record.partition)

    def _rows(self) -> Iterator[tuple[Parsed, int, str | None]]:
        self._log.rewind()
        for partition, start in self._starts.items():
            records = scan(self._cluster, {partition: start}, {partition: self._ends[partition]})
            for parsed in self._log.read(partition.number, records):
                for row, name in enumerate(self._log.names(parsed)):
                    yield parsed, row, name

    def _learn(self, event: Learned) -> None:
        if copies := self._copies[event.partition, event.content, event.name]:
            next(reversed(copies.values())).latest = False
        copies[event.offset] = self._alike[event.partition, event.content][event.offset] = event

    def _take_back(self, retraction: Learned, undoes: Undoes | None) -> None:
        """One that names no offset takes the latest copy, and without a name any that is alike."""
        place = (retraction.partition, retraction.content)
        if undoes and undoes.offset is not None:
            event = self._alike[place].get(undoes.offset)
        else:
            copies = (
                self._copies[*place, retraction.name] if retraction.name else self._alike[place]
            )
            same_time = (copy for copy in reversed(copies.values()) if copy.time == retraction.time)
            event = next(same_time, None) or next(reversed(copies.values()), None)
        if event and (staying := self._remove(event)) and not undoes:
            next(reversed(staying.values())).latest = False  # the trainer has marked them all

    def _remove(self, event: Learned) -> dict[int, Learned]:
        """Returns the copies that stay."""
        del self._alike[event.partition, event.content][event.offset]
        copies = self._copies[event.partition, event.content, event.name]
        del copies[event.offset]
        return copies
