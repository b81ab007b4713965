"""The interface of a codec, and what the framed codec needs of a Schema Registry."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Record
from stream_nb.formats.events.columns import Columns, Faults, columns_of, read_each
from stream_nb.formats.events.fields import Event

SchemaId = int | UUID
Decoder = Callable[[bytes], Any]
"""Turns a payload into plain JSON values. Any error means that the payload is broken."""
MAX_DEPTH = 100


class Codec(ABC):
    @abstractmethod
    def decode(self, record: Record) -> Event:
        """The event in the record's value. Raises `BadEvent` if there is none."""

    def decode_key(self, record: Record) -> Any:
        """The record's key, as text by default. Raises `BadEvent` if it cannot be read."""
        try:
            return (record.key or b"").decode()
        except UnicodeError:
            raise BadEvent("bad-key", f"the key {quoted(record.key)} is not UTF-8 text") from None

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> tuple[Columns, Faults]:
        """Decode a batch into one column for each path, and a fault for each bad record.

        A bad record's fields are all UNSET. A codec may have a quicker way than one by one.
        """
        faults = Faults()
        events = read_each(map(self.decode, records), faults.setdefault, blank={})
        return columns_of(events, paths), faults


class SchemaText(NamedTuple):
    name: str
    """The name under which other schemas import this one."""
    text: str


class RegisteredSchema(NamedTuple):
    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: tuple[SchemaText, ...] = ()
    """The schemas that it refers to, even indirectly. Each comes after those that it needs."""


class Schemas(Protocol):
    def schema(self, schema_id: SchemaId, written: int, subject: str) -> RegisteredSchema:
        """The schema of a record with the timestamp `written`. Raises `BadEvent` if it has none."""

    def serialized(self, schema_id: SchemaId, subject: str) -> RegisteredSchema | None:
        """A Protobuf schema as the registry itself has compiled it, if it can."""
