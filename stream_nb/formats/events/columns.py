"""Reading a batch by column, whether it is of records, of events or a data frame.

A column has a value for every row, so a row keeps its number from step to step. A row that cannot
be read holds a blank and is reported to `on_fault`, which notes it, or raises to end the reading.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.fields import WHOLE_EVENT, Event, field

Columns = dict[str, Sequence[Any]]
"""A batch's values for each field path. An absent field is UNSET."""
Faults = dict[int, BadEvent]
"""The error of each unusable row of a batch, by row number."""
OnFault = Callable[[int, Any], object]
"""It is given a row's number and its error. `Faults.setdefault` keeps each row's first error."""

_PIECE = 50


def columns_of(events: Sequence[Event], paths: Sequence[str]) -> Columns:
    def column(path: str) -> list[Any]:
        if path == WHOLE_EVENT:
            return [{k: v for k, v in event.items() if k not in paths} for event in events]
        getter: Any = field if "." in path else dict.get
        return list(map(getter, events, repeat(path), repeat(UNSET)))

    return {path: column(path) for path in paths}


def read_column(
    raws: Sequence[Any],
    read_one: Callable[[Any], Any],
    read_many: Callable[[Sequence[Any]], list[Any]],
    on_fault: OnFault,
) -> list[Any]:
    """Try the whole column, then its pieces, and then the values of a piece that failed."""
    with suppress(BadEvent):
        return read_many(raws)
    values: list[Any] = []
    for start in range(0, len(raws), _PIECE):
        piece = raws[start : start + _PIECE]
        try:
            values += read_many(piece)
        except BadEvent:
            values += read_each(map(read_one, piece), on_fault, start=start)
    return values


def read_each(
    reading: Iterator[Any],
    on_fault: OnFault,
    *,
    blank: Any = None,
    start: int = 0,
    errors: tuple[type[Exception], ...] = (BadEvent,),
) -> list[Any]:
    """Collect values from row `start` on. `reading` must survive an error, as `map` does.

    >>> faults = {}
    >>> read_each(map(int, "1x3"), faults.setdefault, errors=(ValueError,)), list(faults)
    ([1, None, 3], [1])
    """
    values: list[Any] = []
    while True:
        try:
            values.extend(reading)  # It keeps what came before an error.
            return values
        except errors as error:
            # A traceback would keep the whole batch alive for as long as the error.
            on_fault(start + len(values), error.with_traceback(None))
            values.append(blank)
