"""Answering calls. Those that wait at the same moment are scored and recorded as one batch."""

import asyncio
import uuid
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
from .recorder import PATIENCE_SECONDS, Recorder

MOST_EVENTS = 1000
_QUIET_TURNS = 5  # of the event loop; a call takes about as many to come in or go out
Answer = bytes | BadEvent
"""A prediction as JSON, or the reason why an event gets none."""
_ENDINGS = {True: b',"recorded":true}', False: b',"recorded":false}'}


class Call(Record, kw_only=True):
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
        self._parser_for = partial(BatchParser, id_field=self._id, keep=live.settings.kept_fields)
        self._may_make_ids = self._id not in (schema.label, schema.tenant, *schema.attributes)
        self._gathering: tuple[list[Record], asyncio.Task[dict[int, Answer]]] | None = None
        self._turn = asyncio.Lock()

    def most_events(self) -> int:
        """How many events one call may have. Without a model, this raises."""
        with self._live.store() as store:
            waiting = self._predictor.why_not_ready(store) if self._live.has_loaded else "loading"
            if waiting:
                has_some = self._live.has_loaded and (
                    store.model.counts.events or store.catalog.newest
                )
                raise HTTPException(503, waiting if has_some else self._live.why_no_model())
            return max(1, min(MOST_EVENTS, self._predictor.most_events(store)))

    def prepare(self, values: Sequence[Any]) -> list[Record | BadEvent]:
        """Makes a record of each event, after the envelope and the transform."""
        return [self._record(value) for value in values]

    async def answer(self, prepared: Sequence[Record | BadEvent], most: int) -> list[Answer]:
        """Adds the records to the batch that is gathering, and awaits that batch's answers."""
        if not self._gathering or len(self._gathering[0]) + len(prepared) > most:
            batch: list[Record] = []
            self._gathering = batch, asyncio.create_task(self._answer_batch(batch))
        batch, task = self._gathering
        batch += [each for each in prepared if isinstance(each, Record)]
        answers = await asyncio.shield(task)
        return [answers[id(each)] if isinstance(each, Record) else each for each in prepared]

    def _record(self, value: Any) -> Record | BadEvent:
        try:
            event = self._live.source.to_score(require_object(value), self._reader)
            if (key := id_text(field(event, self._id))) is None and self._may_make_ids:
                event[self._id] = key = uuid.uuid4().hex
            # An id's predictions share a partition, so a joiner sees a call before its retry.
            now, name = now_in_ms(), (key or "-").encode()
            return Call(
                "", -1, -1, now, name, encode(event), subject=Subject(event, key, now, value)
            )
        except BadEvent as error:
            return error.with_traceback(None)

    async def _answer_batch(self, batch: list[Record]) -> dict[int, Answer]:
        """Returns the answers by their records' `id()`.

        A batch gathers until the one before it is recorded. So batches grow with the load, and the
        recorder's thread does not have to compete with scoring for the interpreter.
        """
        async with self._turn:
            await _until_quiet(batch)
            if self._gathering and self._gathering[0] is batch:
                self._gathering = None
            with self._live.store() as store:
                outcome, parsed = Outcome(), self._parser_for(store.schema).parse(batch)
                lines = self._predictor.predict(store, parsed, outcome)
            recorded = await self._record_all(parsed.records, lines)
        (work := Work()).add(len(batch), 0, outcome)
        self._metrics.count(work)
        self._metrics.unrecorded.inc(recorded.count(False))
        answers: dict[int, Answer] = {id(record): error for record, error in parsed.bad}
        for record, line, is_recorded in zip(parsed.records, lines, recorded):
            answers[id(record)] = line[:-1] + _ENDINGS[is_recorded]
        return answers

    async def _record_all(self, records: Sequence[Record], lines: list[bytes]) -> list[bool]:
        if lines:
            keys = [record.key for record in records]
            subjects = [record.subject for record in records if isinstance(record, Call)]
            is_stuck, recorded = (
                self._recorder.is_stuck,
                self._recorder.record(keys, lines, subjects),
            )
            if not is_stuck:
                with suppress(TimeoutError):
                    async with asyncio.timeout(PATIENCE_SECONDS):
                        return await asyncio.wrap_future(recorded)
        return [False] * len(lines)


async def _until_quiet(batch: list[Record]) -> None:
    """Lets the last batch's answers go out, and this batch take the calls that keep coming.

    A batch of one event takes about half as long to score as one of thirty.
    """
    size, quiet = len(batch), 0
    while quiet < _QUIET_TURNS:
        await asyncio.sleep(0)
        size, quiet = len(batch), quiet + 1 if len(batch) == size else 0
