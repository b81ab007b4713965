"""What the framed codec needs of a Schema Registry."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol
from uuid import UUID

SchemaId = int | UUID
Decoder = Callable[[bytes], Any]
"""From a payload to plain JSON values. Whatever it raises means that the payload is broken."""
MAX_DEPTH = 100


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
