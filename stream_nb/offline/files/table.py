"""A table's cells as events."""

import logging
import math
import re
from itertools import chain, islice, repeat
from typing import Any

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.common.values import fold
from stream_nb.formats.events.fields import MAX_EVENT_BYTES, Event
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.offline.files.formats.base import Cells, Contents, Request, converted, too_large
from stream_nb.offline.files.header import NAME_THE_COLUMNS, NO_LABEL, Columns, Header
from stream_nb.offline.files.numerals import (
    Ambiguous,
    Exact,
    Numerals,
    bare,
    readings,
    without_notes,
)
from stream_nb.offline.files.totals import without_totals

log = logging.getLogger(__name__)

_ORANGE_TYPES = {"", "c", "continuous", "d", "discrete", "s", "string", "text", "t", "time"}
_ORANGE_ROLES = {"", "c", "class", "m", "meta", "i", "ignore", "w", "weight"}
_PLAIN_NAME = re.compile(r"[^\W\d]+( [^\W\d]+)?")


def read_table(header: Header, rows: Cells, request: Request) -> Contents:
    """Turn rows of cells into events. Empty cells are null, and unnamed columns are left out."""
    if request.columns.is_for_a_proposal:
        rows = converted(rows, _within_limit)
    if header.is_found and header.delimiter == "\t":
        rows = _without_orange_types(rows)
    if header.lines or request.names:
        rows = without_totals(_data_rows(rows, header))
    ahead = list(islice(rows, request.look_ahead))
    sample = [row for _, row in ahead if isinstance(row, list)]
    if header.is_found and request.columns.exploring:
        _doubt_the_header(header, sample, request.columns)
    table = _Table(header, request.columns, request.decimal, sample)
    yield from converted(chain(ahead, rows), table.event)


def _within_limit(cells: list[str]) -> list[str]:
    if (size := len("".join(cells).encode())) > MAX_EVENT_BYTES:
        raise too_large(size)
    return cells


def _data_rows(rows: Cells, header: Header) -> Cells:
    """Drop empty rows, and the repeats of the header in files that were joined end to end."""
    titles = list(map(fold, header.names))

    def is_header(cells: list[str]) -> bool:
        return fold(cells[0]) == titles[0] and list(map(fold, cells)) == titles

    for line, cells in rows:
        if isinstance(cells, BadEvent) or (any(cells) and not is_header(cells)):
            yield line, cells


def _without_orange_types(rows: Cells) -> Cells:
    """Orange saves a row of types and a row of roles under the header."""
    first = list(islice(rows, 2))
    cells = [row for _, row in first if isinstance(row, list)]
    if len(cells) == 2 and _are_orange_types(*cells):
        log.warning("The two lines under the header hold Orange's types, so they are left out.")
        first = []
    return chain(first, rows)


def _are_orange_types(types: list[str], roles: list[str]) -> bool:
    named = [cell for cell in types if " " not in cell]  # A category may list its values instead.
    if not (any(named) and set(named) <= _ORANGE_TYPES):
        return False
    flags = {flag for cell in roles for flag in cell.split() or [""] if "=" not in flag}
    return flags <= _ORANGE_ROLES and any(len(flag) != 1 for flag in flags)


def _doubt_the_header(header: Header, sample: list[list[str]], columns: Columns) -> None:
    """Warn or fail if the header looks like a row: its names recur as values, or are numbers."""
    recurring: list[str] = []
    numeric = 0
    label_is_a_value = False
    whole = (row for row in sample if len(row) >= len(header.names))
    for name, cells in zip(header.names, zip(*whole)):
        present = {fold(cell) for cell in cells} - MISSING_WORDS
        if fold(name) in MISSING_WORDS or not present:
            continue
        if all(map(readings, present)):
            if not readings(name):
                return  # a word above numbers is a name
            numeric += 1
            if name in columns.required[:1]:
                label_is_a_value = _is_among(name, present)
        elif fold(name) in present:
            recurring.append(name)
    named = list(filter(None, header.names))  # pandas counts its columns from 0, and R from 1
    only_the_label_recurs = recurring and recurring == [*columns.required[:1]]
    if only_the_label_recurs and all(map(_PLAIN_NAME.fullmatch, named)):
        return  # A label is often named after a class, as "spam" is.
    counted = any(named == list(map(str, range(first, first + len(named)))) for first in (0, 1))
    doubt = f"line {header.lines} looks like a row, not like a header. {NAME_THE_COLUMNS}"
    values = len(recurring) + numeric
    mostly_values = values > 1 and 2 * values >= len(header.names)
    if (recurring and mostly_values) or (label_is_a_value and not counted):
        raise StreamNBError(f"{doubt} If it is one, give the same names there.")
    if recurring or (numeric == len(header.names) and not counted):
        log.warning("The file's %s", doubt)


def _is_among(name: str, numbers: set[str]) -> bool:
    """Whether a number could be one of these classes: a digit, or within their range."""
    own, *others = (float(next(iter(readings(cell).values()))) for cell in (name, *numbers))
    return abs(own) < 10 or min(others) <= own <= max(others)


class _Table:
    def __init__(
        self, header: Header, columns: Columns, decimal: str | None, sample: list[list[str]]
    ) -> None:
        self._names = header.names
        if header.is_found and header.delimiter and _has_row_names(sample, len(header.names)):
            self._names = ["", *header.names]
        self._least_cells = max(place for place, name in enumerate(self._names, 1) if name)
        self._most_cells = _width_in_use(sample, self._least_cells, len(self._names))
        if not header.is_found:
            self._most_cells = len(self._names)
        elif self._most_cells > self._least_cells:
            log.warning("Column %d has no name, so it is left out.", self._most_cells)
        self._columns, self._is_typed = columns, not header.delimiter
        self._numerals = Numerals(decimal, header.delimiter)
        self._numeric: list[str] = []
        """Number attributes, and the other columns that hold only numbers, such as codes."""
        self._amounts: set[str] = set()
        """The columns in which $5 is read as 5. In a category it stays as it is written."""
        required, self._attributes = set(columns.required), set(columns.numbers)
        whole = [row for row in sample if len(row) == len(self._names)]
        for name, column in zip(self._names, zip(*whole) if whole else repeat(())):
            if name and (name in required or columns.exploring) and name not in columns.verbatim:
                self._study(name, set(column), columns.guessing and name not in required)

    def _study(self, name: str, cells: set[str], guessing: bool) -> None:
        """Decide from a sample of its cells whether a column holds numbers."""
        cells.discard("")
        if is_amount := guessing or name in self._attributes:
            self._amounts.add(name)
        if name not in self._attributes:
            present = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
            if guessing:
                present = without_notes(list(map(bare, present)), readings)
            if not (present and all(map(readings, present))):
                return
        self._numeric.append(name)
        self._numerals.observe_all(name, cells, is_amount)

    def event(self, cells: list[str]) -> Event:
        if len(cells) < self._least_cells or any(cells[self._most_cells :]):
            raise BadEvent("bad-row", self._misfit(cells))
        event: Event = {name: cell or None for name, cell in zip(self._names, cells) if name}
        for name in self._numeric:
            if cell := event[name]:
                event[name] = self._number(name, cell)
        if self._is_typed:
            for name, cell in event.items():
                if type(cell) is Exact:
                    event[name] = str(cell)
        return event

    def _misfit(self, cells: list[str]) -> str:
        if self._least_cells < len(cells) <= len(self._names):
            spilled = next(filter(None, cells[self._most_cells :]))
            return f"{quoted(spilled)} is in a column without a name; quote the cell, or name it"
        return f"the row has {len(cells)} cells, and the header {len(self._names)}"

    def _number(self, name: str, cell: str) -> Any:
        if name == self._columns.label and cell.lower() in NO_LABEL:
            return cell  # It may be a declared class, and is counted if it is not.
        if cell.lower() in MISSING_WORDS:
            return None
        is_attribute = name in self._attributes
        try:
            if cell.isdecimal() or type(cell) is Exact:
                plain: str | None = str(cell)
            else:
                plain = self._numerals.plain(name, bare(cell) if name in self._amounts else cell)
        except Ambiguous:
            if is_attribute or self._columns.exploring:
                raise
            return cell
        if not is_attribute:
            return plain or cell  # still text, so that 007 stays apart from 7
        if plain is None:
            if name in self._columns.noted or cell.lower().lstrip("+-") in ("inf", "infinity"):
                return None
            raise BadEvent("bad-value", f"{name}: {quoted(cell)} is not a number")
        number = float(plain)
        if not math.isfinite(number):
            return None
        return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _width_in_use(sample: list[list[str]], named: int, width: int) -> int:
    """Count the columns. An unnamed one at the end is spilled text unless most rows fill it."""
    for place in range(width, named, -1):
        filled = sum(any(row[place - 1 : place]) for row in sample)
        if filled > max(2, len(sample) / 2):
            return place
    return named


def _has_row_names(sample: list[list[str]], width: int) -> bool:
    """Whether each row starts with a number that the header omits, as R's write.table does."""
    return (
        all(len(row) == width + 1 and row[0].isdecimal() for row in sample)
        and any(row[-1] for row in sample)
        and len({row[0] for row in sample}) == len(sample)
    )
