"""An event is a dict, whatever its codec. A field of it has a name, or a dotted path."""

from collections.abc import Collection, Sequence
from itertools import compress, repeat
from typing import Any

from msgspec import UNSET

from stream_nb.common.errors import BadEvent

MAX_EVENT_BYTES = 512 * 1024
WHOLE_EVENT = "@all"
"""A path that stands for all the fields that no other path names, as one object."""

Event = dict[str, Any]
Columns = dict[str, Sequence[Any]]
"""A batch's values for each field path. An absent field is UNSET."""
Faults = dict[int, BadEvent]
"""The error of each unusable row of a batch, by row number."""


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


def columns_of(events: Sequence[Event], paths: Sequence[str]) -> Columns:
    def column(path: str) -> list[Any]:
        if path == WHOLE_EVENT:
            return [{k: v for k, v in event.items() if k not in paths} for event in events]
        getter: Any = field if "." in path else dict.get
        return list(map(getter, events, repeat(path), repeat(UNSET)))

    return {path: column(path) for path in paths}


def without(column: Sequence[Any], rows: Collection[int]) -> Sequence[Any]:
    """The column without these rows.

    >>> without("abcd", {1, 3})
    ['a', 'c']
    """
    if not (rows and column):
        return column
    stays = [True] * len(column)
    for row in rows:
        stays[row] = False
    return list(compress(column, stays))
