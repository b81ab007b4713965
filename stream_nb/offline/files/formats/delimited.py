"""CSV and other delimited text, with quoting as exporters really write it."""

import csv
import logging
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.fields import MAX_EVENT_BYTES
from stream_nb.offline.files.formats import aligned
from stream_nb.offline.files.formats.base import Cells, Contents, Request, too_large
from stream_nb.offline.files.header import MOST_TITLE_LINES, Header, find_header
from stream_nb.offline.files.table import read_table

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_SELDOM_QUOTED = "\t|"
_NULL = "\\N"  # in the dumps of PostgreSQL, MySQL and Hive
_LONGEST_ROW = 2 * MAX_EVENT_BYTES
_MOST_DOUBTS = 10
_QUOTED = re.compile(r'^"([^"]*)"$')
_OTHER_FORMATS = {
    "fastText": re.compile(r"(?:^|\s)__label__\S"),
    "LIBSVM (SVMlight)": re.compile(r"^[-+.,\deE]+(?:\s+(?:qid|\d+):[-+.\deE]+)+\s*(?:#|$)"),
}


def read(lines: Iterator[str], request: Request) -> Contents:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))
    head: list[str] = []

    def candidates() -> Iterator[dict[str, list[str]]]:
        for line in islice(lines, MOST_TITLE_LINES):
            head.append(line)
            yield {delimiter: _last_row(head, delimiter) for delimiter in _DELIMITERS}

    try:
        header = find_header(candidates(), request.columns, request.names)
    except StreamNBError:
        if contents := _read_undelimited(head, lines, request):
            return contents
        raise
    if request.names:
        first = _last_row(head, header.delimiter)
        if len(first) < len(request.names) or re.match(r"__label__\S+ +\S", first[0]):
            head += islice(lines, MOST_TITLE_LINES)
            if contents := _read_undelimited(head, lines, request):
                return contents
        lines = chain(head, lines)
    return read_table(header, _Splitter(lines, header).rows(), request)


def _read_undelimited(head: list[str], rest: Iterator[str], request: Request) -> Contents | None:
    """Read a table that is aligned with spaces. Refuse the formats that only look like one."""
    lines = [line for line in map(str.strip, head) if line and line[0] != "#"]
    for name, pattern in _OTHER_FORMATS.items():
        if 2 * sum(bool(pattern.search(line)) for line in lines) > len(lines):
            raise StreamNBError(
                f"it is in the format of {name}, which is not read. "
                "Convert it to CSV or JSON Lines, with the label in a column of its own."
            )
    return aligned.read(head, rest, request)


def _last_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))[-1]
    except csv.Error:
        return []


def _unreadable(line: str) -> BadEvent:
    if len(line) > _LONGEST_ROW:
        return too_large(len(line.encode()))
    return BadEvent("bad-row", "the row has a quote that is stray or never closed, or is too long")


class _Splitter:
    """Splits lines into rows. A quote spans lines only if that makes a sound row."""

    def __init__(self, lines: Iterator[str], header: Header) -> None:
        self._lines, self._header, self._delimiter = lines, header, header.delimiter
        self._ahead = deque[str]()
        self._doubts = 0
        self._dialect: dict[str, Any] = {
            "delimiter": header.delimiter,
            "skipinitialspace": True,
            "strict": True,
        }

    def rows(self) -> Cells:
        number, ahead, delimiter = self._header.lines, self._ahead, self._delimiter
        slot: list[str] = []
        one_line = csv.reader(iter(slot.pop, None), **self._dialect)  # IndexError if it runs on
        while (line := ahead.popleft() if ahead else next(self._lines, None)) is not None:
            number += 1
            first = number
            if '"' not in line:
                cells = line.split(delimiter)
            else:
                slot.append(line)
                try:
                    cells = next(one_line)
                except (csv.Error, IndexError):
                    cells = []
                if not cells or ('\\"' in line and not self._fits(cells)):
                    cells, further = self._unusual(line, first)
                    number += further
                if not cells:
                    yield first, _unreadable(line)
                    continue
            cells = list(map(str.strip, cells))
            yield first, ["" if c == _NULL else c for c in cells] if _NULL in cells else cells

    def _unusual(self, line: str, number: int) -> tuple[list[str], int]:
        """The row's cells, if it has any, and how many further lines it takes."""
        for escape in (None, "\\"):
            cells, further = self._parse(line, escape)
            if self._fits(cells):
                taken = [line, *islice(self._ahead, further)]
                if further and all(self._fits(each.split(self._delimiter)) for each in taken):
                    if self._delimiter == "\t":
                        break  # a cell seldom holds tabs, let alone a row's worth on each line
                    # Prose has a space after its commas, which rows have always or never.
                    if len({f"{self._delimiter} " in each for each in taken}) == 1:
                        self._doubt(number, number + further)
                for _ in range(further):
                    self._ahead.popleft()
                return cells, further
        cells = [_QUOTED.sub(r"\1", cell.strip()) for cell in line.split(self._delimiter)]
        paired = not any(cell.count('"') % 2 for cell in cells)
        as_text = self._fits(cells) and (paired or self._delimiter in _SELDOM_QUOTED)
        return cells if as_text else [], 0

    def _parse(self, line: str, escape: str | None) -> tuple[list[str], int]:
        reader = csv.reader(self._running_on(line), escapechar=escape, **self._dialect)
        try:
            return next(reader), reader.line_num - 1
        except csv.Error:
            return [], 0

    def _running_on(self, line: str) -> Iterator[str]:
        """Yield the line and as many more as one row could span. Those stay in `_ahead`."""
        yield line
        place = size = closings = 0
        while size < _LONGEST_ROW and closings <= len(self._header.names):
            if place == len(self._ahead):
                self._ahead.extend(islice(self._lines, 1))
            if place == len(self._ahead):
                return
            line = self._ahead[place]
            yield line
            place += 1
            size += len(line)
            closings += '"' in line.replace('""', "").replace('\\"', "")

    def _fits(self, cells: list[str]) -> bool:
        width = len(self._header.names)
        named = max((place for place, name in enumerate(self._header.names, 1) if name), default=1)
        numbered = len(cells) == width + 1 and cells[0].isdecimal()  # by R's write.table
        return len(cells) >= named and (numbered or not "".join(cells[width:]).strip())

    def _doubt(self, first: int, last: int) -> None:
        self._doubts += 1
        if self._doubts <= _MOST_DOUBTS:
            log.warning(
                "Quotes join lines %d to %d into one row, though each could be a row. "
                "If they are rows, remove the quote on line %d.%s",
                *(first, last, first),
                " Further such rows are not listed." if self._doubts == _MOST_DOUBTS else "",
            )
