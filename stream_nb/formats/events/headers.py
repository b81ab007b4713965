"""The record headers that mean something to stream-nb."""

from collections.abc import Iterable

from msgspec.structs import replace

from stream_nb.common.records import Headers, Record

RETRACT_HEADER = "stream-nb-retract"
"""With any value, it makes a labelled event one to unlearn."""
TIME_HEADER = "stream-nb-time"
"""When a labelled event happened, in epoch milliseconds, if not at the record's timestamp."""
ROW_HEADER = "stream-nb-row"
"""A labelled event's place in its topic, which is its time where the half-life counts rows."""
UNDOES_HEADER = "stream-nb-undoes"
"""On a retraction of ours: which event it takes back, so that none is taken back twice."""
UNDOES_LATEST = (UNDOES_HEADER, b'{"latest":true,"left":0}')
PREPARED_HEADER = "stream-nb-prepared"
"""The event is out of its envelope and transformed already."""
SENT_HEADER = "stream-nb-timestamp"
"""On a dead letter: the original record's timestamp, in epoch milliseconds."""
GROUP_HEADER = "stream-nb-group"
"""On a dead letter: the consumer group that refused the record."""
REDRIVEN_HEADER = "stream-nb-redriven"
"""On a dead letter that was sent back: the one group that is to read it."""
DONE_HEADER = "stream-nb-done"
"""On a table's change that was refused in part: "before" or "after", whichever was counted."""
MARKER_HEADER = "stream-nb-erase"
"""The record is no event. Release 1.2 left such markers in the input topics."""
VALUE_SCHEMA_HEADER, KEY_SCHEMA_HEADER = "__value_schema_id", "__key_schema_id"
"""Where Confluent's serializers name the schema, if not in front of the payload."""


def inherited(headers: Headers) -> Headers:
    """An event's headers for its prediction, whose value has another schema."""
    return [header for header in headers if header[0] not in (VALUE_SCHEMA_HEADER, REDRIVEN_HEADER)]


def is_for_trainer_only(record: Record) -> bool:
    """Where one topic holds both inputs, joined events and retractions are not to be scored."""
    ours = (RETRACT_HEADER, TIME_HEADER)
    return any(name in ours for name, _ in record.headers or ())


def events_for(group: str, records: Iterable[Record]) -> list[Record]:
    """Without tombstones, and without what was redriven for a group that had refused it."""
    ours = (None, group.encode())

    def is_ours(record: Record) -> bool:
        return record.header(REDRIVEN_HEADER) in ours and record.header(MARKER_HEADER) is None

    return [r for r in records if r.value is not None and (not r.headers or is_ours(r))]


def with_header(record: Record, name: str, value: bytes) -> Record:
    return replace(record, headers=[*(record.headers or ()), (name, value)])


def row_headers(row: int | None) -> list[tuple[str, bytes]]:
    return [] if row is None else [(ROW_HEADER, b"%d" % row)]
