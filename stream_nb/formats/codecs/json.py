"""Plain JSON: one object in each record."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import UNSET, DecodeError, EncodeError, defstruct, json, structs
from pydantic_core import from_json

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Record
from stream_nb.common.values import is_missing
from stream_nb.formats.codecs.base import Codec
from stream_nb.formats.events import MAX_EVENT_BYTES, Columns, Event


class Json(Codec):
    def decode(self, record: Record) -> Event:
        return decode(record.value or b"")

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> Columns:
        """Flat events are decoded into structs, which is three times as quick as into dicts."""
        values = [record.value or b"" for record in records]
        with suppress(DecodeError, UnicodeError):
            if (picker := _picker(tuple(paths))) and values and _within_limits(values):
                rows = map(structs.astuple, map(picker.decode, values))
                return dict(zip(paths, zip(*rows)))
        return super().columns(records, paths)


JSON = Json()


def decode(data: bytes) -> Event:
    require_small(data)
    try:
        event = from_json(data)
    except ValueError as error:
        if len(data) > 5 and data[0] == 0:
            raise BadEvent(
                "schema-registry",
                "the value starts like Schema Registry framing (a zero byte and a schema id); "
                "set url in [registry] to read it",
            ) from None
        raise BadEvent("not-json", f"the value is not valid JSON: {error}") from None
    return require_object(event)


def require_small(data: bytes) -> None:
    if len(data) > MAX_EVENT_BYTES:
        detail = f"the event has {len(data):,} bytes; the limit is {MAX_EVENT_BYTES:,}"
        raise BadEvent("too-large", detail)


def require_object(event: object) -> Event:
    if not isinstance(event, dict):
        raise BadEvent("not-an-object", f"{quoted(event)} is not a JSON object")
    return event


def encode(event: Event) -> bytes:
    try:
        return _encode(event)
    except (EncodeError, TypeError, ValueError, RecursionError) as error:
        raise BadEvent("not-json", f"the event cannot be written as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if is_missing(value):
        return None
    raise TypeError(f"{quoted(value)} is no JSON value")


_encode = json.Encoder(enc_hook=_plain).encode


@lru_cache(maxsize=16)
def _picker(paths: tuple[str, ...]) -> "json.Decoder[Any] | None":
    """A decoder of just these fields, if they are all at the top level."""
    names = {f"field{index}": path for index, path in enumerate(paths)}
    if not any("." in path for path in paths):
        with suppress(ValueError):  # a struct takes no key that needs escaping
            members = [(name, Any, UNSET) for name in names]
            return json.Decoder(defstruct("Picked", members, rename=names, gc=False))
    return None


def _within_limits(values: Sequence[bytes]) -> bool:
    """What a struct does not check in the fields that it skips: Unicode, depth and digits."""
    longest, text = max(map(len, values)), b" ".join(values)
    text.decode()
    nested = text.count(b"{") + text.count(b"[") - len(values) if longest > 300 else 0
    return longest <= 4000 and nested < 150
