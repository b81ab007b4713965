"""Framed records, which name their schema in a registry. Plain JSON may be mixed in."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from pydantic_core import from_json

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs import json
from stream_nb.formats.events.codecs.base import Codec, Decoder, RegisteredSchema, SchemaId, Schemas
from stream_nb.formats.events.fields import Columns, Event, Faults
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
        self._decoders: dict[bytes, Decoder | str] = {}
        """The decoders, by the bytes that name their schema. Text says why one cannot be made."""

    def decode(self, record: Record) -> Event:
        data = record.value or b""
        header = record.header(VALUE_SCHEMA_HEADER) if record.headers else None
        if not header and data[:1] != BY_ID:
            return json.decode(data)
        return json.require_object(self._read(record, header, data))

    def decode_key(self, record: Record) -> Any:
        data, header = record.key or b"", record.header(KEY_SCHEMA_HEADER)
        if not header and data[:1] != BY_ID:
            return super().decode_key(record)
        try:
            return self._read(record, header, data)
        except BadEvent as error:
            raise BadEvent("bad-key", f"in the key, {error}") from None

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> tuple[Columns, Faults]:
        sample = records[:: max(1, len(records) // 4)]
        if all(map(_is_framed, sample)):  # then it is not worth looking for plain JSON
            return super().columns(records, paths)
        framed = [row for row, record in enumerate(records) if _is_framed(record)]
        return json.pick_columns(self, records, paths, framed)

    def _read(self, record: Record, header: bytes | None, data: bytes) -> Any:
        json.require_small(data)
        if header:  # Protobuf's message indexes follow the id there too
            end = _GUID_END if header[:1] == BY_GUID else _ID_END
            name, payload = header[:end], header[end:] + data
        else:
            name, payload = data[:_ID_END], data[_ID_END:]
        decoder = self._decoders.get(name) or self._prepare(name, record.time)
        if isinstance(decoder, str):
            raise BadEvent("bad-schema", decoder)
        try:
            return decoder(payload)
        except Exception as error:  # the libraries name no set of errors for broken input
            detail = f"the payload does not fit schema {_schema_id(name)}: {_cause(error)}"
            raise BadEvent("bad-payload", detail) from None

    def _prepare(self, name: bytes, written: int) -> Decoder | str:
        schema = self._schemas.schema(_schema_id(name), written)
        try:
            self._decoders[name] = _decoder(schema)
        except ImportError as error:
            raise StreamNBError(
                f"Reading {schema.kind.title()} needs a package that is missing ({error}). "
                "Run `pip install 'stream-nb[registry]'`."
            ) from None
        except (StreamNBError, OSError, MemoryError):  # no fault of the schema's
            raise
        except Exception as error:
            self._decoders[name] = f"schema {_schema_id(name)} cannot be used: {_cause(error)}"
        return self._decoders[name]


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
