"""Answering calls. Those that come at the same moment are scored as one batch."""

import asyncio
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import HTTPException

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.times import now_in_ms
from stream_nb.common.values import id_text
from stream_nb.formats.events.codecs.json import encode, require_object
from stream_nb.formats.events.fields import field
from stream_nb.formats.events.parser import BatchParser
from stream_nb.formats.events.reader import EventReader
from stream_nb.service.erasure.rules import Subject

from ..predictor import Predictor
from ..runtime.progress import Work
from ..runtime.step import Outcome
from ..web.live_model import LiveModel
from .metrics import ServeMetrics
from .recorder import Entry, Recorder

MOST_EVENTS = 1000
PATIENCE_SECONDS = 1.0
"""How long an answer waits for Kafka to confirm its prediction."""
_QUIET_TURNS = 3  # of the event loop; a call takes about as many to come in
_ENDINGS = {True: b',"recorded":true}', False: b',"recorded":false}'}

Answer = bytes | BadEvent
"""A prediction as JSON, or the reason why an event gets none."""


class Asked(Record, kw_only=True):
    """An event that came in a call. It has no place in a topic."""

    subject: Subject


class Calls:
    """Apart from `prepare`, only the event loop's thread may use it."""

    def __init__(
        self, live: LiveModel, predictor: Predictor, recorder: Recorder, metrics: ServeMetrics
    ) -> None:
        self._live, self._predictor = live, predictor
        self._recorder, self._metrics = recorder, metrics
        schema, self._id = live.settings.model_schema, live.settings.id_column
        self._reader = EventReader(schema, self._id)
        self._parser = BatchParser(schema, self._id, keep=live.settings.kept_fields)
        self._may_make_ids = self._id not in (schema.label, schema.tenant, *schema.attributes)
        self._gathering: list[Asked] = []
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        """The answers that are yet to be given, by their events' `id()`."""
        self._settled = deque[tuple[Asked, bytes, bool]]()
        self._is_woken = False

    def most_events(self) -> int:
        """How many events one call may have. Without a model, this raises."""
        with self._live.store() as store:
            if not self._live.has_loaded:
                raise HTTPException(503, self._live.why_no_model())
            if waiting := self._predictor.why_not_ready(store):
                has_some = store.model.counts.events or store.has_others
                raise HTTPException(503, waiting if has_some else self._live.why_no_model())
            return max(1, min(MOST_EVENTS, self._predictor.most_events(store)))

    def prepare(self, values: Sequence[Any]) -> list[Asked | BadEvent]:
        """Makes a record of each event, after the envelope and the transform."""
        return [self._asked(value) for value in values]

    async def answer(self, prepared: Sequence[Asked | BadEvent], most: int) -> list[Answer]:
        loop = asyncio.get_running_loop()
        events = [each for each in prepared if isinstance(each, Asked)]
        if len(self._gathering) + len(events) > most:
            self._score()
        if events and not self._gathering:
            loop.call_soon(self._score_when_quiet, 0, 0)
        self._gathering += events
        answers = {id(event): loop.create_future() for event in events}
        self._answers |= answers
        return [
            each if isinstance(each, BadEvent) else await answers[id(each)] for each in prepared
        ]

    def _asked(self, value: Any) -> Asked | BadEvent:
        try:
            event = self._live.source.to_score(require_object(value), self._reader)
            if (key := id_text(field(event, self._id))) is None and self._may_make_ids:
                event[self._id] = key = uuid.uuid4().hex
            # An id's predictions share a partition, so a joiner sees a call before its retry.
            now, name = now_in_ms(), (key or "-").encode()
            subject = Subject(event, key, now, value)
            return Asked("", -1, -1, now, name, encode(event), subject=subject)
        except BadEvent as error:
            return error.with_traceback(None)

    def _score_when_quiet(self, size: int, quiet: int) -> None:
        """It takes the calls that keep coming, as thirty take little longer to score than one."""
        quiet = quiet + 1 if len(self._gathering) == size else 0
        if quiet < _QUIET_TURNS:
            asyncio.get_running_loop().call_soon(
                self._score_when_quiet, len(self._gathering), quiet
            )
        else:
            self._score()

    def _score(self) -> None:
        batch, self._gathering = self._gathering, []
        try:
            if batch:
                self._score_and_record(batch)
        except Exception as error:  # No caller may be left waiting.
            for event in batch:
                if (answer := self._answers.pop(id(event), None)) and not answer.done():
                    answer.set_exception(error)

    def _score_and_record(self, batch: list[Asked]) -> None:
        loop, outcome = asyncio.get_running_loop(), Outcome()
        with self._live.store() as store:
            if self._parser.reader.schema is not store.schema:
                self._parser = BatchParser(
                    store.schema, self._id, keep=self._live.settings.kept_fields
                )
            parsed = self._parser.parse(batch)
            lines = self._predictor.predict(store, parsed, outcome)
        scored = [
            (event, line) for event, line in zip(parsed.records, lines) if isinstance(event, Asked)
        ]
        for event, line in scored:
            on_settled = partial(self._hand_over, loop, event, line)
            self._recorder.record(Entry(event.key, line, event.subject, on_settled))
        patience = PATIENCE_SECONDS if self._recorder.is_in_touch else 0
        loop.call_later(patience, self._stop_waiting, scored)
        for record, error in parsed.bad:
            self._give(record, error)
        (work := Work()).add(len(batch), 0, outcome)
        self._metrics.count(work)

    def _hand_over(
        self, loop: asyncio.AbstractEventLoop, event: Asked, line: bytes, is_recorded: bool
    ) -> None:
        """Any thread may call it. Reports that come together wake the event loop once."""
        self._settled.append((event, line, is_recorded))
        if not self._is_woken:
            self._is_woken = True
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(self._give_settled)

    def _give_settled(self) -> None:
        self._is_woken = False
        while self._settled:
            self._give_prediction(*self._settled.popleft())

    def _stop_waiting(self, scored: list[tuple[Asked, bytes]]) -> None:
        self._give_settled()
        for event, line in scored:
            self._give_prediction(event, line, False)

    def _give_prediction(self, event: Asked, line: bytes, is_recorded: bool) -> None:
        if id(event) in self._answers:
            if not (is_recorded or self._recorder.erasures.covering(event.subject)):
                self._metrics.unrecorded.inc()
            self._give(event, line[:-1] + _ENDINGS[is_recorded])

    def _give(self, event: Record, answer: Answer) -> None:
        if not (waiting := self._answers.pop(id(event))).done():
            waiting.set_result(answer)
