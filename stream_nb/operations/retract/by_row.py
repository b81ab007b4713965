"""The retractions for the rows of a file, as `replay --retract` sends them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record
from stream_nb.common.values import id_text
from stream_nb.formats.events.codecs.json import encode
from stream_nb.formats.events.dead_letters import dead_letter
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.headers import RETRACT_HEADER
from stream_nb.formats.events.parser import Parsed
from stream_nb.formats.events.reader import EventReader
from stream_nb.learning.retractions import content_of
from stream_nb.operations.retract.search import Found, Search
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster

Match = tuple[str | None, Hashable]
"""A row's id, if it has one, and its content. The event to take back must have the same."""


class Retractions:
    """Finds the learned event for each row. A row without an id takes any event like it."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        self._topics = ensure_topics(cluster, settings, ["labeled", "dead_letters"])
        self._search = Search(cluster, settings)
        self._reader = EventReader(self._search.store.schema, settings.id_column, labeled=True)
        self.check = self._reader.validated

    def find(self, events: Sequence[Event]) -> Iterator[Output | None]:
        """Yields each event's retraction, or None if no such event is left to take back."""
        matches = list(map(self._match, events))
        wanted = set(matches)

        def is_wanted(parsed: Parsed, row: int, name: str | None) -> bool:
            learned = self._search.log.content(parsed, row)
            return (name, learned) in wanted or (None, learned) in wanted

        originals: defaultdict[Match, dict[float, list[Found]]] = defaultdict(dict)
        for original in self._search.find(is_wanted):
            was = original.event
            name = was.name if (was.name, was.content) in wanted else None
            originals[name, was.content].setdefault(was.time, []).append(original)
        for event, match in zip(events, matches):
            if not (by_time := originals[match]):
                yield None
                continue
            time = self._reader.time(event)
            if time not in by_time:
                time = next(reversed(by_time))
            yield self._search.retraction(by_time[time].pop())
            if not by_time[time]:
                del by_time[time]

    def dead_letter(self, event: Event) -> Output:
        value, topic = encode(event), self._topics["dead_letters"].name
        headers = [(RETRACT_HEADER, b"true")]
        record = Record(self._topics["labeled"].name, -1, -1, 0, None, value, headers)
        why = BadEvent("not-learned", "the labelled topic has no such event to take back")
        return dead_letter(topic, record, why, "replay", self._max_letter_bytes)

    @cached_property
    def _max_letter_bytes(self) -> int:
        return self._cluster.max_bytes([self._topics["dead_letters"].name])

    def _match(self, event: Event) -> Match:
        reader = self._reader
        learned = content_of(
            reader.schema,
            reader.values(event),
            reader.label(event),
            reader.time(event),
            reader.tenant(event),
        )
        return id_text(field(event, self._settings.id_column)), learned
