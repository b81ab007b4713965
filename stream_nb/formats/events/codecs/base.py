"""What a codec supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Record
from stream_nb.formats.events.fields import Columns, Event, Faults, columns_of

SchemaId = int | UUID
Decoder = Callable[[bytes], Any]
"""From a payload to plain JSON values. Whatever it raises means that the payload is broken."""
MAX_DEPTH = 100


class Codec(ABC):
    @abstractmethod
    def decode(self, record: Record) -> Event:
        """Raises `BadEvent` if the record's value is no event."""

    def decode_key(self, record: Record) -> Any:
        """Text, unless the codec knows better. Raises `BadEvent` if it cannot be read."""
        try:
            return (record.key or b"").decode()
        except UnicodeError:
            raise BadEvent("bad-key", f"the key {quoted(record.key)} is not UTF-8 text") from None

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> tuple[Columns, Faults]:
        """Some fields of the records that hold an event, and why the others do not.

        A codec may have a quicker way than one by one.
        """
        events, faults = [], Faults()
        for row, record in enumerate(records):
            try:
                events.append(self.decode(record))
            except BadEvent as error:
                faults[row] = error.with_traceback(None)
        return columns_of(events, paths), faults


class SchemaText(NamedTuple):
    name: str
    """What other schemas import it as."""
    text: str


class RegisteredSchema(NamedTuple):
    kind: str
    """AVRO, PROTOBUF or JSON."""
    text: str
    references: tuple[SchemaText, ...] = ()
    """Direct and indirect ones, each after those that it needs."""


class Schemas(Protocol):
    def schema(self, schema_id: SchemaId, written: int) -> RegisteredSchema:
        """For a record with the timestamp `written`. `BadEvent` means that there is none."""
