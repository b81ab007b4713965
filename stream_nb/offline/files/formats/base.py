"""What the file formats share: the request, the types of rows, and typed cells as text."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, TypeVar

from msgspec import json

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.fields import MAX_EVENT_BYTES, Event
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.numerals import Ambiguous, Exact

T = TypeVar("T")
Content = Event | BadEvent
Contents = Iterator[tuple[int, Content]]
"""For each row, its line number and its event or error."""
Cells = Iterator[tuple[int, list[str] | BadEvent]]
"""For each row, its line number and its trimmed cells. A missing cell is empty."""
_encode = json.Encoder(decimal_format="number", enc_hook=str).encode


@dataclass(frozen=True)
class Request:
    columns: Columns
    look_ahead: int
    decimal: str | None = None
    names: Sequence[str] | None = None
    """The names of the columns, if the file has no header."""
    sheet: str | None = None

    def refuse_names(self, kind: str) -> None:
        if self.names:
            raise StreamNBError(f"{kind} names its own columns. Leave out --columns.")


def converted(
    rows: Iterable[tuple[int, Any]], convert: Callable[[Any], T]
) -> Iterator[tuple[int, T | BadEvent]]:
    """Convert each row that is not bad already. One that is refused holds its error instead."""
    for line, row in rows:
        try:
            yield line, row if isinstance(row, BadEvent) else convert(row)
        except BadEvent as error:
            yield line, error
        except Ambiguous as ambiguity:
            raise StreamNBError(f"on line {line}, {ambiguity}") from None


def too_large(size: int) -> BadEvent:
    detail = f"the row has {size:,} bytes; the limit on an event is {MAX_EVENT_BYTES:,}"
    return BadEvent("too-large", detail)


@contextmanager
def needing_the_extra(kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise StreamNBError(
            f"{kind} needs a package that is missing ({error}). "
            "Run `pip install 'stream-nb[files]'`."
        ) from None


def cell_text(value: Any) -> str:
    """A typed cell as the text that the same table would hold in CSV.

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
            # Older writers do not mark their text as text. Other bytes stay distinct as escapes.
            return value.decode(errors="backslashreplace").strip()
        case list() | dict():
            return _encode(value).decode()
    return str(value)
