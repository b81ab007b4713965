"""A typed cell as the text that the same table holds in CSV."""

import math
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

from msgspec import json

from stream_nb.formats.events.logical import base64_text
from stream_nb.offline.files.numerals import Exact

_encode = json.Encoder(decimal_format="number", enc_hook=str).encode


def cell_text(value: Any) -> str:
    """
    >>> [cell_text(value) for value in (3.0, math.nan, True, date(2026, 1, 31), ["a", 1])]
    ['3', '', 'true', '2026-01-31', '["a",1]']
    """
    match value:
        case str():
            return value.strip()
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            return Exact(repr(value).removesuffix(".0")) if math.isfinite(value) else ""
        case int():
            return str(value)
        case Decimal():
            return Exact(format(value, "f"))
        case date() | time():
            return value.isoformat()
        case timedelta():
            return cell_text(value.total_seconds())
        case bytes():
            try:
                return value.decode().strip()  # older writers do not mark their text as text
            except UnicodeError:
                return base64_text(value)
        case list() | dict():
            return _encode(value).decode()
    return str(value)
