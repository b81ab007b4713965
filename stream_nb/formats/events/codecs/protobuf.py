"""Protobuf payloads, as events with the field names of the .proto file.

An unset field is null if it tracks presence. Any other has its zero, as it has for its producer.
"""

import base64
import datetime
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from importlib import resources
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.events.codecs.base import MAX_DEPTH, Decoder, RegisteredSchema, SchemaText
from stream_nb.formats.events.fields import MAX_EVENT_BYTES
from stream_nb.formats.events.logical import AVRO_TYPES, base64_text, plain_number, short_float

_MAX_VALUES = MAX_EVENT_BYTES
_WRAPPERS = "google/protobuf/wrappers.proto"
Budget = list[int]
"""How many more values the event may have: two bytes can stand for a message full of zeros."""
Convert = Callable[[Any, Budget], Any]

_LOGICAL: dict[str, Callable[[Any], Any]] = {
    "google.protobuf.Timestamp": lambda m: AVRO_TYPES["timestamp-nanos"](
        m.seconds * 10**9 + m.nanos, {}
    ),
    "google.protobuf.Duration": lambda m: m.seconds + m.nanos / 1e9,
    "google.protobuf.Struct": MessageToDict,
    "google.protobuf.Value": MessageToDict,
    "google.protobuf.ListValue": MessageToDict,
    "google.type.Date": lambda m: f"{m.year:04}-{m.month:02}-{m.day:02}",
    "google.type.TimeOfDay": lambda m: datetime.time(
        m.hours, m.minutes, m.seconds, m.nanos // 1000
    ).isoformat(),
    "google.type.Decimal": lambda m: _decimal_text(m.value),
    "confluent.type.Decimal": lambda m: AVRO_TYPES["decimal"](m.value, {"scale": m.scale}),
}
_MAIN, _SOURCE = "stream-nb-main.proto", "stream-nb-source.proto"
_COMPILE_SECONDS = 60
_BASE64 = re.compile(r"[A-Za-z0-9+/=]+")
_SPELLED_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\b")
"""A map's entry as a message, which registries print from a descriptor and protoc refuses."""
_STAND_IN = "option no_standard_descriptor_accessor = true"
_CONFLUENT_FILES = {
    "confluent/meta.proto": """
        syntax = "proto3";
        package confluent;
        import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }
    """,
    "confluent/type/decimal.proto": """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
    """,
}
"""Confluent's built-in files. A schema may import these and Google's without a reference."""
Files = dict[str, FileDescriptorProto]
"""Compiled files by name. Each comes after those that it imports."""


def protobuf_decoder(schema: RegisteredSchema) -> Decoder:
    file, converters = file_descriptor(schema), _Converters()
    layout = FileDescriptorProto.FromString(file.serialized_pb)
    # Java counts a map's entry among the nested messages only if the schema spells it out, and
    # other producers always do. Where both ways find a message, the schema's own way holds.
    spelled = bool(_BASE64.fullmatch(schema.text) or _SPELLED_ENTRY.search(schema.text))
    readers = {}
    for count_entries in (not spelled, spelled):
        for path, name in _messages(layout.message_type, (), layout.package, count_entries):
            message = file.pool.FindMessageTypeByName(name)
            readers[path] = GetMessageClass(message).FromString, converters.message(message)

    def decode(payload: bytes) -> Any:
        path, start = ((0,), 1) if payload[:1] == b"\0" else _message_indexes(payload)
        if path not in readers:
            raise ValueError(f"the schema has no message at {list(path)}")
        parse, convert = readers[path]
        return convert(parse(payload[start:]), [_MAX_VALUES])

    return decode


def _messages(
    messages: Iterable[DescriptorProto], parent: tuple[int, ...], scope: str, count_entries: bool
) -> Iterator[tuple[tuple[int, ...], str]]:
    """Yield the indexes and the full name of each message, including nested ones."""
    counted = (message for message in messages if count_entries or not message.options.map_entry)
    for index, message in enumerate(counted):
        path, name = (*parent, index), f"{scope}.{message.name}".lstrip(".")
        if not message.options.map_entry:
            yield path, name
            yield from _messages(message.nested_type, path, name, count_entries)


def _message_indexes(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Read the prefix that selects a message: a count, then the indexes. Return them and its end.

    >>> _message_indexes(bytes([4, 2, 0x80, 1, 99]))
    ((1, 64), 4)
    """
    numbers: list[int] = []
    zigzag = shift = 0
    for end, byte in enumerate(payload[:MAX_DEPTH], 1):
        zigzag, shift = zigzag | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(zigzag >> 1 ^ -(zigzag & 1))
            zigzag = shift = 0
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]), end
    raise ValueError("its message indexes are broken")


class _Converters:
    """Builds a message-to-dict function once for each type, far quicker than `MessageToDict`."""

    def __init__(self) -> None:
        self._known: dict[str, Convert] = {}

    def message(self, descriptor: Descriptor) -> Convert:
        name = descriptor.full_name
        if name in _LOGICAL:
            return _unbudgeted(_LOGICAL[name])
        if descriptor.file.name == _WRAPPERS:
            inner = self._single(descriptor.fields[0]) or (lambda raw, _: raw)
            return lambda wrapper, budget: inner(wrapper.value, budget)
        return self._known.get(name) or self._fields(descriptor)

    def _fields(self, descriptor: Descriptor) -> Convert:
        fields: list[tuple[str, bool, Convert | None]] = []

        def convert(message: Any, budget: Budget) -> dict[str, Any]:
            budget[0] -= len(fields)
            if budget[0] < 0:
                raise ValueError(f"it has over {_MAX_VALUES:,} values")
            event: dict[str, Any] = {}
            for name, nullable, read in fields:
                if nullable and not message.HasField(name):
                    event[name] = None
                else:
                    raw = getattr(message, name)
                    event[name] = read(raw, budget) if read else raw
            return event

        self._known[descriptor.full_name] = convert  # before its fields, which may refer to it
        for field in descriptor.fields:
            nullable = field.has_presence and not field.has_default_value
            fields.append((field.name, nullable, self._field(field)))
        return convert

    def _field(self, field: FieldDescriptor) -> Convert | None:
        if not field.is_repeated:
            return self._single(field)
        entry = field.message_type
        if entry and entry.GetOptions().map_entry:
            value = self._single(entry.fields_by_name["value"]) or (lambda raw, _: raw)
            return lambda raw, budget: {_key(key): value(raw[key], budget) for key in sorted(raw)}
        item = self._single(field)
        return lambda raw, budget: [item(each, budget) for each in raw] if item else list(raw)

    def _single(self, field: FieldDescriptor) -> Convert | None:
        """The converter for one value of the field, or None if it needs no conversion."""
        if field.message_type:
            return self.message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number, _: names.get(number) or str(number)
        if field.type == field.TYPE_BYTES:
            return _unbudgeted(base64_text)
        return _unbudgeted(short_float) if field.type == field.TYPE_FLOAT else None


def _unbudgeted(convert: Callable[[Any], Any]) -> Convert:
    return lambda raw, _: convert(raw)


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _decimal_text(text: str) -> int | float:
    number = Decimal(text or 0)
    if len(text) > 1000 or not number.is_finite() or abs(number.adjusted()) > 1000:
        raise ValueError("the decimal has too many digits")
    return plain_number(number)


def file_descriptor(schema: RegisteredSchema) -> FileDescriptor:
    """Build the descriptor of a registered schema, which comes as base64 or as .proto text."""
    files: Files = {}
    for source in (*schema.references, SchemaText(_MAIN, schema.text)):
        if source.name not in files:
            _add(source, files)
    pool = DescriptorPool()  # of its own, as each version of a schema has the same names
    for file in files.values():
        pool.Add(file)
    return pool.FindFileByName(_MAIN)


def _add(source: SchemaText, files: Files) -> None:
    if _BASE64.fullmatch(source.text):
        file = FileDescriptorProto.FromString(base64.b64decode(source.text))
        if missing := [name for name in file.dependency if name not in files]:
            _compile("".join(f'import "{name}";\n' for name in missing), files)
    else:
        text, entries = _SPELLED_ENTRY.subn(_STAND_IN, source.text)
        file = _compile(text, files)
        if entries:
            _restore_entries(file.message_type)
    file.name = source.name
    files[source.name] = file


def _restore_entries(messages: Iterable[DescriptorProto]) -> None:
    for message in messages:
        if message.options.no_standard_descriptor_accessor and message.name.endswith("Entry"):
            message.options.map_entry = True
        _restore_entries(message.nested_type)


def _compile(text: str, files: Files) -> FileDescriptorProto:
    """Compile .proto text, and add the built-in files that it imports to `files`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in (_built_in() | {_SOURCE: text}).items():
            if name not in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(content, "utf-8")
        (folder / "known").write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        _protoc(folder, "--descriptor_set_in=known", "--include_imports", "-ocompiled", _SOURCE)
        *imported, file = FileDescriptorSet.FromString((folder / "compiled").read_bytes()).file
    for each in imported:
        files.setdefault(each.name, each)
    return file


def _built_in() -> dict[str, str]:
    """The text of the built-in files, except google/protobuf, which protoc knows itself."""
    googles = (file for file in resources.files("google.type").iterdir() if file.is_file())
    return _CONFLUENT_FILES | {
        f"google/type/{file.name}": file.read_text("utf-8")
        for file in googles
        if file.name.endswith(".proto")
    }


def _protoc(folder: Path, *arguments: str) -> None:
    """Run protoc in its own process, as it prints its errors and could crash on an odd schema."""
    import grpc_tools  # noqa: F401  # so that its absence is not taken for a fault of the schema

    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--proto_path=.", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_COMPILE_SECONDS)
    except subprocess.TimeoutExpired:
        raise StreamNBError(f"protoc took over {_COMPILE_SECONDS} s on a schema.") from None
    errors = done.stderr.decode(errors="replace").strip()
    if done.returncode == 1 and _SOURCE in errors:
        raise ValueError(errors.replace(f"{_SOURCE}:", ""))
    if done.returncode:
        raise StreamNBError(f"protoc failed with status {done.returncode}: {errors[-300:]!r}")
