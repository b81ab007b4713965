"""Dead letters: the original record, with headers that say what was wrong and where it was."""

from typing import TypedDict, cast

from msgspec.structs import replace

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record
from stream_nb.formats.headers import SENT_HEADER

_FIELDS = ("reason", "detail", "role", "topic", "partition", "offset")


class DeadLetter(TypedDict):
    """A dead letter's headers and the original value, as text."""

    reason: str
    detail: str
    role: str
    topic: str
    partition: str
    offset: str
    value: str


def dead_letter(topic: str, record: Record, error: BadEvent, role: str, max_bytes: int) -> Output:
    facts = (error.reason, str(error)[:300], role, record.topic, record.partition, record.offset)
    ours = [(name, str(fact).encode(errors="replace")) for name, fact in zip(_FIELDS, facts)]
    # Not as the letter's own timestamp, or retention would delete an old event's letter at once.
    ours.append((SENT_HEADER, b"%d" % record.time))
    # Kafka allows a name twice, and the last one counts, so the event's own `reason` can stay.
    letter = Output(topic, record.key, record.value, [*(record.headers or ()), *ours])
    if letter.size() <= max_bytes:
        return letter
    bare = Output(topic, None, b"", [*ours, ("truncated", b"true")])
    key = record.key and record.key[: max(0, max_bytes - bare.size()) // 4]
    room = max(0, max_bytes - bare.size() - len(key or b""))
    return replace(bare, key=key, value=(record.value or b"")[:room])


def describe(letter: Record) -> DeadLetter:
    facts = {name: (letter.header(name) or b"").decode(errors="replace") for name in _FIELDS}
    return cast(DeadLetter, facts | {"value": (letter.value or b"").decode(errors="replace")})
