"""Dead letters: the original record, with headers that say what was wrong and where it was."""

from typing import TypedDict, cast

from msgspec.structs import replace

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record
from stream_nb.formats.events.headers import GROUP_HEADER, SENT_HEADER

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


def dead_letter(
    topic: str, record: Record, error: BadEvent, role: str, max_bytes: int, group: str = ""
) -> Output:
    facts = (error.reason, str(error)[:300], role, record.topic, record.partition, record.offset)
    ours = [(name, str(fact).encode(errors="replace")) for name, fact in zip(_FIELDS, facts)]
    # Not as the letter's own timestamp, or retention would delete an old event's letter at once.
    ours.append((SENT_HEADER, b"%d" % record.time))
    ours += [(GROUP_HEADER, group.encode())] if group else []
    # Kafka allows a name twice, and the last one counts, so the event's own `reason` can stay.
    letter = Output(topic, record.key, record.value, [*(record.headers or ()), *ours])
    if letter.size() <= max_bytes:
        return letter
    bare = Output(topic, None, b"", [*ours, ("truncated", b"true")])
    key = record.key and record.key[: max(0, max_bytes - bare.size()) // 4]
    room = max(0, max_bytes - bare.size() - len(key or b""))
    return replace(bare, key=key, value=(record.value or b"")[:room])


def own_key(topic: str, partition: int, offset: int) -> bytes:
    """A key for a record that has none. It is unique, so compaction removes nothing for it."""
    return f"{topic}/{partition}@{offset}".encode()


def original(letter: Record) -> Record | None:
    """The record that was refused. None if the letter was cut, or is about no record."""
    headers, facts = list(letter.headers or ()), describe(letter)
    ours = max((at for at, (name, _) in enumerate(headers) if name == _FIELDS[0]), default=0)
    is_cut = any(name == "truncated" for name, _ in headers[ours:])
    if is_cut or not (facts["partition"].isdecimal() and facts["offset"].isdecimal()):
        return None
    place = facts["topic"], int(facts["partition"]), int(facts["offset"])
    sent = dict(headers[ours:]).get(SENT_HEADER) or b""
    key = None if letter.key == own_key(*place) else letter.key
    return Record(
        *place, int(sent) if sent.isdigit() else letter.time, key, letter.value, headers[:ours]
    )


def describe(letter: Record) -> DeadLetter:
    facts = {name: (letter.header(name) or b"").decode(errors="replace") for name in _FIELDS}
    return cast(DeadLetter, facts | {"value": (letter.value or b"").decode(errors="replace")})
