"""Avro payloads, each read by the schema that wrote it.

fastavro passes a value whose type has a `logicalType` through a hook. The schema is rewritten so
that one hook of ours does every conversion, and also enforces the limits that fastavro lacks.
"""

import json
import math
import threading
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any
from uuid import UUID

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from stream_nb.formats.events.codecs.base import MAX_DEPTH, Decoder, RegisteredSchema
from stream_nb.formats.events.logical import (
    AVRO_TYPES,
    LOGICAL_TYPES,
    Parameters,
    Reader,
    base64_text,
    short_float,
)

_HOOK = "stream-nb"
_ENTRY = "stream-nb entry"
"""A field of no bytes that is read first in a recursive record. No real name has a space."""
_MAX_EMPTY_VALUES = 10_000
_MAX_EMPTY_FIELDS = 100
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
Type = Any
Convert = Callable[[Any], Any]


class _Spent(threading.local):
    """How much of each limit the payload that this thread is reading has used."""

    depth = empty_values = 0


_spent = _Spent()


def avro_decoder(schema: RegisteredSchema) -> Decoder:
    named: dict[str, Type] = {}
    for reference in schema.references:
        parse_schema(_load(reference.text), named, _write_hint=False)
    rewriter = _Rewriter(named)
    written = parse_schema(_load(schema.text), named, _write_hint=False)
    parsed = parse_schema(rewriter.rewrite(written))
    limited = rewriter.needs_limits

    def decode(payload: bytes) -> Any:
        if limited:
            _spent.depth = _spent.empty_values = 0
        stream = BytesIO(payload)
        value = schemaless_reader(stream, parsed, None)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return value

    return decode


def _load(text: str) -> Type:
    return json.loads(text, object_hook=_readable)


def _readable(given: dict[str, Any]) -> dict[str, Any]:
    """Drop what a reader ignores and fastavro may refuse: defaults, and invalid logical types."""
    given.pop("default", None)
    logical = given.get("logicalType")
    if not isinstance(logical, str) or (logical == "decimal" and not _is_decimal(given)):
        given.pop("logicalType", None)
    return given


def _is_decimal(given: dict[str, Any]) -> bool:
    """Whether the scale fits in the precision, and the precision in the size of a fixed type."""
    scale, precision = given.get("scale") or 0, given.get("precision")
    precision = precision or scale  # some writers leave it out, and reading does not need it
    if not (isinstance(scale, int) and isinstance(precision, int)):
        return False
    most = (8 * given["size"] - 1) * math.log10(2) if given.get("type") == "fixed" else math.inf
    return 0 <= scale <= precision <= most


class _Rewriter:
    """Merges a parsed schema with its references, and adds hooks where they are needed."""

    def __init__(self, named: dict[str, Type]) -> None:
        self.needs_limits = False
        self._named = named
        self._empty: dict[str, int] = {}
        """For each type defined so far: how many values it holds if it takes no bytes, else 0."""
        self._open: set[str] = set()
        self._recursive: set[str] = set()

    def rewrite(self, given: Type) -> Type:
        if isinstance(given, list):
            return list(map(self.rewrite, given))
        if given in _PRIMITIVES:
            return _converted({"type": given}, {"type": given})
        if isinstance(given, str):
            self._recursive |= self._open & {given}
            return given if given in self._empty else self.rewrite(self._named[given])
        kind = given["type"]
        if kind in ("record", "error"):
            return self._record(given)
        bare = {key: given[key] for key in ("type", "name", "symbols", "size") if key in given}
        if kind in ("enum", "fixed"):
            self._empty[given["name"]] = int(given.get("size") == 0)
        elif kind == "map":
            bare["values"] = self.rewrite(given["values"])
        elif kind == "array":
            bare["items"] = self._items(self.rewrite(given["items"]))
        return _converted(bare, given)

    def _record(self, given: Type) -> Type:
        name = given["name"]
        self._empty[name] = 0
        self._open.add(name)
        fields = [{"name": f["name"], "type": self.rewrite(f["type"])} for f in given["fields"]]
        self._open.remove(name)
        empties = [self._empty_values(field["type"]) for field in fields]
        if sum(empties) > _MAX_EMPTY_FIELDS:
            raise ValueError(f"{name} has over {_MAX_EMPTY_FIELDS} fields that hold nothing")
        self._empty[name] = 1 + sum(empties) if all(empties) else 0
        record = {"type": "record", "name": name, "fields": fields}
        if name not in self._recursive:
            return _converted(record, given)
        self.needs_limits = True
        fields.insert(0, {"name": _ENTRY, "type": _hooked({"type": "null"}, _enter)})
        return _hooked(record, _leave)

    def _items(self, items: Type) -> Type:
        """Count array items that take no bytes, since a tiny array could claim any number."""
        if not self._empty_values(items):
            return items
        self.needs_limits = True
        name = f"{_HOOK} item {len(self._empty)}"
        self._empty[name] = 0
        box = {"type": "record", "name": name, "fields": [{"name": "item", "type": items}]}
        return _hooked(box, _count_empty)

    def _empty_values(self, rewritten: Type) -> int:
        if isinstance(rewritten, list):
            return 0
        name = rewritten if isinstance(rewritten, str) else rewritten.get("name", "")
        return 1 if name == "null" else self._empty.get(name, 0)


def _converted(bare: Type, given: Type) -> Type:
    kind, logical = given["type"], given.get("logicalType")
    if read := LOGICAL_TYPES.get(given.get("connect.name")):
        parameters = given.get("connect.parameters") or {"scale": given.get("scale", 0)}
        return _hooked(bare, partial(_logical, read, parameters))
    if logical == "decimal" and kind in ("bytes", "fixed"):
        return _hooked(bare, partial(_logical, AVRO_TYPES["decimal"], {"scale": 0} | given))
    if logical in AVRO_TYPES and logical != "decimal" and kind in ("int", "long"):
        return _hooked(bare, partial(_logical, AVRO_TYPES[logical], given))
    if logical == "uuid" and given.get("size") == 16:
        return _hooked(bare, lambda raw: str(UUID(bytes=raw)))
    if kind in ("bytes", "fixed"):
        return _hooked(bare, base64_text)
    if kind == "float":
        return _hooked(bare, short_float)
    return kind if kind in _PRIMITIVES else bare


def _logical(read: Reader, parameters: Parameters, raw: Any) -> Any:
    try:
        return read(raw, parameters)
    except OverflowError:  # a time past the year 9999, as the largest long stands for "never"
        return raw if isinstance(raw, int) else None


def _hooked(bare: Type, convert: Convert) -> Type:
    return bare | {"logicalType": _HOOK, _HOOK: convert}


def _enter(_: None) -> None:
    """Count a level of nesting. fastavro recurses in C, where too many crash the process."""
    _spent.depth += 1
    if _spent.depth > MAX_DEPTH:
        raise ValueError(f"it is nested over {MAX_DEPTH} deep")


def _leave(record: dict[str, Any]) -> dict[str, Any]:
    _spent.depth -= 1
    del record[_ENTRY]
    return record


def _count_empty(box: dict[str, Any]) -> Any:
    _spent.empty_values += 1
    if _spent.empty_values > _MAX_EMPTY_VALUES:
        raise ValueError(f"its arrays have over {_MAX_EMPTY_VALUES:,} empty items")
    return box["item"]


def _convert(raw: Any, hooked: Type, _: Type) -> Any:
    return hooked[_HOOK](raw)


for _kind in (*_PRIMITIVES, "record", "enum", "fixed", "array", "map"):
    LOGICAL_READERS[f"{_kind}-{_HOOK}"] = _convert
