"""Finding a table's header row and its delimiter, by looking for the expected column names."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.values import fold
from stream_nb.formats.events.fields import EACH

log = logging.getLogger(__name__)

MOST_TITLE_LINES = 30
NAME_THE_COLUMNS = "If it has no header, name its columns with --columns a,b,c."
NO_LABEL = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
"""Fewer words than mean a missing number, since "none" and "-" are common classes."""

Splits = dict[str, list[str]]
"""A line's cells, under each delimiter that it could be using."""


@dataclass(frozen=True)
class Columns:
    """What the caller expects of a table."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    numbers: Sequence[str] = ()
    exploring: bool = False
    """There is no schema yet, so every column is read, and any may hold numbers."""
    times: Sequence[str] = ()
    guessing: bool = False
    """Columns that look like times or amounts are read as such, though nothing names them."""
    noted: frozenset[str] = frozenset()
    """The columns of numbers or times in which other text is passed on, and not refused."""
    verbatim: Sequence[str] = ()
    """The columns whose cells stay as they are written, even if they look like numbers."""
    id: str | None = None
    """The column of ids, in which 7.0 is 7."""
    label: str | None = None
    """The column in which a mark such as NA is no label, unless it is one of the `classes`."""
    classes: Sequence[str] = ()

    @cached_property
    def no_label(self) -> frozenset[str]:
        return NO_LABEL.difference(map(fold, self.classes))

    @property
    def is_for_a_proposal(self) -> bool:
        """Whether only the label is known, and each row is weighed whole as a future event."""
        return self.exploring and bool(self.required)

    def lenient(self) -> "Columns":
        return replace(self, required=(), optional=[*self.required, *self.optional])


@dataclass(frozen=True)
class Header:
    names: list[str]
    """The column names as the configuration spells them. An unnamed column has ""."""
    delimiter: str
    lines: int
    is_found: bool = False
    """Whether the header was found among the rows, rather than given or declared."""


def find_header(lines: Iterable[Splits], columns: Columns, names: Sequence[str] | None) -> Header:
    """Consume lines up to the first row that holds every required name, unless given `names`."""
    if names:
        return _given_header(names, lines, columns)
    wanted = set(map(_root, columns.required))
    above: list[Splits] = []
    closest: list[str] = []

    def likeness(cells: list[str]) -> tuple[int, int]:
        return len(wanted.intersection(map(_root, cells))), len(cells)

    for line, splits in enumerate(lines, 1):
        delimiter = max(splits, key=lambda delimiter: likeness(splits[delimiter]))
        cells = splits[delimiter]
        if likeness(cells)[0] == len(wanted) and not (columns.exploring and _filled(cells) < 2):
            if any(_filled(row[delimiter]) >= max(2, _filled(cells)) for row in above):
                log.warning("The header is on line %d. What is above it is left out.", line)
            return Header(_configured_names(cells, columns), delimiter, line, is_found=True)
        above.append(splits)
        closest = max(closest, cells, key=likeness)

    _require(closest, columns, "its header", "" if likeness(closest)[0] else f" {NAME_THE_COLUMNS}")
    raise StreamNBError("it has no column beside the label.")


def _given_header(names: Sequence[str], lines: Iterable[Splits], columns: Columns) -> Header:
    """Make a header from `names`. The delimiter is the one that best fits them to the first row."""
    _require(names, columns, "--columns")
    filled = (splits for splits in lines if any(map(_filled, splits.values())))
    first: Splits = next(filled, {",": []})
    # Commas come last, since text and numbers hold them too.
    delimiter = min(
        first, key=lambda d: (len(first[d]) < 2, abs(len(first[d]) - len(names)), d == ",")
    )
    return Header(_configured_names(names, columns), delimiter, 0)


def declared_header(names: Sequence[str], columns: Columns) -> Header:
    """Make a header for a format that states its columns, such as ARFF or Parquet."""
    _require(names, columns, "its header")
    return Header(_configured_names(names, columns), "", 0)


def _require(cells: Sequence[str], columns: Columns, where: str, hint: str = "") -> None:
    found = set(map(_root, cells))
    if missing := [name for name in columns.required if _root(name) not in found]:
        remedy = "--label" if columns.exploring else "the configuration (see `stream-nb init`)"
        raise StreamNBError(
            f"{where} lacks {', '.join(map(repr, missing))}; it has "
            f"{', '.join(quoted(cell.strip()) for cell in cells[:40])}. "
            f"Mend that or {remedy}.{hint}"
        )


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _normalized(name: str) -> str:
    return " ".join(fold(name).split())


def _root(name: str) -> str:
    """The column that a name needs. A path through a list needs the column of that list."""
    return _normalized(name).partition(EACH)[0]


def _configured_names(cells: Sequence[str], columns: Columns) -> list[str]:
    """The header's names as the configuration spells them: " AGE" becomes "age"."""
    known = dict.fromkeys([*columns.required, *columns.optional])
    cells = [cell.strip() for cell in cells]
    exact = set(cells)
    respelled = {_normalized(name): name for name in known if name not in exact}
    names = [cell if cell in known else respelled.get(_normalized(cell), cell) for cell in cells]
    for name, count in Counter(filter(None, names)).items():
        if count > 1 and (name in known or columns.exploring):
            raise StreamNBError(
                f"its header names the column {name!r} twice. Rename one. {NAME_THE_COLUMNS}"
            )
    return names
