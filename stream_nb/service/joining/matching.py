"""The joiner's second stage: matching the entries of one queue partition."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from itertools import islice

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Output, Record
from stream_nb.formats.events.codecs.json import encode
from stream_nb.formats.events.headers import RETRACT_HEADER, TIME_HEADER, UNDOES_LATEST, row_headers
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.service.codecs import event_source
from stream_nb.service.erasure.rules import Erasures
from stream_nb.service.joining.entries import (
    Entry,
    LateLabel,
    Rank,
    ServedEvent,
    encode_entry,
    subject_of,
)
from stream_nb.service.joining.intake import partition_of
from stream_nb.service.joining.served import Grade, Served
from stream_nb.service.joining.store import Store
from stream_nb.service.joining.tenants import Tenants
from stream_nb.service.model_topic.classes import ClassMaps
from stream_nb.service.settings import Settings

_MOST_CLOSED, _MOST_CLOSED_BYTES = 1000, 8 * 2**20  # per call, to keep a transaction short
_MOST_TOMBSTONES = 10_000
_TOPICS = ("predictions", "labels", "labeled", "joiner_state", "joiner_progress")

Changes = dict[int, Entry | None]
"""The latest state of some entries, by number. None means that one has left the store."""


@dataclass
class Effects:
    outputs: list[Output] = field(default_factory=list)
    rejected: list[tuple[Record, BadEvent]] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    grades: list[Grade] = field(default_factory=list)


def _reused(event: ServedEvent, outcome: str) -> BadEvent:
    cause = f"two different events have the id {quoted(event.id)}"
    return BadEvent("reused-id", f"{cause}, so {outcome}")


class Matcher:
    """Matches events with labels whose times are within the window, whichever came first."""

    def __init__(
        self,
        settings: Settings,
        partition: int,
        labeled_partitions: int,
        next_row: Callable[[], int | None] = lambda: None,
        class_maps: ClassMaps | None = None,
        erasures: Erasures | None = None,
    ) -> None:
        self.store, self.tenants = Store(), Tenants(partition)
        self._erasures = Erasures() if erasures is None else erasures
        self._tenant_field = settings.model_schema.tenant
        self.obeyed = 0
        """How many erasures the store has obeyed."""
        self.leaving: dict[int, bool] = {}
        """The erased entries that the changelog still has, and whether each held back a label."""
        self._partition, self._labeled_partitions = partition, labeled_partitions
        self._topics = {role: settings.topic(role) for role in _TOPICS}
        self._label_field, self._window = settings.label, round(1000 * settings.joiner.window)
        self._attributes = list(settings.model_schema.attributes)
        self._naming_fields = {settings.id, settings.model_schema.tenant}
        default = settings.joiner.default_label
        reader = EventReader(settings.model_schema)
        self._default = None if default is None else reader.read_label(default)
        self._default_spelling = None if default is None else reader.spelling(default)
        self._may_abstain = settings.scoring.abstain_below is not None
        self._prepared = event_source(settings).prepared_headers
        self._learns = settings.joiner.learn
        self._next_row, self._class_maps = next_row, class_maps or ClassMaps()
        self._effects = Effects()
        self.graded_at: int | None = None
        """The time under which the served figures will file the grades that are given now."""

    def add(self, entries: Mapping[int, Entry]) -> None:
        """Take what has come through the queue, by offset."""
        if self._erasures:
            kept = {n: entry for n, entry in entries.items() if not self._is_erased(entry)}
            if len(kept) < len(entries):
                self._effects.counters["shut_out"] += len(entries) - len(kept)
            entries = kept
        self._match(entries)

    def obey_erasures(self, keep_alive: Callable[[], object] = lambda: None) -> None:
        """What new erasures cover leaves the store at once, and its changelog a part at a time."""
        if not (new := list(self._erasures)[self.obeyed :]):
            return
        for page in self.store.pages():
            erased = {number: entry for number, entry in page if self._is_erased(entry)}
            self.store.remove(erased)
            for number, entry in erased.items():
                self.leaving[number] = isinstance(entry, ServedEvent) and entry.is_held_back
            keep_alive()
        for erasure in new:
            if erasure.is_of_whole_tenant(self._tenant_field) and not erasure.let_in:
                self.tenants.erase(erasure.tenant or "")
        self.obeyed += len(new)

    def next_closing(self) -> int | None:
        """The earliest time at which a window ends."""
        earliest = self.store.earliest_time()
        return None if earliest is None else earliest + self._window

    def close_windows(self, watermark: int) -> None:
        """Close the oldest windows that ended before the watermark. Call again for more."""
        ended = self.store.before(watermark - self._window, _MOST_CLOSED, _MOST_CLOSED_BYTES)
        if ended:
            self._save({number: None for number, _ in ended})
        for _, entry in ended:
            if isinstance(entry, LateLabel):
                self._reject_unmatched(entry)
            else:
                self._close(entry)

    def take_effects(self, now: int) -> tuple[Effects, Served]:
        """The outputs and figures gathered since the last call."""
        if erased := list(islice(self.leaving, _MOST_TOMBSTONES)):
            self._effects.counters["only_graded"] += sum(map(self.leaving.pop, erased))
            self._save(dict.fromkeys(erased))
        effects, self._effects = self._effects, Effects()
        progress = self._topics["joiner_progress"]
        effects.outputs += [state.output(progress) for state in self.tenants.take_changes()]
        return effects, Served.of(effects.counters, effects.grades, now)

    def _is_erased(self, entry: Entry) -> bool:
        return bool(self._erasures.covering(subject_of(entry, self._tenant_field)))

    def _match(self, entries: Mapping[int, Entry]) -> None:
        """Match each entry in turn, or store it to wait.

        The store is read once before, and written once after.
        """
        times = [entry.time for entry in entries.values()]
        span = min(times, default=0) - self._window, max(times, default=0) + self._window
        keys = [entry.join_key for entry in entries.values()]
        served = [k for k, entry in zip(keys, entries.values()) if isinstance(entry, ServedEvent)]
        events = self.store.find(ServedEvent, keys, *span)
        labels = self.store.find(LateLabel, served, *span)
        changes: Changes = {}
        for key, (number, entry) in zip(keys, entries.items()):
            nearest = self._event_for(entry.time, same_id := events[key])
            if isinstance(entry, LateLabel):
                if nearest is None:
                    changes[number] = labels.setdefault(key, {})[number] = entry
                else:
                    self._apply_label(same_id[nearest], entry)
                    changes[nearest] = same_id[nearest]
            elif nearest is None:
                self._open(entry, labels[key], changes)
                changes[number] = same_id[number] = entry
            else:
                self._effects.counters["repeated_ids"] += 1
                self._repeat(nearest, number, entry, same_id, changes)
        self._save(changes, arrived=entries)

    def _event_for(self, time: int, events: Mapping[int, ServedEvent]) -> int | None:
        """The number of an event within the window. Of several, the latest up to `time` wins."""
        nearest, best = None, None
        for number, event in events.items():
            if abs(event.time - time) <= self._window:
                fit = event.time <= time, event.time
                if best is None or fit > best:
                    nearest, best = number, fit
        return nearest

    def _open(self, event: ServedEvent, labels: dict[int, LateLabel], changes: Changes) -> None:
        """Count a new event, and give it those of its id's waiting labels that are near enough."""
        self._effects.counters["predictions"] += 1
        if event.abstained or self._may_abstain:  # with the setting, a zero is reported too
            self._effects.counters["abstained"] += event.abstained
        if labels:
            early = [n for n, late in labels.items() if abs(late.time - event.time) <= self._window]
            for number in sorted(early, key=lambda n: labels[n].rank, reverse=True):
                self._apply_label(event, labels.pop(number))
                changes[number] = None

    def _repeat(
        self,
        known: int,
        number: int,
        event: ServedEvent,
        same_id: dict[int, ServedEvent],
        changes: Changes,
    ) -> None:
        """Of two different events with one id, keep the earlier, whichever arrived first."""
        kept = same_id[known]
        # While models are switched, a retry may be answered with other attributes.
        shared = [name for name in self._attributes if name in event.fields and name in kept.fields]
        if shared and all(event.fields[name] == kept.fields[name] for name in shared):
            return
        labels = [self._recall(kept, *kept.earliest_label)] if kept.earliest_label else []
        if event.time < kept.time:
            if kept.rank:
                labels.append(self._recall(kept, kept.rank, kept.label))
                self._uncount(kept)
                self._replace_label(kept, None)
            del same_id[known]
            changes[known] = None
            known, kept, event = number, event, kept
        self._reject_event(event)
        if kept.reused_at is None or event.time < kept.reused_at:
            kept.reused_at = event.time
        for late in labels:
            self._apply_label(kept, late)
        changes[known] = same_id[known] = kept

    def _apply_label(self, event: ServedEvent, late: LateLabel) -> None:
        """The latest label wins, unless it may be meant for another event with this id."""
        if event.rank is None:
            self._accept(event, late)
            return
        standing = self._recall(event, event.rank, event.label)
        earlier, later = sorted((standing, late), key=lambda label: label.rank)
        if event.reused_at is not None and later.time >= event.reused_at:
            winner = earlier
            if later.label != earlier.label:
                self._reject_label(later, _reused(event, "this label may be meant for either"))
        else:
            winner = later
            if event.earliest_label is None or earlier.rank < event.earliest_label[0]:
                event.earliest_label = earlier.rank, earlier.label
        if winner is late:
            self._accept(event, late)

    def _recall(self, event: ServedEvent, rank: Rank, label: str | None) -> LateLabel:
        """A label that the event was given. Its record was not kept, so one is made up."""
        time, partition, offset = rank
        names = {name: event.fields[name] for name in event.fields if name in self._naming_fields}
        value = encode(names | {self._label_field: label})
        withdrawal = [(RETRACT_HEADER, b"true")] if label is None else []
        headers = (*self._prepared, *withdrawal)
        key = event.id.encode()
        return LateLabel(FORMAT, event.id, time, label, partition, offset, key, value, headers)

    def _accept(self, event: ServedEvent, late: LateLabel) -> None:
        self._count(event, late)
        event.rank = late.rank
        is_new = event.label != late.label
        self._replace_label(event, late.label)
        if is_new:
            event.spelling = late.spelling
        if event.is_held_back and self._learns == "at-once":
            self._learn(event)

    def _replace_label(self, event: ServedEvent, label: str | None) -> None:
        if event.label != label:
            self._grade(event, label)
            # Whatever the setting is now: a label that was learned must not stand once it is wrong.
            if event.learned_in is not None:
                self._publish(event, (RETRACT_HEADER, b"true"), UNDOES_LATEST)
            event.label, event.learned_in = label, None

    def _count(self, event: ServedEvent, late: LateLabel) -> None:
        counters = self._effects.counters
        if event.label is None:
            if late.label is not None:
                counters["labelled"] += 1
                counters["delay"] += max(0, late.time - event.time)
        elif late.label is None:
            counters["withdrawn"] += 1
            self._uncount(event)
        else:
            counters["corrected"] += event.label != late.label
            event.first_delay = event.delay

    def _uncount(self, event: ServedEvent) -> None:
        if event.label is not None:
            self._effects.counters["labelled"] -= 1
            self._effects.counters["delay"] -= event.delay
            event.first_delay = None

    def _grade(self, event: ServedEvent, label: str | None) -> None:
        if event.prediction is None and not event.abstained:
            return
        grade = Grade.under(self._class_maps.at(event.class_map), event, label)
        if grade.old is None:
            class_map = self._class_maps.latest
            event.graded_at, event.class_map = self.graded_at, class_map.version or None
            grade = Grade.under(class_map, event, label)
            grade.old = None
        if grade.old is not None or grade.new is not None:
            self._effects.grades.append(grade)
            if event.tenant:
                self.tenants.grade(grade)

    def _close(self, event: ServedEvent) -> None:
        if event.label is None and self._default is not None:
            self._effects.counters["defaulted"] += 1
            self._grade(event, self._default)
            event.label, event.spelling = self._default, self._default_spelling
        if event.is_held_back and self._learns == "never":
            self._effects.counters["only_graded"] += 1
        elif event.is_held_back:
            self._learn(event)

    def _learn(self, event: ServedEvent) -> None:
        event.learned_in = partition_of(event.id, self._labeled_partitions)
        if event.row is None:
            event.row = self._next_row()
        self._publish(event)

    def _publish(self, event: ServedEvent, *more: tuple[str, bytes]) -> None:
        assert event.learned_in is not None
        value = encode(event.fields | {self._label_field: event.spelling or event.label})
        when = [(TIME_HEADER, b"%d" % event.time), *row_headers(event.row)]
        headers = [*when, *self._prepared, *more]
        self._effects.outputs.append(
            Output(self._topics["labeled"], event.id.encode(), value, headers, event.learned_in)
        )

    def _reject_unmatched(self, late: LateLabel) -> None:
        why = BadEvent("unmatched", f"no prediction with the id {quoted(late.id)} is in its window")
        self._reject_label(late, why)
        self._effects.counters["unmatched"] += 1

    def _reject_label(self, late: LateLabel, why: BadEvent) -> None:
        place = (self._topics["labels"], late.partition, late.offset)
        record = Record(*place, late.time, late.key, late.value, list(late.headers) or None)
        self._effects.rejected.append((record, why))

    def _reject_event(self, event: ServedEvent) -> None:
        """The letter holds the event and names no offset, as it needs a new id to be sent again."""
        place = (self._topics["predictions"], -1, -1)
        record = Record(*place, event.time, event.id.encode(), encode(event.fields))
        self._effects.rejected.append((record, _reused(event, "this later one is not learned")))

    def _save(self, changes: Changes, arrived: Container[int] = ()) -> None:
        """Write to the store and its changelog. Entries that just `arrived` are in neither yet."""
        kept = {number: entry for number, entry in changes.items() if entry is not None}
        encoded = dict(zip(kept, map(encode_entry, kept.values())))
        self.store.remove(changes.keys() - kept.keys())
        self.store.replace({n: kept[n] for n in kept if n not in arrived}, encoded)
        self.store.put({number: kept[number] for number in kept if number in arrived}, encoded)
        topic = self._topics["joiner_state"]
        self._effects.outputs += [
            Output(topic, b"%d" % number, encoded.get(number), None, self._partition)
            for number in changes
        ]
