"""A table or JSON Lines as a stream of numbered rows."""

import gzip
import random
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.codecs.json import decode
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.table import Content, read_table

_LOOK_AHEAD = 1000
_UNDECODED = re.compile("[\0\udc80-\udcff]")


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
    """A file, which may end in .gz, or - for standard input."""
    encoding: str = "utf-8"
    decimal: str | None = None
    first: int = 1
    last: int | None = None
    shuffle: int | None = None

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
        if not Path(self.path).is_file():
            return None
        lines = sum(1 for _ in self._lines())
        return min(lines, self.last or lines) - self.first + 1

    def _read(self, columns: Columns, ahead: int) -> Iterator[Row]:
        lines, head = self._lines(), []
        try:
            for line in lines:
                head.append(line)
                if line.strip():
                    break
            else:
                raise StreamNBError("it is empty.")
            suffix = Path(self.path.lower().removesuffix(".gz")).suffix
            if line.lstrip().startswith("{") or suffix in (".jsonl", ".ndjson", ".json"):
                contents = _read_json_lines(chain(head, lines), line)
            else:
                contents = read_table(chain(head, lines), columns, self.decimal, ahead)
            for number, (line_number, content) in enumerate(contents, 1):
                yield Row(number, line_number, content)
        except StreamNBError as error:
            raise StreamNBError(f"Cannot read {self}: {error}") from None

    def _lines(self) -> Iterator[str]:
        opener: Any = gzip.open if self.path.lower().endswith(".gz") else open
        source = sys.stdin.fileno() if self.path == "-" else self.path
        number = 0
        try:
            # Bytes that do not decode are kept as surrogates, so that we can name their line.
            with opener(
                source, "rt", encoding=self.encoding, errors="surrogateescape", newline=""
            ) as text:
                for number, line in enumerate(text, 1):
                    if _UNDECODED.search(line):
                        raise self._undecodable(number)
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise self._undecodable(number + 1) from None
        except (OSError, EOFError, zlib.error) as error:
            raise StreamNBError(f"{getattr(error, 'strerror', None) or error}.") from None

    def _undecodable(self, line: int) -> StreamNBError:
        return StreamNBError(
            f"line {line} is not {self.encoding} text, or has a NUL. Name the encoding with "
            "--encoding, such as cp1252 or utf-16. Save a workbook as CSV; "
            "a gzip file's name must end in .gz."
        )


def _read_json_lines(lines: Iterable[str], first: str) -> Iterator[tuple[int, Content]]:
    if first.strip() == "{" or first.lstrip().startswith("["):
        raise StreamNBError(
            "it is one JSON document. Write one object on each line (JSON Lines), "
            "for example with `jq -c '.[]'`."
        )
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield number, decode(line.encode())
            except BadEvent as error:
                yield number, error
