"""Plain JSON: one object in each record."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import UNSET, DecodeError, EncodeError, defstruct, json, structs
from pydantic_core import from_json

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Record
from stream_nb.common.values import is_missing
from stream_nb.formats.events.codecs.base import Codec
from stream_nb.formats.events.columns import Columns, Faults, read_each
from stream_nb.formats.events.fields import MAX_EVENT_BYTES, Event

_LONGEST_PICKED, _MOST_NESTED = 4000, 150
_SHALLOW = 2 * _MOST_NESTED  # valid JSON of so few bytes cannot nest deeper


class Json(Codec):
    def decode(self, record: Record) -> Event:
        return decode(record.value or b"")

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> tuple[Columns, Faults]:
        return pick_columns(self, records, paths)


JSON = Json()


def pick_columns(
    codec: Codec, records: Sequence[Record], paths: Sequence[str], not_json: Iterable[int] = ()
) -> tuple[Columns, Faults]:
    """Decode a batch into columns. Flat events go into structs, three times as quick as dicts.

    Only the records that a struct cannot take or vouch for are left to `codec.decode`.
    """
    values = [record.value or b"" for record in records]
    picker, others = _picker(tuple(paths)), {*not_json, *_doubtful(values)}
    if not (paths and picker) or 2 * len(others) >= len(values):
        return Codec.columns(codec, records, paths)
    for row in others:
        values[row] = b""  # which the picker refuses
    refused: dict[int, Exception] = {}
    picked = map(structs.astuple, map(picker.decode, values))
    rows = read_each(picked, refused.setdefault, errors=(DecodeError, UnicodeError))
    faults = Faults()
    if left := list(refused):
        decoded, bad = Codec.columns(codec, [records[row] for row in left], paths)
        faults = {left[place]: fault for place, fault in bad.items()}
        for row, fields in zip(left, zip(*decoded.values())):
            rows[row] = fields
    return dict(zip(paths, zip(*rows))), faults


def decode(data: bytes) -> Event:
    return require_object(decode_any(data))


def decode_any(data: bytes) -> Any:
    require_small(data)
    try:
        return from_json(data)
    except ValueError as error:
        if len(data) > 5 and data[0] == 0:
            raise BadEvent(
                "schema-registry",
                "the value starts like Schema Registry framing (a zero byte and a schema id); "
                "set url in [registry] to read it",
            ) from None
        raise BadEvent("not-json", f"the value is not valid JSON: {error}") from None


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
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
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


def _doubtful(values: Sequence[bytes]) -> list[int]:
    """A struct does not check the digits, depth or Unicode of fields that it skips.

    These are the rows that may be wrong in one of those ways.
    """
    sizes = np.fromiter(map(len, values), np.intp, len(values))
    doubtful = sizes > _LONGEST_PICKED
    if not doubtful.all():
        text = b"\0".join(values)
        if sizes.max() > _SHALLOW:
            # "[" and "{" differ in one bit.
            openings = np.flatnonzero(np.frombuffer(text, np.uint8) | 0x20 == ord("{"))
            ends = (sizes + 1).cumsum()
            doubtful |= np.diff(openings.searchsorted(ends), prepend=0) > _MOST_NESTED
        if not _is_unicode(text):
            doubtful |= [not (value.isascii() or _is_unicode(value)) for value in values]
    return list(np.flatnonzero(doubtful).tolist())


def _is_unicode(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeError:
        return False
    return True
