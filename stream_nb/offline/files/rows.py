"""A file as a stream of numbered rows."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from stream_nb.common.errors import StreamNBError
from stream_nb.offline.files.formats import choice
from stream_nb.offline.files.formats.base import Content, Request
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.opening import Source
from stream_nb.offline.files.times import Times

_LOOK_AHEAD = 1000


@dataclass(frozen=True)
class Row:
    number: int
    """Counted from 1, without the header and empty rows."""
    line: int
    content: Content
    retracts: bool = False
    """Whether it is the old row of a change, which is to be unlearned."""


@dataclass(frozen=True)
class DataFile:
    path: str
    """A file, a folder of Parquet parts, or - for standard input."""
    encoding: str = "utf-8"
    decimal: str | None = None
    first: int = 1
    last: int | None = None
    shuffle: int | None = None
    names: Sequence[str] | None = None
    """Of the columns, if the file has no header."""
    time_format: str | None = None
    sheet: str | None = None

    def __str__(self) -> str:
        return "standard input" if self.path == "-" else self.path

    def rows(self, columns: Columns) -> Iterator[Row]:
        """Reads ahead, so that a bad header or an unreadable start fails before a row is used."""
        # Looking ahead in a pipe would hold back a live stream.
        ahead = 1 if self.path == "-" else _LOOK_AHEAD
        rows = self._read(columns, ahead)
        rows = islice(chain(list(islice(rows, ahead)), rows), self.first - 1, self.last)
        if self.shuffle is None:
            return rows
        shuffled = list(rows)
        random.Random(self.shuffle).shuffle(shuffled)
        return iter(shuffled)

    def estimate_rows(self) -> int | None:
        if (rows := choice.estimate_rows(self._source)) is None:
            return None
        return min(rows, self.last or rows) - self.first + 1

    @property
    def line_word(self) -> str:
        """What `Row.line` counts."""
        return "line" if choice.has_lines(self._source) else "row"

    @property
    def _source(self) -> Source:
        return Source(self.path, self.encoding)

    def _read(self, columns: Columns, ahead: int) -> Iterator[Row]:
        request = Request(columns, ahead, self.decimal, self.names, self.sheet)
        read = partial(choice.read, self._source, request)
        is_stored = self.path != "-" and (Path(self.path).is_file() or Path(self.path).is_dir())
        try:
            contents = Times(self.time_format, read if is_stored else None).rewrite(read(), request)
            for number, (line, content) in enumerate(contents, 1):
                yield Row(number, line, content)
        except StreamNBError as error:
            raise StreamNBError(f"Cannot read {self}: {error}") from None
