"""Framed records, which name their schema in a registry. Plain JSON may be mixed in."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from pydantic_core import from_json

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs import json
from stream_nb.formats.events.codecs.base import Codec, Decoder, RegisteredSchema, SchemaId, Schemas
from stream_nb.formats.events.columns import Columns, Faults
from stream_nb.formats.events.fields import Event
from stream_nb.formats.events.headers import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER

BY_ID, BY_GUID = b"\x00", b"\x01"
_ID_END, _GUID_END = 5, 17


def frame(schema_id: int) -> bytes:
    """The prefix that names a payload's schema: a zero byte and the id."""
    return BY_ID + schema_id.to_bytes(_ID_END - 1)


class Framed(Codec):
    """The codec for framed records. Threads may share one: at worst, two prepare one schema."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._decoders: dict[tuple[str, str, bytes], Decoder | str] = {}
        """The decoders, by topic, "key" or "value", and the bytes that name their schema.

        An id can mean another schema in another topic. Text says why a decoder cannot be made.
        """

    def decode(self, record: Record) -> Event:
        data = record.value or b""
        header = record.header(VALUE_SCHEMA_HEADER) if record.headers else None
        if not header and data[:1] != BY_ID:
            return json.decode(data)
        return json.require_object(self._read(record, "value", header, data))

    def decode_key(self, record: Record) -> Any:
        data, header = record.key or b"", record.header(KEY_SCHEMA_HEADER)
        if not header and data[:1] != BY_ID:
            return super().decode_key(record)
        try:
            return self._read(record, "key", header, data)
        except BadEvent as error:
            raise BadEvent("bad-key", f"in the key, {error}") from None

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> tuple[Columns, Faults]:
        sample = records[:: max(1, len(records) // 4)]
        if all(map(_is_framed, sample)):  # then it is not worth looking for plain JSON
            return super().columns(records, paths)
        framed = [row for row, record in enumerate(records) if _is_framed(record)]
        return json.pick_columns(self, records, paths, framed)

    def _read(self, record: Record, part: str, header: bytes | None, data: bytes) -> Any:
        json.require_small(data)
        if header:  # Protobuf's message indexes follow the id there too
            end = _GUID_END if header[:1] == BY_GUID else _ID_END
            name, payload = header[:end], header[end:] + data
        else:
            name, payload = data[:_ID_END], data[_ID_END:]
        key = record.topic, part, name
        if not (decoder := self._decoders.get(key)):
            subject = f"{record.topic}-{part}"
            decoder = self._decoders[key] = self._prepare(_schema_id(name), record.time, subject)
        if isinstance(decoder, str):
            raise BadEvent("bad-schema", decoder)
        try:
            return decoder(payload)
        except Exception as error:  # the libraries name no set of errors for broken input
            detail = f"the payload does not fit schema {_schema_id(name)}: {_cause(error)}"
            raise BadEvent("bad-payload", detail) from None

    def _prepare(self, schema_id: SchemaId, written: int, subject: str) -> Decoder | str:
        schema = self._schemas.schema(schema_id, written, subject)
        try:
            return _decoder(schema)
        except ImportError as error:
            raise StreamNBError(
                f"Reading {schema.kind.title()} needs a package that is missing ({error}). "
                "Run `pip install 'stream-nb[registry]'`."
            ) from None
        except (StreamNBError, OSError, MemoryError):  # no fault of the schema's
            raise
        except Exception as error:
            fault = f"schema {schema_id} cannot be used: {_cause(error)}"
        # A registry may accept .proto text that protoc refuses.
        if schema.kind == "PROTOBUF" and (compiled := self._schemas.serialized(schema_id, subject)):
            with suppress(Exception):
                return _decoder(compiled)
        return fault


def _is_framed(record: Record) -> bool:
    if record.headers and record.header(VALUE_SCHEMA_HEADER):
        return True
    return (record.value or b"")[:1] == BY_ID


def _schema_id(name: bytes) -> SchemaId:
    if name[:1] == BY_ID and len(name) == _ID_END:
        return int.from_bytes(name[1:], signed=True)
    if name[:1] == BY_GUID and len(name) == _GUID_END:
        return UUID(bytes=name[1:])
    raise BadEvent("bad-payload", f"{quoted(name)} is neither a schema's id nor its GUID")


def _decoder(schema: RegisteredSchema) -> Decoder:
    """Make a schema's decoder. The libraries are imported late, being optional and slow."""
    if schema.kind == "AVRO":
        from stream_nb.formats.events.codecs.avro import avro_decoder

        return avro_decoder(schema)
    if schema.kind == "PROTOBUF":
        from stream_nb.formats.events.codecs.protobuf import protobuf_decoder

        return protobuf_decoder(schema)
    if schema.kind == "JSON":
        return from_json
    raise ValueError(f"its type, {quoted(schema.kind)}, is not Avro, Protobuf or JSON Schema")


def _cause(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "it ends too soon"
    return repr(str(error) or type(error).__name__)[1:-1][:300]
