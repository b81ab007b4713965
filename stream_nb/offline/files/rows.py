"""A file as a stream of numbered rows. Its name or else its first line decides the format."""

import logging
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.values import fold
from stream_nb.formats.events.fields import Event
from stream_nb.offline.files.formats import arff, delimited, json, parquet, xlsx
from stream_nb.offline.files.formats.base import Content, Contents, Request
from stream_nb.offline.files.header import NO_LABEL, Columns
from stream_nb.offline.files.opening import Source, whole_lines
from stream_nb.offline.files.times import Times

log = logging.getLogger(__name__)

_LOOK_AHEAD = 1000
_UNLABELLED = (
    "%s row(s) have no label, only a mark such as %r. If that is a class, list it in `classes`."
)
_BINARY = {".parquet": parquet, ".parq": parquet, ".pq": parquet, ".xlsx": xlsx, ".xlsm": xlsx}
_TO_CONVERT = (".xls", ".xlsb", ".ods", ".numbers", ".tar", ".tgz", ".7z", ".zst")
_JSON = (".jsonl", ".ndjson", ".json")
_ARRAY = re.compile(r"\[\s*(\{|$)")
# pandas writes a column of whole numbers like this as soon as one of them is missing.
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0")


@dataclass(frozen=True)
class Row:
    number: int
    """The row's number, counted from 1 without the header and empty rows."""
    line: int
    content: Content
    retracts: bool = False
    """Whether it is the old row of a change, which is to be unlearned."""
    written: Event = field(default_factory=dict)
    """Its label and id as the file has them, where they were respelled."""

    @property
    def no_label_mark(self) -> str | None:
        """The word, such as NA, that the file has in place of a label."""
        return next((cell for cell in self.written.values() if fold(cell) in NO_LABEL), None)


@dataclass(frozen=True)
class DataFile(Source):
    decimal: str | None = None
    first: int = 1
    last: int | None = None
    shuffle: int | None = None
    names: Sequence[str] | None = None
    """The names of the columns, if the file has no header."""
    time_format: str | None = None
    sheet: str | None = None
    _told: set[int] = field(default_factory=set, init=False, compare=False)
    """The counts of unlabelled rows that were told, as a command may read the file again."""

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.path

    def rows(self, columns: Columns) -> Iterator[Row]:
        """The rows. They are read ahead, so a bad header or start fails before any is used."""
        # Looking ahead in a pipe would hold back a live stream.
        ahead = 1 if self.path == "-" else _LOOK_AHEAD
        rows = self._read(columns, ahead)
        start = list(islice(rows, min(ahead, self.last or ahead)))
        if columns.is_for_a_proposal and start and all(map(_is_too_large, start)):
            start += islice(rows, _LOOK_AHEAD - len(start))
            if all(map(_is_too_large, start)):
                raise StreamNBError(
                    f"Cannot read {self}: on {self.line_word} {start[0].line}, {start[0].content}. "
                    "No row at its start is smaller. Shorten or remove the longest column."
                )
        rows = self._telling_unlabelled(islice(chain(start, rows), self.first - 1, self.last))
        if self.shuffle is None:
            return rows
        shuffled = list(rows)
        random.Random(self.shuffle).shuffle(shuffled)
        return iter(shuffled)

    def estimate_rows(self) -> int | None:
        suffix = self.suffix
        if _BINARY.get(suffix) is parquet:
            rows = parquet.count_rows(self)
        elif suffix in _BINARY or suffix == ".json" or not Path(self.path).is_file():
            return None
        else:
            rows = sum(1 for _ in self.pieces())
        return min(rows, self.last or rows) - self.first + 1

    @property
    def can_be_reread(self) -> bool:
        return self.path != "-" and (Path(self.path).is_file() or Path(self.path).is_dir())

    @property
    def line_word(self) -> str:
        """The word for what `Row.line` counts in this format: "line" or "row"."""
        return "row" if self.suffix in _BINARY else "line"

    def _telling_unlabelled(self, rows: Iterator[Row]) -> Iterator[Row]:
        count, mark = 0, None
        for row in rows:
            if row.written and row.no_label_mark:
                count, mark = count + 1, row.no_label_mark
            yield row
        if count and count not in self._told:
            self._told.add(count)
            log.warning(_UNLABELLED, f"{count:,}", mark)

    def _read(self, columns: Columns, ahead: int) -> Iterator[Row]:
        request = Request(columns, ahead, self.decimal, self.names, self.sheet)
        read = partial(_read_contents, self, request)
        times = Times(self.time_format, read if self.can_be_reread else None)
        try:
            for number, (line, content) in enumerate(times.rewrite(read(), request), 1):
                written = _respell(content, columns) if isinstance(content, dict) else {}
                yield Row(number, line, content, written=written)
        except StreamNBError as error:
            raise StreamNBError(f"Cannot read {self}: {error}") from None


def _is_too_large(row: Row) -> bool:
    return isinstance(row.content, BadEvent) and row.content.reason == "too-large"


def _respell(event: Event, columns: Columns) -> Event:
    """Undo a program's own spelling of an id or a missing label. Return what those cells held."""
    written: Event = {}
    if columns.id and _WHOLE_FLOAT.fullmatch(cell := _text(event, columns.id)):
        written[columns.id] = cell
        event[columns.id] = cell.removesuffix(".0")
    if columns.label and fold(cell := _text(event, columns.label)) in columns.no_label:
        written[columns.label] = cell
        event[columns.label] = None
    return written


def _text(event: Event, name: str) -> str:
    return cell if isinstance(cell := event.get(name), str) else ""


def _read_contents(source: Source, request: Request) -> Contents:
    if (suffix := source.suffix) in _TO_CONVERT:
        raise StreamNBError(f"{suffix} files are not read. Save the table as CSV or xlsx.")
    if request.sheet and _BINARY.get(suffix) is not xlsx:
        raise StreamNBError("only a workbook has sheets. Leave out --sheet.")
    if suffix in _BINARY:
        contents: Contents = _BINARY[suffix].read(source, request)
        return contents

    pieces, blank = source.pieces(), 0
    for first in pieces:
        if start := first.strip():
            break
        blank += 1
    else:
        raise StreamNBError("it is empty.")
    pieces = chain(("\n" for _ in range(blank)), [first], pieces)
    if _ARRAY.match(start) or (suffix in _JSON and start.startswith("[")):
        return json.read_array(pieces, request)
    if suffix == ".arff" or start[:9].lower() == "@relation":
        return arff.read(whole_lines(pieces), request)
    if suffix in _JSON or start.startswith("{"):
        return json.read_lines(whole_lines(pieces), start, request)
    return delimited.read(whole_lines(pieces), request)
