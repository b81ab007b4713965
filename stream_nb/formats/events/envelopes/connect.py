"""`connect`: the JSON converter of Kafka Connect puts a `schema` beside each `payload`."""

from collections.abc import Callable
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.formats.events.envelopes.base import Change, Envelope
from stream_nb.formats.events.fields import Event
from stream_nb.formats.events.logical import LOGICAL_TYPES

_NESTED = ("struct", "array", "map")


class Connect(Envelope):
    def wraps(self, value: Event) -> bool:
        return has_schema(value)

    def open(self, value: Event, key_size: Callable[[], int]) -> Change:
        payload = without_schema(value)
        if not isinstance(payload, dict | None):  # with schemas, a tombstone can be a null payload
            raise BadEvent("not-an-object", f"the payload {quoted(payload)} is not an object")
        return Change(payload)


def has_schema(value: Event) -> bool:
    return len(value) == 2 and "schema" in value and "payload" in value


def without_schema(value: Event) -> Any:
    """The payload, with its logical types read."""
    try:
        return _read(value["payload"], value["schema"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadEvent("bad-envelope", f"the payload does not fit its schema: {error!r}") from None


def _read(raw: Any, schema: Any) -> Any:
    if raw is None or schema is None:
        return raw
    if logical := LOGICAL_TYPES.get(schema.get("name")):
        return logical(raw, schema.get("parameters") or {})
    kind = schema.get("type")
    if kind == "struct":
        fields = (f for f in schema.get("fields", ()) if "name" in f or f.get("type") in _NESTED)
        return raw | {f["field"]: _read(raw[f["field"]], f) for f in fields if f["field"] in raw}
    if kind == "array":
        return [_read(item, schema.get("items")) for item in raw]
    if kind == "map" and isinstance(raw, dict):
        return {key: _read(item, schema.get("values")) for key, item in raw.items()}
    return raw
