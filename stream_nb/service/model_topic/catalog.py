"""The catalog of a service's models. They share the model topic, each under keys of its own."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace
from pydantic import ValidationError

from stream_nb.common.errors import StreamNBError, summarize
from stream_nb.common.records import Output, Record
from stream_nb.formats.stored.versions import Damaged, parse_versioned
from stream_nb.model.schema import Schema
from stream_nb.service.model_topic.records import COPY_KEY, DROPPED_KEY, ChunkHeader, Origin

_PREFIX = re.compile(rb"model/([0-9]+)/")


def split_key(key: bytes | None) -> tuple[int, bytes]:
    """The number of a record's model, and the rest of its key. The first model has no prefix.

    >>> split_key(b"0/delta/1"), split_key(b"model/2/0/delta/1")
    ((1, b'0/delta/1'), (2, b'0/delta/1'))
    """
    prefix = _PREFIX.match(key := key or b"")
    return (int(prefix[1]), key[prefix.end() :]) if prefix else (1, key)


def of_model(number: int, outputs: Iterable[Output]) -> list[Output]:
    prefix = b"" if number == 1 else b"model/%d/" % number
    return [replace(output, key=prefix + (output.key or b"")) for output in outputs]


def trainers_of(topic: str, number: int) -> str:
    """Each model's trainers are a group of their own."""
    return f"{topic}.trainer" if number == 1 else f"{topic}.{number}.trainer"


@dataclass(eq=False)
class Entry:
    number: int
    origin: Origin
    schema: Schema
    is_dropped: bool = False
    ends: dict[int, int] = field(default_factory=dict)
    """How far it has learned each partition of the labelled topic."""


class Catalog:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        """By their numbers, from 1 on."""

    @property
    def live(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if not entry.is_dropped]

    @property
    def newest(self) -> Entry | None:
        return next(reversed(self.live), None)

    def matching(self, schema: Schema) -> Entry | None:
        """The model with this schema. What that leaves out may be as the model has it."""
        fits = (e for e in self.live if not schema.completed(e.schema).differences(e.schema))
        return next(fits, None)

    def before(self, number: int) -> Entry | None:
        """The model that this one is to take over from."""
        earlier = [entry for entry in self.entries.values() if entry.number < number]
        return max(earlier, key=lambda entry: (not entry.is_dropped, entry.number), default=None)

    def note_origin(self, number: int, key: bytes, record: Record) -> None:
        where = f"The model in {record.topic}"
        origin = parse_versioned(Origin, record.value or b"", where)
        entry = self.entries.get(number)
        if key not in (COPY_KEY, DROPPED_KEY):
            self.entries[number] = entry or Entry(number, origin, _schema_of(origin, where))
        elif not entry or origin.model != entry.origin.model:
            raise Damaged("the copy of an origin that is not there")
        elif key == COPY_KEY:
            entry.origin = entry.origin.model_copy(update={"topic_id": origin.topic_id})
        else:
            entry.is_dropped = True

    def note_chunk(self, number: int, header: ChunkHeader) -> None:
        entry = self.entries.get(number)
        if not entry or header.model != entry.origin.model:
            raise Damaged("counts without their schema")
        entry.ends[header.partition] = max(header.end, entry.ends.get(header.partition, 0))


def _schema_of(origin: Origin, where: str) -> Schema:
    try:
        return Schema.from_stored(origin.schema_)
    except ValidationError as error:
        raise StreamNBError(
            f"{where} has a schema that this stream-nb does not know ({summarize(error)}). "
            "Upgrade stream-nb."
        ) from None
