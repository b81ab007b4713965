"""An event is a dict, whatever its codec. A field of it has a name, or a dotted path.

In a path, `*` stands for each item of a list, so `items.*.sku` is the list of the items' `sku`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from msgspec import UNSET
from pydantic_core import from_json

from stream_nb.common.values import is_missing

MAX_EVENT_BYTES = 512 * 1024
WHOLE_EVENT = "@all"
"""A path that stands for all the fields that no other path names, as one object."""
EACH = ".*."
"""The step of a path that goes into each object of a list."""
LISTS = (list, tuple, np.ndarray)

Event = dict[str, Any]


def field(event: Event, path: str, default: Any = None) -> Any:
    """A field by its name, or else by its dotted path.

    >>> field({"user": {"plan": "pro"}}, "user.plan"), field({"user.plan": "free"}, "user.plan")
    ('pro', 'free')
    >>> field({"items": [{"sku": "shoe"}, {}, {"sku": "hat"}]}, "items.*.sku")
    ['shoe', 'hat']
    """
    if path in event:
        return event[path]
    if EACH in path and (found := _through_list(event, path)) is not UNSET:
        return found
    head, dot, rest = path.partition(".")
    inner = event.get(head)
    return field(inner, rest, default) if dot and isinstance(inner, dict) else default


def without_field(event: Event, path: str) -> Event:
    """A copy of the event that lacks one field."""
    rest = {name: value for name, value in event.items() if name != path}
    head, dot, tail = path.partition(".")
    if dot and isinstance(rest.get(head), dict):
        rest[head] = without_field(rest[head], tail)
    return rest


def _through_list(event: Event, path: str) -> Any:
    """The values in the items as one flat list. A lone object counts as a list of one."""
    outer, _, inner = path.partition(EACH)
    items = field(event, outer, UNSET)
    if isinstance(items, str) and items.lstrip().startswith("["):  # A table's cell holds JSON.
        try:
            items = from_json(items)
        except ValueError:
            return [{outer: items}]  # No kind reads this, so the event is refused.
    if isinstance(items, dict):
        if "*" in items or f"*.{inner}" in items:  # The star is a name here.
            return UNSET
    elif not isinstance(items, LISTS):
        return None if is_missing(items) else UNSET
    found = [field(item, inner) for item in flattened([items]) if isinstance(item, dict)]
    return [value for value in flattened(found) if value is not None]


def flattened(values: Iterable[Any]) -> Iterator[Any]:
    """The values, with the items of each list in place of that list."""
    for value in values:
        if isinstance(value, LISTS):
            yield from flattened(value)
        else:
            yield value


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
