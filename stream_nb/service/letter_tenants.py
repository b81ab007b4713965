"""Whose event a dead letter holds."""

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import is_missing, read_tenant
from stream_nb.formats.events.codecs.json import decode
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.headers import PREPARED_HEADER
from stream_nb.service.codecs import event_source, prediction_reader
from stream_nb.service.dead_letters import Letter
from stream_nb.service.settings import Settings


class LetterTenants:
    def __init__(self, settings: Settings, tenant_field: str | None) -> None:
        self._settings, self._field = settings, tenant_field or ""
        self._source, self._predictions = event_source(settings), prediction_reader(settings)

    def of(self, letter: Letter) -> str | None:
        """None unless the record can be read and names just one tenant."""
        if not self._field:
            return None
        try:
            named = self._named_in(letter)
            names = {read_tenant(raw, self._field) for raw in named if not is_missing(raw)}
        except BadEvent:
            return None
        return names.pop() if len(names) == 1 else None

    def _named_in(self, letter: Letter) -> list[object]:
        if not (record := letter.original):  # It was cut, or holds the fields that a joiner kept.
            is_of_joiner = letter.group == self._settings.group("joiner")
            return [field(decode(letter.record.value or b""), self._field)] if is_of_joiner else []
        if record.topic == self._settings.topic("predictions"):
            return [self._predictions.read(record).tenant or None]
        return [field(event, self._field) for event in self._events_in(record) if event]

    def _events_in(self, record: Record) -> list[Event | None]:
        """An update holds two rows, which may be of two tenants."""
        value = self._source.codec.decode(record)
        if record.header(PREPARED_HEADER) is not None:
            return [value]
        change = self._source.open(value, record)
        rows = [change.before, change.after]
        is_label = record.topic == self._settings.topic("labels")
        if is_label and any(row and field(row, self._field) is not None for row in rows):
            return rows  # The joiner does not transform a label that has its fields.
        return list(map(self._source.transformed, rows))
