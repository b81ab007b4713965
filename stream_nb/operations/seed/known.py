"""The learned events by their ids, so that a row of a file is not learned a second time."""

import sqlite3
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from msgspec import msgpack

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Output, Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events.headers import ROW_HEADER, row_headers
from stream_nb.formats.events.parser import Parsed
from stream_nb.operations.retract.search import retraction_of
from stream_nb.service.labelled_log import LabelledLog, Step, place_of, standing_after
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
    step: Step
    record: Record | None
    """An event's record is kept only if events may be replaced."""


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
        self._db.executemany("INSERT INTO events VALUES (?, ?)", self._noted(records))

    def judge(self, outputs: Sequence[Output]) -> list[Verdict | BadEvent]:
        """A verdict on each row. One that an erasure covers is not sent."""
        placed = row_headers(0)  # A row is no part of the content, but an event must have one.
        records = [
            Record(output.topic, 0, offset, now_in_ms(), output.key, output.value, placed)
            for offset, output in enumerate(outputs, _LAST)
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
        found = self._db.execute("SELECT data FROM events WHERE id = ? ORDER BY rowid", (key,))
        noted = [_decode(data) for (data,) in found]
        standing = standing_after(each.step for each in noted)
        if not (events := list(standing)):
            return Verdict()
        if any(event.content == content for event in events):
            return Verdict(is_sent=False)
        if not self._replaces:
            return BadEvent("reused-id", f"the id {quoted(name)} was learned with other values")
        records = {place_of(each.record): each.record for each in noted if each.record}
        originals = [records[place_of(event)] for event in events]
        retractions = [retraction_of(*both, standing, self._log) for both in zip(events, originals)]
        place = originals[0].header(ROW_HEADER) or b"%d" % originals[0].offset
        return Verdict(True, retractions, int(place) if place.isdigit() else None)

    def _noted(self, records: Iterator[Record]) -> Iterator[tuple[str, bytes]]:
        for parsed, row, name in self._log.rows(records):
            if name:
                step = Step.of(parsed, row, name, self._content(parsed, row))
                record = parsed.records[row] if self._replaces and not step.retracts else None
                yield _key(parsed, row, name), msgpack.encode(_Noted(step, record))

    def _content(self, parsed: Parsed, row: int) -> bytes:
        return blake2b(self._log.content(parsed, row).encode(), digest_size=12).digest()


_decode = msgpack.Decoder(_Noted).decode


def _key(parsed: Parsed, row: int, name: str) -> str:
    """Each tenant has its own ids."""
    return ascii((parsed.batch.tenant(row), name))
