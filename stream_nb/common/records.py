"""Kafka's records and offsets as plain values, which need no client."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

Headers = Sequence[tuple[str, bytes | None]]
ROLL_KEY = b"roll"
"""The key of a tombstone that deletes nothing, and only makes Kafka begin a new segment."""

_RECORD_OVERHEAD = 128  # a batch's header and a record's lengths
_HEADER_OVERHEAD = 10


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic} partition {self.number}"


class Record(Struct, gc=False):
    topic: str
    partition: int
    offset: int
    time: int
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None

    def header(self, name: str) -> bytes | None:
        """The last header of that name; a header without a value is empty."""
        for key, value in reversed(self.headers or ()):
            if key == name:
                return value or b""
        return None


class Output(Struct, gc=False):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None
    partition: int = -1
    """The partition to write to. With -1, the key's murmur2 hash chooses it, as in Java."""
    source: Record | None = None
    """The input record, which becomes a dead letter if this output cannot be sent."""
    time: int = 0
    """The record's timestamp. 0 stands for the time of sending."""

    def size(self) -> int:
        """An upper bound on what the broker counts against `max.message.bytes`."""
        size = len(self.key or b"") + len(self.value or b"") + _RECORD_OVERHEAD
        for name, value in self.headers or ():
            size += len(name.encode()) + len(value or b"") + _HEADER_OVERHEAD
        return size


def oversized(outputs: Sequence[Output], max_bytes: int) -> list[Output]:
    room = max_bytes - _RECORD_OVERHEAD
    suspects = (o for o in outputs if o.headers or len(o.value or b"") + len(o.key or b"") > room)
    return [output for output in suspects if output.size() > max_bytes]


class Committed(NamedTuple):
    offset: int
    metadata: str = ""
