"""Retractions take learned events back. This module sees to it that each goes at most once.

The counts cannot tell a repeated retraction: it would take back another event with the same values.
Those who retract (a joiner, `retract`, a table's delete, a user's producer) do not know of each
other either. But all their records pass through the event's partition, so its trainer remembers.

An event has a name, which is its id or key, and a content, which is all that it adds to the counts.
Events with the same name and content are copies of each other.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from hashlib import blake2b
from typing import Any
from zlib import crc32

from msgspec import Struct

from stream_nb.common.arrays import add_to
from stream_nb.model.batch import Label, Values
from stream_nb.model.schema import Schema

MOST_REMEMBERED = 200_000
_HASH_BITS = 96  # A billion events have a chance of under 1 in 10^10 that two share a hash.
_NARROW = 2**64  # Release 1.1 stored fingerprints below this, made of two CRC-32s.


def content_of(
    schema: Schema, values: Values, label: Label, time: float, tenant: str | None = None
) -> str:
    """An event's content as text. It has the time only if that is one of the event's fields."""
    content = [*map(values.get, schema.attributes), label, schema.has_own_time and time]
    return repr([*content, tenant] if tenant else content)


class Undoes(Struct, omit_defaults=True):
    """A header on our own retractions, which says what the sender knew of the event."""

    latest: bool
    """Whether the event is the last copy that was learned, with none taken back since."""
    left: int
    """How many copies stay."""
    offset: int | None = None


class Mark(Enum):
    """What a guard remembers of an event. The values are how marks are stored."""

    ALL_RETRACTED = True
    SOME_MAY_REMAIN = False
    CLEARED = None
    """This appears only in a change, where it removes a mark."""


class Guard:
    """Marks the events of one partition that were taken back, until they are learned again."""

    def __init__(self) -> None:
        self.marks: OrderedDict[int, Mark] = OrderedDict()
        """They are keyed by the events' fingerprints, and the oldest comes first."""
        self._changes: dict[int, Mark] = {}
        self._names: dict[int, int] = {}

    def knows(self, name: str) -> bool:
        """A quick test: if it is false, no event of this name has a mark."""
        return _crc(name) in self._names

    def learned(self, name: str, content: str) -> None:
        for fingerprint in self.marks.keys() & _fingerprints(name, content):
            self._set(fingerprint, Mark.CLEARED)

    def admits(self, name: str, content: str, undoes: Undoes | None, by_table: bool) -> bool:
        """Whether a retraction still has an event to take back. If so, the event is marked."""
        wide, narrow = _fingerprints(name, content)
        mark = self.marks.get(wide) or self.marks.get(narrow)
        if undoes:
            if undoes.latest and mark:
                return False
            if undoes.latest or not undoes.left:
                self._set(wide, Mark.SOME_MAY_REMAIN if undoes.left else Mark.ALL_RETRACTED)
        elif mark is Mark.ALL_RETRACTED:
            return False
        elif not by_table:  # A table's changes come once and in order, so they need no mark.
            self._set(wide, Mark.SOME_MAY_REMAIN)
        while len(self.marks) > MOST_REMEMBERED:
            self._set(next(iter(self.marks)), Mark.CLEARED)
        return True

    def take_changes(self) -> dict[int, Mark]:
        """The changes since the last call, which another guard can `apply`."""
        changes, self._changes = self._changes, {}
        return changes

    def apply(self, changes: Mapping[int, Mark]) -> None:
        for fingerprint, mark in changes.items():
            self._set(fingerprint, mark)
        self._changes = {}

    def _set(self, fingerprint: int, mark: Mark) -> None:
        name = fingerprint >> (32 if fingerprint < _NARROW else _HASH_BITS)
        if fingerprint in self.marks:
            del self.marks[fingerprint]
            add_to(self._names, name, -1)
        if mark is not Mark.CLEARED:
            self.marks[fingerprint] = mark
            add_to(self._names, name, 1)
        self._changes.pop(fingerprint, None)  # The order of the changes says which mark is oldest.
        self._changes[fingerprint] = mark


@dataclass(slots=True)
class Logged:
    """An event, or a retraction of one, at its place in the log."""

    partition: int
    offset: int
    name: str | None
    content: Any
    """The text that `content_of` gives, or a hash of it."""
    time: float
    latest: bool = True
    """As in `Undoes`."""


class Standing:
    """Follows a log, and holds the events that no retraction has taken back."""

    def __init__(self) -> None:
        self._alike: defaultdict[Hashable, dict[int, Logged]] = defaultdict(dict)
        """The events of each partition and content, by their offsets."""
        self._copies: defaultdict[Hashable, dict[int, Logged]] = defaultdict(dict)
        """The same, but for each name too."""

    def __iter__(self) -> Iterator[Logged]:
        return (event for alike in self._alike.values() for event in alike.values())

    def learn(self, event: Logged) -> None:
        if copies := self._copies[event.partition, event.content, event.name]:
            next(reversed(copies.values())).latest = False
        copies[event.offset] = self._alike[event.partition, event.content][event.offset] = event

    def retract(self, retraction: Logged, undoes: Undoes | None) -> None:
        """Without an offset it takes the latest copy, and without a name any event like it."""
        place, name = (retraction.partition, retraction.content), retraction.name
        if undoes and undoes.offset is not None:
            event = self._alike[place].get(undoes.offset)
        else:
            copies = (self._copies[*place, name] if name else self._alike[place]).values()
            same_time = (copy for copy in reversed(copies) if copy.time == retraction.time)
            event = next(same_time, None) or next(reversed(copies), None)
        if event and (staying := self.remove(event)) and not undoes:
            next(reversed(staying.values())).latest = False  # The guard has marked them all.

    def remove(self, event: Logged) -> dict[int, Logged]:
        """Returns the copies that stay."""
        del self._alike[event.partition, event.content][event.offset]
        copies = self._copies[event.partition, event.content, event.name]
        del copies[event.offset]
        return copies


def _fingerprints(name: str, content: str) -> tuple[int, int]:
    """An event's fingerprint, and its narrow one. Each begins with the checksum of the name."""
    both = blake2b(repr((name, content)).encode(), digest_size=_HASH_BITS // 8)
    wide = _crc(name) << _HASH_BITS | int.from_bytes(both.digest())
    narrow = _crc(name) << 32 | _crc(content)
    return wide, narrow


def _crc(text: str) -> int:
    return crc32(text.encode(errors="replace"))
