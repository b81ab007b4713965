"""One partition's waiting entries, in SQLite. Its changelog is the state topic."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from stream_nb.common.errors import StreamNBError
from stream_nb.service.joining.entries import Entry, LateLabel, ServedEvent, decode_entry

E = TypeVar("E", ServedEvent, LateLabel)

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA secure_delete = ON;  -- or an erased row stays until its page is used again
    PRAGMA cache_size = -32000;  -- KiB for this store
    PRAGMA soft_heap_limit = 48000000;  -- bytes for all stores together
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY, id TEXT, is_event INT, time INT, is_unmatched INT, data BLOB
    );
    CREATE INDEX by_id ON entries (id, is_event, time);
    CREATE INDEX by_time ON entries (time);
    CREATE TABLE unmatched (is_event INTEGER PRIMARY KEY, total INT);
    INSERT INTO unmatched VALUES (0, 0), (1, 0);
    CREATE TRIGGER added AFTER INSERT ON entries WHEN new.is_unmatched BEGIN
        UPDATE unmatched SET total = total + 1 WHERE is_event = new.is_event; END;
    CREATE TRIGGER changed AFTER UPDATE ON entries BEGIN
        UPDATE unmatched SET total = total + new.is_unmatched - old.is_unmatched
        WHERE is_event = new.is_event; END;
    CREATE TRIGGER removed AFTER DELETE ON entries WHEN old.is_unmatched BEGIN
        UPDATE unmatched SET total = total - 1 WHERE is_event = old.is_event; END;
    BEGIN;  -- never committed, because the changelog is the durable copy
"""
# A new row has blanks to spare, because one that outgrows its page makes SQLite rewrite three.
# Rows are bytearrays, which sqlite3 binds at once, whereas for bytes it looks for an adapter.
_ROOM = bytearray(b" " * 100)
_IDS_AT_ONCE = 250
_FIND = f"""
    SELECT number, data FROM entries INDEXED BY by_id
    WHERE is_event = ? AND time BETWEEN ? AND ? AND id IN ({", ".join("?" * _IDS_AT_ONCE)})
"""


class Store:
    """Holds the waiting entries. An entry's number is its offset in the queue.

    Each method takes many entries, as a call into SQLite costs more than a row does.
    """

    def __init__(self) -> None:
        # Without a name, SQLite uses a temporary file that goes with the process, however it ends.
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_TABLES)
        self.size = 0

    def put(self, entries: Mapping[int, Entry], encoded: Mapping[int, bytes]) -> None:
        """Add or replace entries. An entry's key, kind and time never change."""
        rows = [
            (n, e.join_key, int(type(e) is ServedEvent), e.time, _unmatched(e), _ROOM + encoded[n])
            for n, e in entries.items()
        ]
        added = self._db.executemany("INSERT OR IGNORE INTO entries VALUES (?,?,?,?,?,?)", rows)
        self.size += added.rowcount
        if added.rowcount < len(rows):
            self.replace(entries, encoded)

    def replace(self, entries: Mapping[int, Entry], encoded: Mapping[int, bytes]) -> None:
        rows = [(_unmatched(entry), bytearray(encoded[n]), n) for n, entry in entries.items()]
        self._db.executemany("UPDATE entries SET is_unmatched = ?, data = ? WHERE number = ?", rows)

    def unmatched(self, kind: type[E]) -> int:
        """How many events have no label, or how many labels have no event."""
        query = "SELECT total FROM unmatched WHERE is_event = ?"
        total: int = self._db.execute(query, (kind is ServedEvent,)).fetchone()[0]
        return total

    def remove(self, numbers: Iterable[int]) -> None:
        removed = self._db.executemany("DELETE FROM entries WHERE number = ?", zip(numbers))
        self.size -= removed.rowcount

    def find(
        self, kind: type[E], keys: Collection[str], earliest: int, latest: int
    ) -> dict[str, dict[int, E]]:
        """For each key, its entries of this kind from that span of time, by number."""
        found: dict[str, dict[int, Any]] = {name: {} for name in keys}
        names: list[str] = list(found)
        is_event: int = int(kind is ServedEvent)
        for start in range(0, len(names), _IDS_AT_ONCE):
            some: list[str] = names[start : start + _IDS_AT_ONCE]
            some += some[:1] * (_IDS_AT_ONCE - len(some))  # so that one statement serves all
            rows = self._db.execute(_FIND, (is_event, earliest, latest, *some))
            for number, data in rows.fetchall():
                entry = decode_entry(data)
                found[entry.join_key][number] = entry
        return found

    def pages(self) -> Iterator[list[tuple[int, Entry]]]:
        """All entries, a few at a time. Those of a page may be removed before the next is read."""
        query = "SELECT number, data FROM entries WHERE number > ? ORDER BY number LIMIT ?"
        last = -1
        while rows := self._db.execute(query, (last, _IDS_AT_ONCE)).fetchall():
            last = rows[-1][0]
            yield [(number, decode_entry(data)) for number, data in rows]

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


def _unmatched(entry: Entry) -> int:
    return int(type(entry) is LateLabel or entry.label is None)


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise StreamNBError(
            f"The joiner cannot write its cache: {error}. Set TMPDIR to a folder with room."
        ) from None
