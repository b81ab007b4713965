"""`debezium`: changes to the rows of a table, with or without Connect's schema around them."""

import re
from contextlib import suppress
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.formats.events.envelopes.base import Change, Envelope
from stream_nb.formats.events.envelopes.connect import has_schema, without_schema
from stream_nb.formats.events.fields import Event

_UNAVAILABLE = "__debezium_unavailable_value"  # a large value that the update left as it was
_FILLER = re.compile(r"|1970-01-01|(1970-01-01T)?00:00:00(\.0+)?(Z|\+00:00)?")
_INCOMPLETE = (
    "`before` does not hold the whole row, so the old row cannot be taken back. On PostgreSQL, "
    "run ALTER TABLE ... REPLICA IDENTITY FULL; on MySQL, set binlog_row_image=FULL"
)
_TRUNCATED = "the table was truncated, but the model still has its rows. Train a new model"


class Debezium(Envelope):
    def wraps(self, value: Event) -> bool:
        payload = value["payload"] if has_schema(value) else value
        return payload is None or _is_change(payload)

    def open(self, value: Event) -> Change:
        change = without_schema(value) if has_schema(value) else value
        if change is None:
            return Change(None)
        before, after = _row(change, "before"), _row(change, "after")
        match change["op"]:
            case "c" | "r" if after is not None:
                return Change(after, is_row=True)
            case "u" if after is not None:
                if before is None or before.keys() < after.keys():
                    return _unlearnable("incomplete-before", _INCOMPLETE, after)
                after = {k: before.get(k) if v == _UNAVAILABLE else v for k, v in after.items()}
                return Change(after, before, is_new=False, is_row=True)
            case "d":
                if before is None or _holds_only_a_key(before, _at_default(value)):
                    return _unlearnable("incomplete-before", _INCOMPLETE)._replace(before=before)
                return Change(None, before, is_new=False, is_row=True)
            case "t":
                return _unlearnable("truncated-table", _TRUNCATED)
            case "m":  # a message in the database's log, which is about no row
                return Change(None)
            case other:
                detail = f"the change with op {quoted(other)} has no row in `after`"
                raise BadEvent("bad-envelope", detail)


def _is_change(value: Any) -> bool:
    if not (isinstance(value, dict) and "op" in value):
        return False
    return "after" in value or "before" in value or isinstance(value.get("source"), dict)


def _row(change: Event, name: str) -> Event | None:
    row = change.get(name)
    if not isinstance(row, dict | None):
        raise BadEvent("bad-envelope", f"`{name}` is {quoted(row)}, and not a row")
    return row


def _at_default(value: Event) -> set[str]:
    """The columns of `before` that hold their default, which only a schema tells."""
    with suppress(AttributeError, LookupError, TypeError):
        row = value["payload"]["before"]
        columns = {part["field"]: part for part in value["schema"]["fields"]}["before"]["fields"]
        return {c["field"] for c in columns if "default" in c and row[c["field"]] == c["default"]}
    return set()


def _holds_only_a_key(row: Event, at_default: set[str]) -> bool:
    """Whether the old row of a deletion holds only its key, with filler in the other columns.

    Debezium's filler is null, or else the column's default, "", the epoch, 0 or false.
    A whole row may well hold just defaults, zeros and nulls, so those alone prove nothing.
    """
    fillers = {name for name, v in row.items() if isinstance(v, str) and _FILLER.fullmatch(v)}
    if not fillers:
        return sum(value is not None for value in row.values()) <= 1
    others = {name for name, value in row.items() if value} - fillers
    if any(row[name] or name not in at_default for name in fillers):  # not just a DEFAULT ''
        others -= at_default
    return len(others) <= 1


def _unlearnable(reason: str, detail: str, after: Event | None = None) -> Change:
    return Change(after, is_new=False, is_row=True, unlearnable=BadEvent(reason, detail))
