"""The labelled topic, read as the trainers read it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from stream_nb.common.records import Record
from stream_nb.formats.events.headers import DONE_HEADER, events_for, with_header
from stream_nb.formats.events.parser import Parsed
from stream_nb.learning.retractions import TakenBack
from stream_nb.model.schema import Schema
from stream_nb.service.dead_letters import DeadLetters
from stream_nb.service.identity import Namer, labelled_parser
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

BATCH = 10_000
_REFUSED_AGAIN = ("not-learned", "too-many-classes")  # by the counts, whatever the settings


class LabelledLog:
    def __init__(
        self, cluster: Cluster, settings: Settings, schema: Schema, keep: tuple[str, ...] = ()
    ) -> None:
        self._settings, self._schema = settings, schema
        self._parser = labelled_parser(settings, schema, keep)
        self.names = Namer(settings)
        self._taken_back: defaultdict[int, TakenBack] = defaultdict(TakenBack)
        # Today's settings may read what a trainer refused, but that was learned as its copy.
        self._refused = {
            (letter.original.partition, letter.original.offset): letter.original.header(DONE_HEADER)
            for letter in DeadLetters(cluster, settings).redriven("trainer")
            if letter.original and letter.reason not in _REFUSED_AGAIN
        }

    def rewind(self) -> None:
        self._taken_back.clear()

    def read(self, partition: int, records: Iterable[Record]) -> Iterator[Parsed]:
        """Go on through one partition. Each batch has what the trainer gave to its counts."""
        records, settings = iter(records), self._settings
        while batch := list(islice(records, BATCH)):
            events = events_for(settings.group("trainer"), batch)
            parsed = self._parser.parse(list(self._as_counted(events)) if self._refused else events)
            yield self._taken_back[partition].screen(parsed, self._schema, self.names, {})

    def _as_counted(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if (place := (record.partition, record.offset)) not in self._refused:
                yield record
            elif self._refused[place] == b"before" and not record.header(DONE_HEADER):
                yield with_header(record, DONE_HEADER, b"after")  # which leaves only `before`
