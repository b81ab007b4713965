"""`debezium`: changes to the rows of a table, with or without Connect's schema around them."""

import base64
import hashlib
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.formats.events.envelopes.base import Change, Envelope
from stream_nb.formats.events.envelopes.connect import has_schema, without_schema
from stream_nb.formats.events.envelopes.mongodb import document
from stream_nb.formats.events.fields import Event

PLACEHOLDER = "__debezium_unavailable_value"
"""What Debezium sends for a large value that is not in the database's log."""
_BYTES = PLACEHOLDER.encode()
_PLACEHOLDERS = (  # for text, bytes, arrays and maps
    *(PLACEHOLDER, base64.b64encode(_BYTES).decode(), _BYTES.hex()),
    *([PLACEHOLDER], [base64.b64encode(_BYTES).decode()], list(_BYTES)),
    [str(uuid.UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3))],
    *({PLACEHOLDER: PLACEHOLDER}, f'{{"{PLACEHOLDER}":"{PLACEHOLDER}"}}'),
)
DELETION_MARKS = {"__deleted": ("true", True), "__op": ("d",)}
"""The fields that ExtractNewRecordState adds to a row, and their values in a deleted one."""
_FILLER = re.compile(r"|1970-01-01Z?|(1970-01-01T)?00:00:00(\.0+)?(Z|\+00:00)?")
INCOMPLETE = (
    "`before` does not hold the whole row, so the old row cannot be taken back. On PostgreSQL, "
    "run ALTER TABLE ... REPLICA IDENTITY FULL; on MySQL, set binlog_row_image=FULL; on MongoDB, "
    "set capture.mode=change_streams_update_full_with_pre_image"
)
_FLATTENED = (
    "updates on a flattened topic are not supported, as they lack the old row. Read a topic "
    "that is written without ExtractNewRecordState"
)
_TRUNCATED = "the table was truncated, but the model still has its rows. Train a new model"


class Debezium(Envelope):
    def wraps(self, value: Event) -> bool:
        payload = value["payload"] if has_schema(value) else value
        return payload is None or _is_change(payload) or _is_flattened(payload)

    def open(self, value: Event, key_size: Callable[[], int]) -> Change:
        change = without_schema(value) if has_schema(value) else value
        if change is None:
            return Change(None)
        is_flattened = not _is_change(change)
        if is_flattened:
            op, side = ("d", "before") if is_deleted(change) else (change.get("__op"), "after")
            change = {"op": op or "c", side: change}
        before, old_gaps = _row(change, "before")
        after, new_gaps = _row(change, "after")
        is_document = str in (type(change.get("before")), type(change.get("after")))
        rows = Change(after, before, is_new=False, is_row=True, is_document=is_document)
        match change["op"]:
            case "c" | "r" if after is not None:
                return rows._replace(before=None, is_new=True)
            case "u" if after is not None:
                if before is None or (before.keys() < after.keys() and not is_document):
                    detail = _FLATTENED if is_flattened else INCOMPLETE
                    return _unlearnable("incomplete-before", detail, after)
                # A value that one side lacks is unchanged, but Oracle lacks every old large value.
                is_oracle = _connector(change) == "oracle"
                same = new_gaps - old_gaps if is_oracle else old_gaps ^ new_gaps
                after |= {name: before.get(name) for name in new_gaps & same}
                before |= {name: after.get(name) for name in old_gaps & same}
                return rows._replace(
                    withheld_before=old_gaps - same, withheld_after=new_gaps - same
                )
            case "u" if _connector(change) == "mongodb":  # it names only the fields that changed
                return _unlearnable("incomplete-before", INCOMPLETE)
            case "d":
                if before is None or not (
                    is_document or _is_whole(change["before"], value, key_size())
                ):
                    return _unlearnable("incomplete-before", INCOMPLETE)._replace(before=before)
                return rows._replace(after=None, withheld_before=old_gaps)
            case "t":
                return _unlearnable("truncated-table", _TRUNCATED)
            case "m":  # a message in the database's log, which is about no row
                return Change(None)
            case other:
                detail = f"the change with op {quoted(other)} has no row in `after`"
                raise BadEvent("bad-envelope", detail)


def is_deleted(row: Event) -> bool:
    """Whether a row of a flattened topic is marked as deleted."""
    return any(row.get(name) in marks for name, marks in DELETION_MARKS.items())


def _is_flattened(value: Any) -> bool:
    return isinstance(value, dict) and any(name in value for name in DELETION_MARKS)


def _connector(change: Event) -> Any:
    return source.get("connector") if isinstance(source := change.get("source"), dict) else None


def _is_change(value: Any) -> bool:
    if not (isinstance(value, dict) and "op" in value):
        return False
    return "after" in value or "before" in value or isinstance(value.get("source"), dict)


def _row(change: Event, name: str) -> tuple[Event | None, frozenset[str]]:
    """A copy of one side's row with None for each placeholder, and the columns that had one."""
    if (row := change.get(name)) is None:
        return None, frozenset()
    if isinstance(row, str):
        return document(row), frozenset()
    if not isinstance(row, dict):
        raise BadEvent("bad-envelope", f"`{name}` is {quoted(row)}, and not a row")
    gaps = frozenset(column for column, value in row.items() if value in _PLACEHOLDERS)
    return row | dict.fromkeys(gaps), gaps


def _is_whole(row: Event, value: Event, key_size: int) -> bool:
    if _is_flattened(row):
        row = {name: cell for name, cell in row.items() if not name.startswith("__")}
    if not 0 < key_size < len(row):  # A table may have no columns but its key.
        key_size = 1
    return not _holds_only_a_key(row, _at_default(value), key_size)


def _at_default(value: Event) -> set[str]:
    """The columns of `before` that hold their default, which only a schema tells."""
    with suppress(AttributeError, LookupError, TypeError):
        row, columns = value["payload"], value["schema"]["fields"]
        if _is_change(row):
            row, columns = row["before"], {c["field"]: c for c in columns}["before"]["fields"]
        return {c["field"] for c in columns if "default" in c and row[c["field"]] == c["default"]}
    return set()


def _holds_only_a_key(row: Event, at_default: set[str], key_size: int) -> bool:
    """Whether the old row of a deletion holds only its key, with filler in the other columns.

    Debezium's filler is null, or else the column's default, "", the epoch, 0 or false.
    A whole row may well hold just defaults, zeros and nulls, so those alone prove nothing.
    """
    fillers = {name for name, v in row.items() if isinstance(v, str) and _FILLER.fullmatch(v)}
    if not fillers:
        return sum(value is not None for value in row.values()) <= key_size
    others = {name for name, value in row.items() if value} - fillers
    if any(row[name] or name not in at_default for name in fillers):  # not just a DEFAULT ''
        others -= at_default
    return len(others) <= key_size


def _unlearnable(reason: str, detail: str, after: Event | None = None) -> Change:
    return Change(after, is_new=False, is_row=True, unlearnable=BadEvent(reason, detail))
