"""Sending dead letters back, each once. The ledger notes how far that has come, by reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record
from stream_nb.common.strict import Strict
from stream_nb.common.values import is_missing, read_tenant
from stream_nb.formats.events import dead_letters
from stream_nb.formats.events.fields import field
from stream_nb.formats.events.headers import GROUP_HEADER, REDRIVEN_HEADER
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.erasure.topic import read_erasures
from stream_nb.service.ledger import SoleWriter, ledger_entry, read_ledger
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.service.topics import ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import latest_span, scan

_KEY = "redrive/"
MOST_COUNTED = 20_000
"""How many offsets of each partition `status` and the page read."""
REMEDIES = {
    "unknown-class": "If the label is misspelt, mend it with a transform. If it is a new class, "
    "add it to `classes` and train a new model, which learns these events by itself.",
    "unmatched": "Check that labels have the ids of their predictions. If they come later than "
    "joiner.window, widen that. If they are uploaded days after their timestamps, raise "
    "joiner.grace.",
    "reused-id": "Give each event an id of its own, and send these events and labels with it.",
    "no-tenant": "Have the producer send the tenant's field. For the events that were sent "
    "without it, add a transform that fills it in.",
    "too-many-tenants": "Erase the tenants that have left, or raise [limits] tenants and train a "
    "new model.",
}
"""What to do about a dead letter of each reason, before it is sent back."""


class _Progress(Strict):
    """How far one group's letters with one reason were sent back, in one dead-letter partition."""

    format: int
    group: str
    reason: str
    topic: str
    topic_id: str
    partition: int
    offset: int
    time: int
    """The timestamp of the last letter that was sent back."""


@dataclass(frozen=True)
class Letter:
    record: Record
    group: str
    reason: str
    original: Record | None
    """The record that was refused, or None if it cannot be sent back."""


class DeadLetters:
    """The dead letters of this configuration's consumers. Another model's are left alone."""

    def __init__(
        self, cluster: Cluster, settings: Settings, trainers: str, most: int | None = None
    ) -> None:
        """`trainers` is the group of the model's trainers.

        `most` limits the offsets read per partition. `only_latest` then tells if it cut any.
        """
        self._groups = {role: settings.group(role) for role in CONSUMER_INPUTS} | {
            "trainer": trainers
        }
        self._cluster, self._settings = cluster, settings
        name = settings.topic("dead_letters")
        self._topic = cluster.topics([name]).get(name)
        self._progress = {
            (entry.group, entry.reason, entry.partition): entry
            for entry in read_ledger(cluster, settings, _KEY, _Progress)
            if entry.topic == name
        }
        self._most, self.only_latest = most, False

    def waiting(self, reason: str | None) -> Iterator[Letter]:
        for letter in self.distinct():
            if reason in (None, letter.reason) and not self.is_redriven(letter):
                yield letter

    def distinct(self) -> Iterator[Letter]:
        """Yield each refused record once, though a scorer's new start may have refused it twice.

        Those that an erasure covers are left out.
        """
        seen = set()
        for letter in self._letters():
            if found := letter.original:
                place = (letter.group, found.topic, found.partition, found.offset, found.time)
                if place in seen:
                    continue
                seen.add(place)
            if not self._sieve.covers_letter(letter.record):
                yield letter

    def tenant_of(self, letter: Letter) -> str | None:
        """None unless the letter can be read and names just one tenant."""
        if not (path := self._settings.model_schema.tenant):
            return None
        if not (letter.original or letter.group == self._settings.group("joiner")):
            return None
        events = (subject.event for subject in self._sieve.of_letter(letter.record))
        named = (field(event, path) for event in events if event)
        try:
            names = {read_tenant(raw, path) for raw in named if not is_missing(raw)}
        except BadEvent:
            return None
        return names.pop() if len(names) == 1 else None

    def of(self, role: str) -> Iterator[Letter]:
        return (letter for letter in self._letters() if letter.group == self._groups[role])

    def any_redriven(self, role: str) -> bool:
        return any(entry.group == self._groups[role] for entry in self._progress.values())

    def redriven(self, role: str) -> Iterator[Letter]:
        return filter(self.is_redriven, self.of(role) if self.any_redriven(role) else ())

    def is_redriven(self, letter: Letter) -> bool:
        record = letter.record
        done = self._progress.get((letter.group, letter.reason, record.partition))
        if not (self._topic and letter.original and done and record.offset <= done.offset):
            return False
        # A topic with a new id is a mirror's copy, or else holds only later letters.
        return record.time <= done.time or not ids_differ(done.topic_id, self._topic.id)

    def send_back(self, writer: SoleWriter, letters: Iterator[Letter]) -> None:
        """Resend letters. Open `writer` before this object, so no earlier run commits unseen."""
        latest: dict[str, Letter] = {}
        for letter in letters:
            if not (found := letter.original):
                continue
            headers = [header for header in found.headers or () if header[0] != REDRIVEN_HEADER]
            headers.append((REDRIVEN_HEADER, letter.group.encode()))
            writer.add(
                Output(
                    found.topic, found.key, found.value, headers, found.partition, time=found.time
                )
            )
            latest[f"{_KEY}{letter.group}/{letter.reason}/{letter.record.partition}"] = letter
            if writer.is_full:
                writer.commit([self._note(key, last) for key, last in latest.items()])
        writer.commit([self._note(key, last) for key, last in latest.items()])

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(self._settings, read_erasures(self._cluster, self._settings))

    def _note(self, key: str, last: Letter) -> Output:
        assert self._topic
        progress = _Progress(
            format=FORMAT,
            group=last.group,
            reason=last.reason,
            topic=self._topic.name,
            topic_id=self._topic.id,
            partition=last.record.partition,
            offset=last.record.offset,
            time=last.record.time,
        )
        return ledger_entry(self._settings, key, progress)

    def _letters(self) -> Iterator[Letter]:
        cluster, settings = self._cluster, self._settings
        inputs = {role: list(map(settings.topic, roles)) for role, roles in CONSUMER_INPUTS.items()}
        places = set(cluster.partitions(name for names in inputs.values() for name in names))
        for record in self._records():
            facts, found = dead_letters.describe(record), dead_letters.original(record)
            group = self._groups.get(facts["role"]) or settings.group(facts["role"])
            if record.header(GROUP_HEADER) in (None, group.encode()):
                ours = found and found.topic in inputs.get(facts["role"], ())
                sendable = ours and found and (found.topic, found.partition) in places
                yield Letter(record, group, facts["reason"], found if sendable else None)

    def _records(self) -> Iterator[Record]:
        partitions = self._topic.partitions if self._topic else []
        if not self._most:
            return scan(self._cluster, self._cluster.offsets(partitions, "first"))
        starts, ends, self.only_latest = latest_span(self._cluster, partitions, self._most)
        return scan(self._cluster, starts, ends)
