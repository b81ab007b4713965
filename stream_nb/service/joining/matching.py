"""The joiner's second stage: matching the entries of one queue partition."""

from collections import Counter
from dataclasses import dataclass, field

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Output, Record
from stream_nb.formats.events import encode
from stream_nb.formats.reader import RETRACT_HEADER, TIME_HEADER, EventReader
from stream_nb.service.joining.entries import Entry, LateLabel, ServedEvent, encode_entry
from stream_nb.service.joining.intake import partition_of
from stream_nb.service.joining.served import Grade, Served
from stream_nb.service.joining.store import Store
from stream_nb.service.settings import Settings

_MOST_CLOSED, _MOST_CLOSED_BYTES = 1000, 8 * 2**20  # at once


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
        self._effects = Effects()

    def add(self, number: int, entry: Entry) -> None:
        events = self.store.near(entry, ServedEvent, self._window)
        if isinstance(entry, LateLabel) and events:
            # Where an id was used again, a label is about the latest event before it.
            number, seen = max(events, key=lambda e: (e[1].time <= entry.time, e[1].time))
            if self._tell(seen, entry):
                self._keep(number, seen)
        elif isinstance(entry, LateLabel):
            self._keep(number, entry)
        elif events:
            self._effects.counters["repeated_ids"] += 1
        else:
            self._effects.counters["predictions"] += 1
            early = self.store.near(entry, LateLabel, self._window)
            for waiting, told in sorted(early, key=lambda e: e[1].rank, reverse=True):
                self._tell(entry, told)
                self._drop(waiting)
            self._keep(number, entry)

    def next_closing(self) -> int | None:
        """The earliest time at which a window ends."""
        earliest = self.store.earliest_time()
        return None if earliest is None else earliest + self._window

    def close_windows(self, time: int) -> None:
        """Close some of the windows that ended before this time."""
        ended = self.store.before(time - self._window, _MOST_CLOSED, _MOST_CLOSED_BYTES)
        for number, entry in ended:
            self._drop(number)
            if isinstance(entry, LateLabel):
                self._give_up(entry)
            elif entry.label is None and self._default is not None:
                self._effects.counters["defaulted"] += 1
                self._learn(entry, self._default)

    def take_effects(self, now: int) -> tuple[Effects, Served]:
        """What has come of the calls since the last time."""
        effects, self._effects = self._effects, Effects()
        return effects, Served.of(effects.counters, effects.grades, now)

    def _tell(self, seen: ServedEvent, told: LateLabel) -> bool:
        """Returns whether the label is the latest so far."""
        if seen.rank and told.rank < seen.rank:
            return False
        seen.rank, counters = told.rank, self._effects.counters
        if seen.label is None:
            counters["labelled"] += 1
            counters["delay"] += max(0, told.time - seen.time)
        elif seen.label == told.label:
            return True
        else:
            counters["corrected"] += 1
            self._publish(seen, (RETRACT_HEADER, b"true"))
        self._learn(seen, told.label)
        return True

    def _learn(self, seen: ServedEvent, label: str) -> None:
        if seen.prediction is not None:
            self._effects.grades.append((seen, seen.label, label))
        seen.label, seen.learned_in = label, partition_of(seen.id, self._labeled_partitions)
        self._publish(seen)

    def _publish(self, seen: ServedEvent, *more: tuple[str, bytes]) -> None:
        assert seen.learned_in is not None
        value = encode(seen.fields | {self._label_field: seen.label})
        headers = [(TIME_HEADER, b"%d" % seen.time), *more]
        self._effects.outputs.append(
            Output(self._topics["labeled"], seen.id.encode(), value, headers, seen.learned_in)
        )

    def _give_up(self, told: LateLabel) -> None:
        place = (self._topics["labels"], told.partition, told.offset)
        why = BadEvent("unmatched", f"no prediction with the id {quoted(told.id)} is in its window")
        self._effects.rejected.append((Record(*place, told.time, told.key, told.value), why))
        self._effects.counters["unmatched"] += 1

    def _keep(self, number: int, entry: Entry) -> None:
        self.store.put(number, entry, data := encode_entry(entry))
        self._write_state(number, data)

    def _drop(self, number: int) -> None:
        self.store.remove(number)
        self._write_state(number, None)

    def _write_state(self, number: int, data: bytes | None) -> None:
        topic = self._topics["joiner_state"]
        self._effects.outputs.append(Output(topic, b"%d" % number, data, None, self._partition))
