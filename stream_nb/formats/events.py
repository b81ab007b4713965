"""Events as JSON, and their fields."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import UNSET, DecodeError, EncodeError, defstruct, json, structs
from pydantic_core import from_json

from stream_nb.common.errors import BadEvent, quoted

MAX_EVENT_BYTES = 512 * 1024
Event = dict[str, Any]
Columns = dict[str, Sequence[Any]]
"""Fields by path, UNSET where absent."""


def decode(data: bytes) -> Event:
    if len(data) > MAX_EVENT_BYTES:
        detail = f"the event has {len(data):,} bytes; the limit is {MAX_EVENT_BYTES:,}"
        raise BadEvent("too-large", detail)
    try:
        event = from_json(data)
    except ValueError as error:
        if len(data) > 5 and data[0] == 0:
            raise BadEvent(
                "schema-registry",
                "the value starts like Schema Registry framing (a zero byte and a schema id); "
                "stream-nb reads plain JSON, so change the producer's serializer",
            ) from None
        raise BadEvent("not-json", f"the value is not valid JSON: {error}") from None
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
    raise TypeError(f"{quoted(value)} is no JSON value")


_encode = json.Encoder(enc_hook=_plain).encode


def field(event: Event, path: str, default: Any = None) -> Any:
    """A field by its name, or else by its dotted path.

    >>> field({"user": {"plan": "pro"}}, "user.plan"), field({"user.plan": "free"}, "user.plan")
    ('pro', 'free')
    """
    if path in event:
        return event[path]
    head, dot, rest = path.partition(".")
    inner = event.get(head)
    return field(inner, rest, default) if dot and isinstance(inner, dict) else default


class Fields:
    """Takes some fields out of many events at once."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._picker: json.Decoder[Any] | None = None
        names = {f"field{place}": path for place, path in enumerate(self._paths)}
        if not any("." in path for path in paths):
            with suppress(ValueError):  # a struct takes no key that needs escaping
                members = [(name, Any, UNSET) for name in names]
                self._picker = json.Decoder(defstruct("Picked", members, rename=names, gc=False))

    def of_events(self, events: Sequence[Event]) -> Columns:
        def column(path: str) -> list[Any]:
            getter: Any = field if "." in path else dict.get
            return list(map(getter, events, repeat(path), repeat(UNSET)))

        return {path: column(path) for path in self._paths}

    def of_json(self, values: Sequence[bytes]) -> Columns:
        """As `decode` would have them. Plain events skip the dicts, and are thrice as quick."""
        with suppress(DecodeError, UnicodeError):
            if self._picker and values and _within_limits(values):
                rows = map(structs.astuple, map(self._picker.decode, values))
                return dict(zip(self._paths, zip(*rows)))
        return self.of_events(list(map(decode, values)))


def _within_limits(values: Sequence[bytes]) -> bool:
    """What a struct does not check in the fields that it skips: Unicode, depth and digits."""
    longest, text = max(map(len, values)), b" ".join(values)
    text.decode()
    nested = text.count(b"{") + text.count(b"[") - len(values) if longest > 300 else 0
    return longest <= 4000 and nested < 150
