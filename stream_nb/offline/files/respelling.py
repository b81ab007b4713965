"""Labels and ids that the program which wrote a file has spelled in its own way."""

import re
from collections.abc import Iterator

from stream_nb.common.values import fold
from stream_nb.formats.events.fields import Event
from stream_nb.offline.files.formats.base import Content, Contents
from stream_nb.offline.files.header import Columns

NO_LABEL = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
"""Fewer words than mean a missing number, since "none" and "-" are common classes."""
# pandas writes a column of whole numbers like this as soon as one of them is missing.
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0")


def respelled(contents: Contents, columns: Columns) -> Iterator[tuple[int, Content, Event]]:
    """Yield each row's line, its content, and what its changed cells held before."""
    no_label = NO_LABEL.difference(map(fold, columns.classes))
    for line, content in contents:
        written: Event = {}
        if isinstance(content, dict):
            if columns.id and _WHOLE_FLOAT.fullmatch(cell := _text(content, columns.id)):
                written[columns.id] = cell
                content[columns.id] = cell.removesuffix(".0")
            if columns.label and fold(cell := _text(content, columns.label)) in no_label:
                written[columns.label] = cell
                content[columns.label] = None
        yield line, content, written


def _text(event: Event, name: str) -> str:
    return cell if isinstance(cell := event.get(name), str) else ""
