"""What has been sent of a file, and how the file is recognised again."""

import hashlib
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path

from stream_nb.common.errors import BadEvent, StreamNBError, file_error
from stream_nb.common.strict import Strict
from stream_nb.formats.codecs.json import encode
from stream_nb.formats.events import Event
from stream_nb.offline.files.rows import Row

HEAD = 100
MOST_LISTED = 10_000
_ALIKE = 0.9
_MODULUS = 2**63


class Seed(Strict):
    format: int
    id: str
    file: str
    sha256: str
    """Of the file's latest version."""
    topic: str
    topic_id: str
    began: list[int]
    """Where the labelled topic ended before the first row was sent."""
    model: str | None = None
    """The id of the schema by which the first rows were read."""
    rows: int = 0
    """How far the file has been read."""
    sent: int = 0
    left_out: list[int] = []
    """The numbers of the first bad rows, which are tried again."""
    head: list[int] = []
    """The digests of the first rows that were sent, by which a changed file is recognised."""
    digest: int = 0
    """A sum over the rows that were sent, so that a mended one can be added later."""

    def resembles(self, head: list[int]) -> bool:
        ours, theirs = self.head[: len(head)], head[: len(self.head)]
        return bool(ours) and SequenceMatcher(None, ours, theirs, False).ratio() >= _ALIKE

    def is_part_of(self, rows: Iterable[Row]) -> bool:
        """Whether every row that was sent is still in its place."""
        left_out, digest = set(self.left_out), 0
        for row in takewhile(lambda row: row.number <= self.rows, rows):
            if row.number not in left_out and not isinstance(row.content, BadEvent):
                digest = add_row(digest, row.number, digest_of(row.content))
        return digest == self.digest


def digest_of(event: Event) -> int:
    return int.from_bytes(hashlib.blake2b(encode(event), digest_size=7).digest())


def add_row(digest: int, number: int, row_digest: int) -> int:
    return (digest + (2 * number + 1) * row_digest) % _MODULUS


def sha256_of(path: Path, sheet: str | None) -> str:
    """Of a file, or of the files in a folder of parts. Each sheet of a workbook has its own."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise StreamNBError(f"{path} can be read only once. Save it as a file, and seed that.")
    whole = hashlib.sha256((sheet or "").encode())
    try:
        for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            with part.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise file_error(error, f"Cannot read {path}: {error.strerror}.") from None
    return whole.hexdigest()
