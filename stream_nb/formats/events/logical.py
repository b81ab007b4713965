"""The logical types of Kafka Connect, Debezium and Avro, as the values that an event holds.

A decimal becomes a number, and a date or a time becomes ISO 8601 text in UTC.
"""

import base64
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY, _MILLISECOND, _MICROSECOND, _NANOSECOND = 86_400 * 10**9, 10**6, 10**3, 1

Parameters = Mapping[str, Any]
Reader = Callable[[Any, Parameters], Any]
"""Converts a raw value. A bad one raises ArithmeticError, LookupError, TypeError or ValueError."""


def plain_number(number: Decimal) -> int | float:
    """A decimal as a float, or as an int if it has no places: an id must keep all its digits."""
    return int(number) if int(number.as_tuple().exponent) >= 0 else float(number)


def base64_text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def short_float(single: float) -> float:
    """A 32-bit float with the digits that JSON would give it.

    >>> short_float(0.10000000149011612)
    0.1
    """
    return float(str(np.float32(single)))


def _decimal(raw: Any, parameters: Parameters) -> int | float:
    """
    >>> _decimal("MDk=", {"scale": "2"})
    123.45
    """
    if isinstance(raw, int | float):  # the converter's decimal.format=NUMERIC
        return raw
    data = raw if isinstance(raw, bytes) else base64.b64decode(raw, validate=True)
    scale = int(parameters["scale"])
    if abs(scale) > 1000 or len(data) > 1000:
        raise ValueError("the decimal has too many digits")
    return plain_number(Decimal(f"{int.from_bytes(data, signed=True)}e{-scale}"))


def _time(unit: int, part: Callable[[datetime], Any] = lambda moment: moment) -> Reader:
    """Make a reader for a count of units since the epoch or midnight. `unit` is in nanoseconds."""

    def read(raw: Any, _: Parameters) -> Any:
        try:
            return part(_EPOCH + timedelta(microseconds=int(raw) * unit // 1000)).isoformat()
        except OverflowError:
            if abs(raw) > (2**31 if unit == _DAY else 2**63):
                raise
            return None  # beyond the years 1 to 9999, as PostgreSQL's `infinity` is

    return read


LOGICAL_TYPES: dict[str, Reader] = {
    f"{_CONNECT}Decimal": _decimal,
    "io.debezium.data.VariableScaleDecimal": lambda raw, _: _decimal(raw["value"], raw),
    f"{_CONNECT}Date": _time(_DAY, datetime.date),
    f"{_DEBEZIUM}Date": _time(_DAY, datetime.date),
    f"{_CONNECT}Timestamp": _time(_MILLISECOND),
    f"{_DEBEZIUM}Timestamp": _time(_MILLISECOND),
    f"{_DEBEZIUM}MicroTimestamp": _time(_MICROSECOND),
    f"{_DEBEZIUM}NanoTimestamp": _time(_NANOSECOND),
    f"{_CONNECT}Time": _time(_MILLISECOND, datetime.time),
    f"{_DEBEZIUM}Time": _time(_MILLISECOND, datetime.time),
    f"{_DEBEZIUM}MicroTime": _time(_MICROSECOND, datetime.time),
    f"{_DEBEZIUM}NanoTime": _time(_NANOSECOND, datetime.time),
}
"""The readers of Connect's and Debezium's types, by the name of the schema."""

AVRO_TYPES: dict[str, Reader] = {
    "decimal": _decimal,
    "date": _time(_DAY, datetime.date),
    "time-millis": _time(_MILLISECOND, datetime.time),
    "time-micros": _time(_MICROSECOND, datetime.time),
    "timestamp-millis": _time(_MILLISECOND),
    "timestamp-micros": _time(_MICROSECOND),
    "timestamp-nanos": _time(_NANOSECOND),
    "local-timestamp-millis": _time(_MILLISECOND),
    "local-timestamp-micros": _time(_MICROSECOND),
    "local-timestamp-nanos": _time(_NANOSECOND),
}
"""The readers of Avro's types, by `logicalType`."""
