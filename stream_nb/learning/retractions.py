"""Keeping an event from being taken back twice.

The counts cannot tell: a second retraction would take back another event with the same values. And
those who retract (a joiner, `retract`, a table's delete, a user's producer) do not know of each
other. But all their records pass through the event's partition, so its trainer remembers.
"""

from collections import Counter, OrderedDict
from collections.abc import Mapping
from dataclasses import replace
from zlib import crc32

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.headers import RETRACT_HEADER
from stream_nb.formats.events.parser import Parsed
from stream_nb.model.schema import Schema
from stream_nb.service.identity import Namer, Undoes, content_in

MOST_REMEMBERED = 200_000
Marks = dict[int, bool | None]
"""By an event's fingerprint: whether no copy of it is left. In a change, None removes a mark."""


class TakenBack:
    """The events of one partition that were taken back, and not learned again since."""

    def __init__(self) -> None:
        self.marks: OrderedDict[int, bool | None] = OrderedDict()
        self._names: Counter[int] = Counter()  # so that most events need no fingerprint

    def apply(self, changes: Mapping[int, bool | None]) -> None:
        for fingerprint, none_left in changes.items():
            self._mark(fingerprint, none_left, {})

    def screen(self, parsed: Parsed, schema: Schema, names: Namer, changes: Marks) -> Parsed:
        """Leave out the retractions that come too late. The others are noted in `changes`."""
        batch = parsed.batch
        if not (self.marks or any(batch.retractions)):
            return parsed
        late, bad = set(), list(parsed.bad)
        for row, name in enumerate(names(parsed)):
            retracts = bool(batch.retractions) and batch.retractions[row]
            if name is None or not (retracts or _digest(name) in self._names):
                continue
            fingerprint = _digest(name) << 32 | _digest(content_in(schema, parsed, row))
            record, mark = parsed.records[row], self.marks.get(fingerprint)
            if not retracts:
                if mark is not None:
                    self._mark(fingerprint, None, changes)
            elif undoes := Undoes.of(record):
                if undoes.latest and mark is not None:
                    late.add(row)  # no fault of anyone's, so no dead letter
                elif undoes.latest or not undoes.left:
                    self._mark(fingerprint, not undoes.left, changes)
            elif mark:
                late.add(row)
                bad.append((record, BadEvent("not-learned", "this event was taken back already")))
            elif record.header(RETRACT_HEADER) is not None:  # a table's changes come in order
                self._mark(fingerprint, False, changes)
            while len(self.marks) > MOST_REMEMBERED:
                self._mark(next(iter(self.marks)), None, changes)
        if not late:
            return parsed
        return replace(
            parsed.select([row for row in range(batch.size) if row not in late]), bad=bad
        )

    def _mark(self, fingerprint: int, none_left: bool | None, changes: Marks) -> None:
        name = fingerprint >> 32
        self._names[name] += (none_left is not None) - (
            self.marks.pop(fingerprint, None) is not None
        )
        if not self._names[name]:
            del self._names[name]
        if none_left is not None:
            self.marks[fingerprint] = none_left
        changes.pop(fingerprint, None)  # the order says which mark is the oldest
        changes[fingerprint] = none_left


def _digest(text: str) -> int:
    return crc32(text.encode(errors="replace"))
