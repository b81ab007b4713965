"""An event is a dict, whatever its codec. A field of it has a name, or a dotted path."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from msgspec import UNSET

MAX_EVENT_BYTES = 512 * 1024
Event = dict[str, Any]
Columns = dict[str, Sequence[Any]]
"""Fields by path, UNSET where absent."""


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
        getter: Any = field if "." in path else dict.get
        return list(map(getter, events, repeat(path), repeat(UNSET)))

    return {path: column(path) for path in paths}
