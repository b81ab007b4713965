"""One partition's waiting entries, in SQLite. Its changelog is the state topic."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from stream_nb.common.errors import StreamNBError
from stream_nb.service.joining.entries import Entry, LateLabel, ServedEvent, decode_entry

E = TypeVar("E", ServedEvent, LateLabel)

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;  -- KiB for this store
    PRAGMA soft_heap_limit = 48000000;  -- bytes for all stores together
    CREATE TABLE entries (number INTEGER PRIMARY KEY, id TEXT, is_event INT, time INT, data BLOB);
    CREATE INDEX by_id ON entries (id, is_event, time);
    CREATE INDEX by_time ON entries (time);
    BEGIN;  -- never committed, because the changelog is the durable copy
"""


class Store:
    """An entry's number is the offset at which it came through the queue."""

    def __init__(self) -> None:
        # Without a name, SQLite uses a temporary file that goes with the process, however it ends.
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_TABLES)
        self.size = 0

    def put(self, number: int, entry: Entry, data: bytes) -> None:
        updated = self._db.execute("UPDATE entries SET data = ? WHERE number = ?", (data, number))
        if not updated.rowcount:
            row = (number, entry.id, int(isinstance(entry, ServedEvent)), entry.time, data)
            self._db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", row)
            self.size += 1

    def remove(self, number: int) -> None:
        self.size -= self._db.execute("DELETE FROM entries WHERE number = ?", (number,)).rowcount

    def near(self, entry: Entry, kind: type[E], window: int) -> list[tuple[int, E]]:
        """The entries of a kind with this one's id, at most `window` before or after it."""
        rows = self._db.execute(
            "SELECT number, data FROM entries "
            "WHERE id = ? AND is_event = ? AND time BETWEEN ? AND ?",
            (entry.id, int(kind is ServedEvent), entry.time - window, entry.time + window),
        )
        found: list[tuple[int, Any]] = [(number, decode_entry(data)) for number, data in rows]
        return found

    def earliest_time(self) -> int | None:
        time: int | None = self._db.execute("SELECT min(time) FROM entries").fetchone()[0]
        return time

    def before(self, time: int, most: int, most_bytes: int) -> list[tuple[int, Entry]]:
        query = "SELECT number, data FROM entries WHERE time < ? ORDER BY time LIMIT ?"
        found = []
        with closing(self._db.execute(query, (time, most))) as rows:
            for number, data in rows:
                found.append((number, decode_entry(data)))
                if (most_bytes := most_bytes - len(data)) <= 0:
                    break
        return found

    def close(self) -> None:
        self._db.close()


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StreamNBError(
            f"The joiner cannot write its cache: {error}. Set TMPDIR to a folder with room."
        ) from None
