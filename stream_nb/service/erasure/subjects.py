"""Whose event a record holds, and sifting out the records that an erasure covers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.events import dead_letters
from stream_nb.formats.events.codecs.json import decode
from stream_nb.formats.events.fields import WHOLE_EVENT, Event, field, without
from stream_nb.formats.events.headers import DONE_HEADER, PREPARED_HEADER, with_header
from stream_nb.formats.events.source import KEY, EventSource
from stream_nb.formats.predictions.record import Prediction
from stream_nb.service.codecs import event_source, prediction_reader
from stream_nb.service.erasure.rules import Erasure, Erasures, Subject, name_digest, value_digests
from stream_nb.service.settings import Settings

OTHER_ROW = {b"before": b"after", b"after": b"before"}

Sifted = Iterator[tuple[Record, Erasure | None]]


class Sieve:
    def __init__(
        self, settings: Settings, erasures: Erasures, source: EventSource | None = None
    ) -> None:
        self.erasures, self._settings = erasures, settings
        self._source, self._reader = source or event_source(settings), prediction_reader(settings)
        self._labelled, self._predictions = map(settings.topic, ("labeled", "predictions"))

    def kept(self, records: Sequence[Record]) -> Sequence[Record]:
        if not self.erasures:
            return records
        return [record for record, erasure in self.sift(records) if not erasure]

    def sift(self, records: Sequence[Record]) -> Sifted:
        """Each record with the erasure that covers it, if any.

        An update whose two rows differ in that comes twice, each time with one row left.
        """
        suspects = self._suspects(records) if self.erasures else set()
        for row, record in enumerate(records):
            subjects = self.subjects(record) if row in suspects else {}
            found = {side: self.erasures.covering(subject) for side, subject in subjects.items()}
            if len(set(map(id, found.values()))) < 2:
                yield record, next(iter(found.values()), None)
            else:
                for side, erasure in found.items():
                    yield with_header(record, DONE_HEADER, OTHER_ROW[side]), erasure

    def covers(self, prediction: Prediction) -> bool:
        return bool(self.erasures and self.erasures.covering(self.of_prediction(prediction)))

    def covers_letter(self, letter: Record) -> bool:
        return bool(self.erasures) and any(map(self.erasures.covering, self.of_letter(letter)))

    def of_prediction(self, prediction: Prediction) -> Subject:
        kept = prediction.kept or {}
        rest = kept.get(WHOLE_EVENT)
        event = (rest if isinstance(rest, dict) else {}) | kept
        event |= {self._settings.id: prediction.id} | prediction.event(self._settings.model_schema)
        return Subject(event, prediction.id, prediction.time)

    def of_letter(self, letter: Record) -> list[Subject]:
        if original := dead_letters.original(letter):
            return list(self.subjects(original).values())
        with suppress(BadEvent):  # It was cut, or it holds an event's fields and names no record.
            event = decode(letter.value or b"")
            return [Subject(event, field(event, self._settings.id), letter.time)]
        return []

    def subjects(self, record: Record) -> dict[bytes, Subject]:
        """One for each row of the record, "before" and "after". None if it cannot be read."""
        try:
            if record.topic == self._predictions:
                return {b"after": self.of_prediction(self._reader.read(record))}
            value = self._source.codec.decode(record)
            if record.header(PREPARED_HEADER) is not None:
                return {b"after": self._subject(record, value, None)}
            change = self._source.open(value, record)
        except BadEvent:
            return {}
        rows = {b"before": change.before, b"after": change.after}
        return {
            side: self._subject(record, self._transformed(record, row), row)
            for side, row in rows.items()
            if row is not None and side != record.header(DONE_HEADER)
        }

    def _subject(self, record: Record, event: Event | None, raw: Event | None) -> Subject:
        place = (record.partition, record.offset) if record.topic == self._labelled else None
        subject = Subject(event, None, record.time, raw, place)
        ids = subject.read(self._settings.id)
        if self._settings.id == KEY:
            with suppress(BadEvent):
                ids = [self._source.key(record)]
        return subject._replace(id=next(iter(ids), None))

    def _transformed(self, record: Record, row: Event) -> Event | None:
        is_label = record.topic == self._settings.topic("labels")
        tenant_field = self._settings.model_schema.tenant
        if is_label and tenant_field and field(row, tenant_field) is not None:
            return row  # The joiner does not transform a label that has its fields.
        try:
            return self._source.transformed(row)
        except BadEvent:
            return None

    def _suspects(self, records: Sequence[Record]) -> set[int]:
        """The records that may be covered. Reading by column rules most out quickly."""
        erasures, rows = self.erasures, range(len(records))
        if not self._source.is_plain or any(r.topic == self._predictions for r in records):
            return set(rows)
        names = [*erasures.tenant_fields, *([self._settings.id] if erasures.fields else [])]
        columns, faults = self._source.columns(records, tuple({*names, *erasures.fields}))
        readers: list[tuple[str, Callable[[Any], set[str]]]] = [
            *((path, lambda raw: {name_digest(raw)}) for path in names),
            *((path, value_digests) for path in erasures.fields),
        ]
        suspects, readable = set(faults), without(rows, faults)
        for path, digests in readers:
            found = map(erasures.has_any, map(digests, columns[path]))
            suspects.update(row for row, is_listed in zip(readable, found) if is_listed)
        return suspects
