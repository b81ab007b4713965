"""Finding a table's header row and its delimiter, by looking for the expected column names."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.values import fold

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 30


@dataclass(frozen=True)
class Columns:
    """What the caller expects of a table."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    numbers: Sequence[str] = ()
    exploring: bool = False
    """There is no schema yet, so every column is read, and any may hold numbers."""


@dataclass(frozen=True)
class Header:
    names: list[str]
    """As the configuration spells them. A column without a name has an empty one."""
    delimiter: str
    lines: int


def find_header(lines: Iterator[str], columns: Columns) -> Header:
    """Consume lines up to the first row that holds every required name."""
    wanted = set(map(_normalized, columns.required))
    head: list[str] = []
    closest: list[str] = []

    def likeness(cells: list[str]) -> tuple[int, int]:
        return len(wanted.intersection(map(_normalized, cells))), len(cells)

    for line in islice(lines, _MOST_TITLE_LINES):
        head.append(line)
        splits = {delimiter: _last_row(head, delimiter) for delimiter in _DELIMITERS}
        delimiter = max(splits, key=lambda delimiter: likeness(splits[delimiter]))
        cells = splits[delimiter]
        lone_title = columns.exploring and sum(bool(cell.strip()) for cell in cells) < 2
        if likeness(cells)[0] == len(wanted) and not lone_title:
            return Header(_configured_names(cells, columns, len(head)), delimiter, len(head))
        closest = max(closest, cells, key=likeness)

    found = [cell.strip() for cell in closest]
    missing = [
        name for name in columns.required if _normalized(name) not in map(_normalized, found)
    ]
    if not missing:
        raise StreamNBError("it has no column beside the label.")
    remedy = "--label" if columns.exploring else "the configuration (see `stream-nb init`)"
    raise StreamNBError(
        f"its header lacks {', '.join(map(repr, missing))}; it has "
        f"{', '.join(map(quoted, found[:40]))}. Mend the header or {remedy}."
    )


def _normalized(name: str) -> str:
    return " ".join(fold(name).split())


def _last_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))[-1]
    except csv.Error:
        return []


def _configured_names(cells: list[str], columns: Columns, line: int) -> list[str]:
    """The header's names as the configuration spells them: " AGE" becomes "age"."""
    known = [*columns.required, *columns.optional]
    cells = [cell.strip() for cell in cells]
    respelled = {_normalized(name): name for name in known if name not in cells}
    names = [cell if cell in known else respelled.get(_normalized(cell), cell) for cell in cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1 and (name in known or columns.exploring):
            raise StreamNBError(f"line {line} names the column {name!r} twice. Rename one.")
    return names
