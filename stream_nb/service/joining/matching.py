"""The joiner's second stage: matching the entries of one queue partition."""

from collections import Counter
from dataclasses import dataclass, field

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Output, Record
from stream_nb.formats.codecs.json import encode
from stream_nb.formats.headers import RETRACT_HEADER, TIME_HEADER, UNDOES_LATEST
from stream_nb.formats.reader import EventReader
from stream_nb.service.inputs import event_source
from stream_nb.service.joining.entries import Entry, LateLabel, ServedEvent, encode_entry
from stream_nb.service.joining.intake import partition_of
from stream_nb.service.joining.served import Grade, Served
from stream_nb.service.joining.store import Store
from stream_nb.service.settings import Settings

_MOST_CLOSED, _MOST_CLOSED_BYTES = 1000, 8 * 2**20  # per call, to keep a transaction short


@dataclass
class Effects:
    outputs: list[Output] = field(default_factory=list)
    rejected: list[tuple[Record, BadEvent]] = field(default_factory=list)
    counters: Counter[str] = field(default_factory=Counter)
    grades: list[Grade] = field(default_factory=list)


class Matcher:
    """An event and a label match if their times are within the window, whichever came first."""

    def __init__(self, settings: Settings, partition: int, labeled_partitions: int) -> None:
        self.store = Store()
        self._partition, self._labeled_partitions = partition, labeled_partitions
        self._topics = {r: settings.topic(r) for r in ("labels", "labeled", "joiner_state")}
        self._label_field, self._window = settings.label, round(1000 * settings.joiner.window)
        default = settings.joiner.default_label
        self._default = (
            None if default is None else EventReader(settings.model_schema).read_label(default)
        )
        self._may_abstain = settings.scoring.abstain_below is not None
        self._prepared = event_source(settings).prepared_headers
        self._learns = settings.joiner.learn
        self._effects = Effects()
        self.graded_at: int | None = None
        """The time under which the served figures will file the grades that are given now."""

    def add(self, number: int, entry: Entry) -> None:
        """Match an entry, or store it to wait. `number` is its offset in the queue."""
        events = self.store.near(entry, ServedEvent, self._window)
        if isinstance(entry, LateLabel) and events:
            # Where an id was used again, a label is about the latest event before it.
            number, event = max(events, key=lambda e: (e[1].time <= entry.time, e[1].time))
            if self._apply_label(event, entry):
                self._put(number, event)
        elif isinstance(entry, LateLabel):
            self._put(number, entry)
        elif events:
            self._effects.counters["repeated_ids"] += 1
        else:
            self._effects.counters["predictions"] += 1
            if entry.abstained or self._may_abstain:  # with the setting, a zero is reported too
                self._effects.counters["abstained"] += entry.abstained
            early = self.store.near(entry, LateLabel, self._window)
            for waiting, late in sorted(early, key=lambda e: e[1].rank, reverse=True):
                self._apply_label(entry, late)
                self._remove(waiting)
            self._put(number, entry)

    def next_closing(self) -> int | None:
        """The earliest time at which a window ends."""
        earliest = self.store.earliest_time()
        return None if earliest is None else earliest + self._window

    def close_windows(self, watermark: int) -> None:
        """Close the oldest windows that ended before the watermark. Call again for more."""
        ended = self.store.before(watermark - self._window, _MOST_CLOSED, _MOST_CLOSED_BYTES)
        for number, entry in ended:
            self._remove(number)
            if isinstance(entry, LateLabel):
                self._reject_unmatched(entry)
            else:
                self._close(entry)

    def take_effects(self, now: int) -> tuple[Effects, Served]:
        """The outputs and figures gathered since the last call."""
        effects, self._effects = self._effects, Effects()
        return effects, Served.of(effects.counters, effects.grades, now)

    def _apply_label(self, event: ServedEvent, late: LateLabel) -> bool:
        """Replace or withdraw the event's label. False if a later record has done that."""
        if event.rank and late.rank < event.rank:
            return False
        self._count(event, late)
        event.rank = late.rank
        if event.label != late.label:
            self._grade(event, late.label)
            # Whatever the setting is now: a label that was learned must not stand once it is wrong.
            if event.learned_in is not None:
                self._publish(event, (RETRACT_HEADER, b"true"), UNDOES_LATEST)
            event.label, event.learned_in = late.label, None
        if event.is_held_back and self._learns == "at-once":
            self._learn(event)
        event.format = event.earliest_format
        return True

    def _count(self, event: ServedEvent, late: LateLabel) -> None:
        counters = self._effects.counters
        if event.label is None:
            if late.label is not None:
                counters.update(labelled=1, delay=max(0, late.time - event.time))
        elif late.label is None:
            counters.update(withdrawn=1, labelled=-1, delay=-event.delay)
            event.first_delay = None
        else:
            counters["corrected"] += event.label != late.label
            event.first_delay = event.delay

    def _grade(self, event: ServedEvent, label: str | None) -> None:
        if event.prediction is not None:
            if event.label is None:
                event.graded_at = self.graded_at
            self._effects.grades.append(Grade(event, event.label, label, event.graded_at))

    def _close(self, event: ServedEvent) -> None:
        if event.label is None and self._default is not None:
            self._effects.counters["defaulted"] += 1
            self._grade(event, self._default)
            event.label = self._default
        if event.is_held_back and self._learns == "never":
            self._effects.counters["only_graded"] += 1
        elif event.is_held_back:
            self._learn(event)

    def _learn(self, event: ServedEvent) -> None:
        event.learned_in = partition_of(event.id, self._labeled_partitions)
        self._publish(event)

    def _publish(self, event: ServedEvent, *more: tuple[str, bytes]) -> None:
        assert event.learned_in is not None
        value = encode(event.fields | {self._label_field: event.label})
        headers = [(TIME_HEADER, b"%d" % event.time), *self._prepared, *more]
        self._effects.outputs.append(
            Output(self._topics["labeled"], event.id.encode(), value, headers, event.learned_in)
        )

    def _reject_unmatched(self, late: LateLabel) -> None:
        place = (self._topics["labels"], late.partition, late.offset)
        why = BadEvent("unmatched", f"no prediction with the id {quoted(late.id)} is in its window")
        record = Record(*place, late.time, late.key, late.value, list(late.headers) or None)
        self._effects.rejected.append((record, why))
        self._effects.counters["unmatched"] += 1

    def _put(self, number: int, entry: Entry) -> None:
        self.store.put(number, entry, data := encode_entry(entry))
        self._write_changelog(number, data)

    def _remove(self, number: int) -> None:
        self.store.remove(number)
        self._write_changelog(number, None)

    def _write_changelog(self, number: int, data: bytes | None) -> None:
        topic = self._topics["joiner_state"]
        self._effects.outputs.append(Output(topic, b"%d" % number, data, None, self._partition))
