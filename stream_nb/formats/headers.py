"""The record headers that mean something to stream-nb."""

from stream_nb.common.records import Record

RETRACT_HEADER = "stream-nb-retract"
"""With any value, it makes a labelled event one to unlearn."""
TIME_HEADER = "stream-nb-time"
"""When a labelled event happened, in epoch milliseconds, if not at the record's timestamp."""
PREPARED_HEADER = "stream-nb-prepared"
"""The event is out of its envelope and transformed already."""


def is_for_trainer_only(record: Record) -> bool:
    """Where one topic holds both inputs, joined events and retractions are not to be scored."""
    return any(name in (RETRACT_HEADER, TIME_HEADER) for name, _ in record.headers or ())
