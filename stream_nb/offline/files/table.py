"""Delimited text as events."""

import csv
import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.common.values import fold
from stream_nb.formats.events import MAX_EVENT_BYTES, Event
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.offline.files.header import Columns, Header, find_header
from stream_nb.offline.files.numerals import Ambiguous, Numerals, readings

Content = Event | BadEvent


def read_table(
    lines: Iterator[str], columns: Columns, decimal: str | None, look_ahead: int
) -> Iterator[tuple[int, Content]]:
    """Each row's line and content. Empty cells are null, and unnamed columns are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_EVENT_BYTES))
    header = find_header(lines, columns)
    rows = _split(lines, header)
    ahead = list(islice(rows, look_ahead))
    table = _Table(header, columns, decimal, [row for _, row in ahead if isinstance(row, list)])
    for line, row in chain(ahead, rows):
        try:
            yield line, row if isinstance(row, BadEvent) else table.event(row)
        except BadEvent as error:
            yield line, error
        except Ambiguous as ambiguity:
            raise StreamNBError(
                f"on line {line}, {ambiguity}. Name the decimal mark: --decimal . or --decimal ,"
            ) from None


def _split(lines: Iterator[str], header: Header) -> Iterator[tuple[int, list[str] | BadEvent]]:
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    titles = list(map(fold, header.names))
    while True:
        line = header.lines + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            last = header.lines + reader.line_num
            reach = f", which runs on to line {last}," if last > line else ""
            yield line, BadEvent("bad-row", f"the row{reach} has broken quoting or size: {error}")
            continue
        # Files that were joined end to end repeat their header.
        if any(cells) and not (fold(cells[0]) == titles[0] and list(map(fold, cells)) == titles):
            yield line, cells


class _Table:
    def __init__(
        self, header: Header, columns: Columns, decimal: str | None, sample: list[list[str]]
    ) -> None:
        self._names = header.names
        if _has_row_names(sample, len(header.names)):
            self._names = ["", *header.names]
        self._least_cells = max(place for place, name in enumerate(self._names, 1) if name)
        self._columns = columns
        self._numerals = Numerals(decimal, header.delimiter)
        self._numeric: list[str] = []
        """Number attributes, and the other columns that hold only numbers, such as codes."""
        for place, name in enumerate(self._names):
            if name and (name in columns.required or columns.exploring):
                cells = {row[place] for row in sample if len(row) == len(self._names)}
                present = [cell for cell in cells if cell.lower() not in MISSING_WORDS]
                if name in columns.numbers or (present and all(map(readings, present))):
                    self._numeric.append(name)
                    for cell in present:
                        self._numerals.observe(name, cell)

    def event(self, cells: list[str]) -> Event:
        if len(cells) < self._least_cells or any(cells[len(self._names) :]):
            detail = f"the row has {len(cells)} cells, and the header {len(self._names)}"
            raise BadEvent("bad-row", detail)
        event: Event = {name: cell or None for name, cell in zip(self._names, cells) if name}
        for name in self._numeric:
            if cell := event[name]:
                event[name] = self._number(name, cell)
        return event

    def _number(self, name: str, cell: str) -> Any:
        if cell.lower() in MISSING_WORDS:
            return None
        is_attribute = name in self._columns.numbers
        try:
            plain = cell if cell.isdecimal() else self._numerals.plain(name, cell)
        except Ambiguous:
            if is_attribute or self._columns.exploring:
                raise
            return cell
        if not is_attribute:
            return plain or cell  # still text, so that 007 stays apart from 7
        if plain is None:
            if cell.lower().lstrip("+-") in ("inf", "infinity"):
                return None
            raise BadEvent("bad-value", f"{name}: {quoted(cell)} is not a number")
        number = float(plain)
        if not math.isfinite(number):
            return None
        return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _has_row_names(sample: list[list[str]], width: int) -> bool:
    """R's write.table numbers its rows, in a column that the header does not mention."""
    return (
        all(len(row) == width + 1 and row[0].isdecimal() for row in sample)
        and any(row[-1] for row in sample)
        and len({row[0] for row in sample}) == len(sample)
    )
