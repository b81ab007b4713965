"""When a retraction is about the same event as an earlier record."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import id_text
from stream_nb.formats.events.headers import UNDOES_HEADER
from stream_nb.formats.events.parser import BatchParser, Parsed
from stream_nb.formats.events.source import KEY
from stream_nb.model.batch import Values
from stream_nb.model.schema import Schema
from stream_nb.model.tables import Label
from stream_nb.service.codecs import event_source
from stream_nb.service.settings import Settings


class Undoes(Struct, omit_defaults=True):
    """What a retraction of ours knows of its event. Events that are alike are its copies."""

    latest: bool
    """It is the last copy that was learned, and nothing was taken back since."""
    left: int
    """How many copies stay."""
    offset: int | None = None

    @classmethod
    def of(cls, record: Record) -> "Undoes | None":
        try:
            return msgspec.json.decode(record.header(UNDOES_HEADER) or b"", type=cls)
        except (msgspec.DecodeError, UnicodeError):
            return None

    def header(self) -> tuple[str, bytes]:
        return UNDOES_HEADER, msgspec.json.encode(self)


def labelled_parser(settings: Settings, schema: Schema, keep: tuple[str, ...] = ()) -> BatchParser:
    """It keeps the id without checking it, since an event is learned whatever its id is."""
    ids = () if settings.id == KEY else (settings.id,)
    return BatchParser(schema, None, True, event_source(settings), (*ids, *keep))


class Namer:
    """Gives each event its id, or else its record's key."""

    def __init__(self, settings: Settings) -> None:
        self._id_field = settings.id
        self._keys = event_source(settings) if settings.id == KEY else None

    def __call__(self, parsed: Parsed) -> list[str | None]:
        ids = parsed.kept.get(self._id_field) or map(self._key_as_id, parsed.records)
        return [
            (None if raw is UNSET or isinstance(raw, list | dict) else id_text(raw))
            or (record.key.decode(errors="replace") if record.key else None)
            for raw, record in zip(ids, parsed.records)
        ]

    def _key_as_id(self, record: Record) -> Any:
        try:
            return self._keys.key(record) if self._keys else None
        except BadEvent:
            return None


def content(schema: Schema, values: Values, label: Label, time: float) -> str:
    """All that an event adds to the counts, but for a time that is not its own."""
    return repr([*map(values.get, schema.attributes), label, schema.has_own_time and time])


def content_in(schema: Schema, parsed: Parsed, row: int) -> str:
    batch = parsed.batch
    return content(schema, batch.values(row), batch.labels[row], batch.time(row))
