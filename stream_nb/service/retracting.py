"""Retractions for events that were sent earlier. Each must reach its original's partition."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record
from stream_nb.common.times import ROW_NUMBER
from stream_nb.common.values import id_text
from stream_nb.formats.codecs.json import encode
from stream_nb.formats.dead_letters import dead_letter
from stream_nb.formats.events import Event, field
from stream_nb.formats.headers import RETRACT_HEADER, TIME_HEADER
from stream_nb.formats.parser import BatchParser
from stream_nb.model.batch import Values
from stream_nb.service.inputs import event_source
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

_RETRACT = (RETRACT_HEADER, b"true")
Match = tuple[str | None, Hashable]
"""What an original must share with its retraction: the id, if given, and what was learned."""


class Retractions:
    """Reads the labelled log once. An event without an id takes any original that is like it."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        self._topics = ensure_topics(cluster, settings, ["labeled", "dead_letters"])
        self._schema = settings.model_schema
        self._source = event_source(settings)
        self._parser = BatchParser(self._schema, settings.id, labeled=True, source=self._source)
        self.check = self._parser.reader.validated

    def find(self, events: Sequence[Event]) -> Iterator[Output | None]:
        """For each checked event its retraction, or None if no original is left."""
        reader, id_field = self._parser.reader, self._settings.id_column
        wanted = [
            (
                id_text(field(event, id_field)),
                self._content(reader.values(event), reader.label(event), reader.time(event)),
            )
            for event in events
        ]
        originals = self._originals(set(wanted))
        for event, match in zip(events, wanted):
            places, time = originals[match], reader.time(event)
            same_time = ((time, p.number) for p in self._topics["labeled"].partitions)
            place = next(filter(places.get, same_time), None) or next(reversed(places), None)
            if place:
                _count(places, place, -1)
            yield place and self._retraction(event, match[0], *place)

    def dead_letter(self, event: Event) -> Output:
        value, topic = encode(event), self._topics["dead_letters"].name
        headers = [_RETRACT, *self._source.prepared_headers]
        record = Record(self._topics["labeled"].name, -1, -1, 0, None, value, headers)
        why = BadEvent("not-learned", "the labelled topic has no such event to take back")
        return dead_letter(topic, record, why, "replay", self._max_letter_bytes)

    @cached_property
    def _max_letter_bytes(self) -> int:
        return self._cluster.max_bytes([self._topics["dead_letters"].name])

    def _originals(self, wanted: set[Match]) -> dict[Match, Counter[tuple[float, int]]]:
        """The matching events that are not retracted yet, counted by time and partition."""
        found: dict[Match, Counter[tuple[float, int]]] = defaultdict(Counter)
        starts = self._cluster.offsets(self._topics["labeled"].partitions, "first")
        log = (record for record in scan(self._cluster, starts) if record.value is not None)
        while records := list(islice(log, 5000)):
            parsed = self._parser.parse(records)
            batch = parsed.batch
            for row, record in enumerate(parsed.records):
                time = batch.time(row)
                content = self._content(batch.values(row), batch.labels[row], time)
                matches = ((id_text(parsed.ids[row]), content), (None, content))
                if match := next(filter(wanted.__contains__, matches), None):
                    retracts = batch.retractions and batch.retractions[row]
                    _count(found[match], (time, record.partition), -1 if retracts else 1)
        return found

    def _content(self, values: Values, label: Hashable, time: float) -> Hashable:
        return (
            repr([values.get(name) for name in self._schema.attributes]),
            label,
            self._schema.has_own_time and time,
        )

    def _retraction(self, event: Event, key: str | None, time: float, partition: int) -> Output:
        headers = [_RETRACT, *self._source.prepared_headers]
        if self._schema.time_field == ROW_NUMBER:
            event = event | {ROW_NUMBER: time}
        elif self._schema.is_timed and not self._schema.time:
            headers.append((TIME_HEADER, b"%d" % round(1000 * time)))
        topic = self._topics["labeled"].name
        return Output(topic, key.encode() if key else None, encode(event), headers, partition)


def _count(places: Counter[tuple[float, int]], place: tuple[float, int], change: int) -> None:
    places[place] += change
    if places[place] <= 0:
        del places[place]
