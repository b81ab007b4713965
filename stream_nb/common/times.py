"""Durations in the settings, and times in events. Both are held as seconds."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import is_missing

ROW_NUMBER = "@row"
"""As the `time` setting: a field that the commands fill with the row's place in its file."""

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_MOST_SECONDS = 2e10  # the year 2603; a larger number is in milliseconds
_FINE_UNITS = (1e6, 1e9)  # microseconds and nanoseconds
_LEAST_FINE_SECONDS = 1e8  # 1973, so that digits such as 20251225143000 are not read as 1970


def _to_seconds(setting: Any) -> Any:
    if not isinstance(setting, str):
        return setting
    unit = _UNITS.get(setting[-1:])
    try:
        return float(setting[:-1]) * unit if unit else float(setting)
    except ValueError:
        raise ValueError('must be seconds, or like "90s", "15m", "12h", "7d" or "2w"') from None


Duration = Annotated[
    float,
    Field(ge=0.001, le=1e10),
    BeforeValidator(_to_seconds, json_schema_input_type=float | str),
]


def seconds_of(duration: float | str) -> float:
    return _DURATIONS.validate_python(duration)


_DURATIONS = TypeAdapter[float](Duration)


def now_in_ms() -> int:
    return time.time_ns() // 1_000_000


def read_time(raw: Any) -> float:
    """Read an epoch time, a count such as a row number, or ISO 8601 (UTC by default).

    The size of an epoch time tells its unit: seconds, milliseconds, microseconds or nanoseconds.

    >>> [read_time(raw) for raw in (7, "1798214400000", "2026-12-25 16:00")]
    [7.0, 1798214400.0, 1798214400.0]
    """
    if isinstance(raw, np.datetime64):
        raw = raw.astype("datetime64[us]").item()
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := float(raw)) <= 1000 * _MOST_SECONDS and not isinstance(raw, bool):
            return number if abs(number) <= _MOST_SECONDS else number / 1000
        for unit in _FINE_UNITS:
            if _LEAST_FINE_SECONDS <= abs(number) / unit <= _MOST_SECONDS:
                return number / unit
    with suppress(AttributeError, TypeError, ValueError):
        text = raw.isoformat() if isinstance(raw, date) else raw.strip()
        moment = raw if isinstance(raw, datetime) else datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    found = (
        "the time is missing" if is_missing(raw) or raw == "" else f"{quoted(raw)} is not a time"
    )
    raise BadEvent("bad-time", f"{found}; give ISO 8601, or an epoch time in s, ms, µs or ns")


def read_times(raws: Sequence[Any]) -> Floats:
    """Does `read_time` for a column. Numbers and ISO 8601 take a quick way."""
    kinds = set(map(type, raws))
    with suppress(ValueError, OverflowError):
        if kinds <= {int, float} and (abs(numbers := np.array(raws, float)) <= _MOST_SECONDS).all():
            return numbers
        if kinds == {str} and all(raw[4:5] == "-" for raw in raws):
            moments = map(datetime.fromisoformat, raws)
            return np.array(
                [(m if m.tzinfo else m.replace(tzinfo=UTC)).timestamp() for m in moments]
            )
    return np.array(list(map(read_time, raws)))


def has_unit(duration: object) -> bool:
    """Whether a duration is written like "7d", and not as a bare number."""
    return isinstance(duration, str) and duration[-1:] in _UNITS


def in_words(milliseconds: float) -> str:
    """A moment for people.

    >>> in_words(86_400_000)
    '1970-01-02 00:00 UTC'
    """
    return f"{datetime.fromtimestamp(max(0, milliseconds) / 1000, UTC):%Y-%m-%d %H:%M} UTC"
