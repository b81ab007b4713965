"""The learned events by their ids, so that a row of a file is not learned a second time."""

import sqlite3
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec import msgpack

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Output, Record
from stream_nb.formats.events.headers import ROW_HEADER, row_headers
from stream_nb.formats.events.parser import Parsed
from stream_nb.learning.retractions import Logged, Standing, Undoes
from stream_nb.operations.retract.search import retraction_of
from stream_nb.service.labelled_log import LabelledLog, logged, undoes_in
from stream_nb.transport.interface import Closable

_LAST = 2**62  # A row is judged as if it came after all other events.
_TABLES = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE events (id TEXT, data BLOB);
    CREATE INDEX by_id ON events (id);
    CREATE TABLE rows (id TEXT PRIMARY KEY, content BLOB) WITHOUT ROWID;
    BEGIN;
"""


class _Noted(NamedTuple):
    event: Logged
    retracts: bool
    undoes: Undoes | None
    record: Record | None
    """It is kept only if events may be replaced."""


class Verdict(NamedTuple):
    """What to do with a row."""

    is_sent: bool = True
    retractions: Sequence[Output] = ()
    row: int | None = None
    """Where a half-life counts rows: the place of the event that it replaces."""


class KnownEvents(Closable):
    """They lie in a temporary file, so memory does not grow with the log."""

    def __init__(self, log: LabelledLog, records: Iterator[Record], replaces: bool) -> None:
        self._log, self._replaces = log, replaces
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_TABLES)
        for parsed in log.read(records):
            self._db.executemany("INSERT INTO events VALUES (?, ?)", self._noted(parsed))

    def judge(self, topic: str, outputs: Sequence[Output], now: int) -> list[Verdict | BadEvent]:
        """A verdict on each row. One that an erasure covers is not sent."""
        placed = row_headers(0)  # A row is no part of the content, but an event must have one.
        records = [
            Record(topic, 0, _LAST + n, now, o.key, o.value, placed) for n, o in enumerate(outputs)
        ]
        kept = self._log.sieve.kept(records)
        verdicts: list[Verdict | BadEvent] = [Verdict(is_sent=False)] * len(records)
        for record in kept:
            verdicts[record.offset - _LAST] = Verdict()
        parsed = self._log.parse(kept)
        for row, name in enumerate(self._log.names(parsed)):
            if name and not self._is_change(parsed.records[row]):
                verdicts[parsed.records[row].offset - _LAST] = self._verdict(parsed, row, name)
        return verdicts

    def close(self) -> None:
        self._db.close()

    def _is_change(self, record: Record) -> bool:
        """A table's changes have one id many times, and say by themselves what they replace."""
        source = self._log.source
        return bool(source.envelope and source.envelope.wraps(source.codec.decode(record)))

    def _verdict(self, parsed: Parsed, row: int, name: str) -> Verdict | BadEvent:
        key, content = _key(parsed, row, name), self._content(parsed, row)
        added = self._db.execute("INSERT OR IGNORE INTO rows VALUES (?, ?)", (key, content))
        if not added.rowcount:
            (first,) = self._db.execute("SELECT content FROM rows WHERE id = ?", (key,)).fetchone()
            if first == content:
                return Verdict(is_sent=False)
            detail = f"an earlier row has the id {quoted(name)} too, with other values"
            return BadEvent("reused-id", detail)
        standing, records = self._standing(key)
        if not (events := list(standing)):
            return Verdict()
        if any(event.content == content for event in events):
            return Verdict(is_sent=False)
        if not self._replaces:
            return BadEvent("reused-id", f"the id {quoted(name)} was learned with other values")
        originals = [records[event.partition, event.offset] for event in events]
        retractions = [retraction_of(*both, standing, self._log) for both in zip(events, originals)]
        place = originals[0].header(ROW_HEADER) or b"%d" % originals[0].offset
        return Verdict(True, retractions, int(place) if place.isdigit() else None)

    def _standing(self, key: str) -> tuple[Standing, dict[tuple[int, int], Record]]:
        standing, records = Standing(), {}
        noted = self._db.execute("SELECT data FROM events WHERE id = ? ORDER BY rowid", (key,))
        for (data,) in noted:
            event, retracts, undoes, record = _decode(data)
            if retracts:
                standing.retract(event, undoes)
            else:
                standing.learn(event)
            if record and not retracts:
                records[event.partition, event.offset] = record
        return standing, records

    def _noted(self, parsed: Parsed) -> Iterator[tuple[str, bytes]]:
        for row, (name, record) in enumerate(zip(self._log.names(parsed), parsed.records)):
            if name:
                event = logged(parsed, row, name, self._content(parsed, row))
                retracts = parsed.batch.retracts(row)
                undoes = undoes_in(record) if retracts else None
                noted = _Noted(event, retracts, undoes, record if self._replaces else None)
                yield _key(parsed, row, name), msgpack.encode(noted)

    def _content(self, parsed: Parsed, row: int) -> bytes:
        return blake2b(self._log.content(parsed, row).encode(), digest_size=12).digest()


_decode = msgpack.Decoder(_Noted).decode


def _key(parsed: Parsed, row: int, name: str) -> str:
    """Each tenant has its own ids."""
    return ascii((parsed.batch.tenant(row), name))
