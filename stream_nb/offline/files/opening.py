"""A file's bytes and lines, through its compression."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any

from stream_nb.common.errors import StreamNBError, quoted

LONGEST_LINE = 2**24
_FREELY_UNPACKED = 2**27
_MOST_UNPACKED_PER_BYTE = 500
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_DOCUMENT = re.compile(r"^(readme|licen[cs]e)|\.(md|pdf|html?|names)$", re.IGNORECASE)


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    def name(member: zipfile.ZipInfo) -> str:
        return PurePosixPath(member.filename).name

    files = [m for m in archive.infolist() if not (m.is_dir() or name(m).startswith("."))]
    tables = [member for member in files if not _DOCUMENT.search(name(member))]
    if len(tables) != 1:
        names = ", ".join(quoted(member.filename) for member in files[:10]) or "nothing"
        raise StreamNBError(f"a zip must hold one table, and it holds {names}. Unpack it first.")
    if tables[0].flag_bits & 1:
        raise StreamNBError("it needs a password. Unpack it first.")
    return tables[0]


def _unzip(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    return archive.open(_only_member(archive))


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
}


class _Bounded(io.RawIOBase):
    """A stream of unpacked bytes that fails if they grow out of proportion to the packed ones."""

    def __init__(self, unpacked: Any, packed: IO[bytes]) -> None:
        self._unpacked, self._packed = unpacked, packed
        self._start, self._size = packed.tell(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._unpacked.readinto(buffer)
        self._size += size
        if self._size > max(_FREELY_UNPACKED, self._allowance()):
            raise StreamNBError(
                f"it unpacks to over {_FREELY_UNPACKED >> 20} MiB and over "
                f"{_MOST_UNPACKED_PER_BYTE} times its size. If you trust it, unpack it first."
            )
        return size

    def try_the_start(self) -> None:
        """Unpack the start, which is quick, to refuse such a file before any row is used."""
        while self._allowance() < _FREELY_UNPACKED and self.read(2**20):
            pass

    def _allowance(self) -> int:
        return _MOST_UNPACKED_PER_BYTE * (self._packed.tell() - self._start)


@dataclass(frozen=True)
class Source:
    path: str
    """A file, a folder of Parquet parts, or - for standard input."""
    encoding: str = "utf-8"

    @property
    def suffix(self) -> str:
        """The suffix of the table itself: `.csv` for a.csv.gz, and for a zip that holds a.csv."""
        if self.path != "-" and Path(self.path).is_dir():
            return ".parquet"
        if self._packing == ".zip":
            with _explained(), zipfile.ZipFile(self.path) as archive:
                return Path(_only_member(archive).filename.lower()).suffix
        return Path(self.path.lower().removesuffix(self._packing)).suffix

    @property
    def _packing(self) -> str:
        suffix = Path(self.path.lower()).suffix
        return suffix if suffix in _UNPACKERS else ""

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        source = sys.stdin.fileno() if self.path == "-" else self.path
        with _explained(), open(source, "rb") as file:  # noqa: PTH123
            if not (unpack := _UNPACKERS.get(self._packing)):
                yield file
                return
            if not file.seekable():  # a named pipe, which has no size to compare with
                yield unpack(file)
                return
            with unpack(file) as unpacked:
                _Bounded(unpacked, file).try_the_start()
            file.seek(0)
            with unpack(file) as unpacked:
                yield io.BufferedReader(_Bounded(unpacked, file), 2**16)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Open the file as a seekable stream, for formats that keep their index at the end."""
        with self.stream() as stream:
            if stream.seekable():
                yield stream
            else:
                with TemporaryFile() as copy:
                    shutil.copyfileobj(stream, copy)
                    copy.seek(0)
                    yield copy

    def pieces(self) -> Iterator[str]:
        """Yield the text line by line. A line longer than `LONGEST_LINE` comes in pieces."""
        number = 0
        try:
            # Bytes that do not decode are kept as surrogates, so that we can name their line.
            with (
                self.stream() as stream,
                io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="") as text,
            ):
                for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
                    if line.isascii() and "\0" not in line:
                        yield line
                    elif _UNDECODED.search(line):
                        raise self._undecodable(number)
                    else:
                        yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise self._undecodable(number + 1) from None

    def _undecodable(self, line: int) -> StreamNBError:
        return StreamNBError(
            f"line {line} is not {self.encoding} text, or has a NUL. Name the encoding with "
            "--encoding, such as cp1252 or utf-16. A file that is not text needs a name that "
            f"ends in .parquet, .xlsx, {', '.join(_UNPACKERS)}."
        )


def whole_lines(pieces: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(pieces, 1):
        if len(line) >= LONGEST_LINE - 1:  # which may have lost a byte order mark
            raise StreamNBError(f"line {number} is longer than {LONGEST_LINE >> 20} MiB.")
        yield line


@contextmanager
def _explained() -> Iterator[None]:
    damage = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)
    try:
        yield
    except (OSError, *damage) as error:
        raise StreamNBError(f"{getattr(error, 'strerror', None) or error}.") from None
