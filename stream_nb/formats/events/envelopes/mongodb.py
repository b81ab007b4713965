"""MongoDB's documents, which Debezium sends as text in Extended JSON."""

from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.formats.events.codecs.json import decode
from stream_nb.formats.events.fields import Event
from stream_nb.formats.events.logical import AVRO_TYPES


def document(text: str) -> Event:
    """Read a document. Its ids, numbers and dates become plain values.

    >>> document('{"_id": {"$oid": "5f"}, "n": {"$numberLong": "7"}, "at": {"$date": 0}}')
    {'_id': '5f', 'n': 7, 'at': '1970-01-01T00:00:00+00:00'}
    """
    try:
        return {name: _plain(value) for name, value in decode(text.encode()).items()}
    except (BadEvent, ArithmeticError, RecursionError, TypeError, ValueError):
        raise BadEvent("bad-envelope", f"{quoted(text)} is not a row or a document") from None


def _plain(value: Any) -> Any:
    match value:
        case {"$numberLong": digits} | {"$numberInt": digits}:
            return int(digits)
        case {"$numberDouble": digits} | {"$numberDecimal": digits}:
            return number if abs(number := float(digits)) < float("inf") else None
        case {"$date": str(text)} | {"$oid": text} | {"$uuid": text} | {"$symbol": text}:
            return text
        case {"$binary": {"base64": text}} | {"$binary": text}:
            return text
        case {"$date": count}:
            return AVRO_TYPES["timestamp-millis"](_plain(count), {})
        case {"$timestamp": {"t": int(seconds)}}:
            return _plain({"$date": 1000 * seconds})
        case dict():
            return {name: _plain(inner) for name, inner in value.items()}
        case list():
            return list(map(_plain, value))
    return value
