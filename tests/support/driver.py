"""Runs the real trainer and scorer with no broker: the model topic is a list."""

import json
from collections import Counter
from itertools import islice
from types import SimpleNamespace

from consumers.runtime.batches import Batches, BatchSize
from consumers.trainer import Trainer
from stream_nb.common.records import Partition, Record
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.learning.refitting import overdue
from stream_nb.service.model_topic.records import Origin
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.transport.interface import Reader


class Backlog(Reader):
    """A topic in which `events` wait. They are made only as they are read."""

    def __init__(self, events, topic="input"):
        self._events, self._place, self._offset = iter(events), Partition(topic, 0), 0

    def poll(self, timeout, limit):
        values = enumerate(map(_encoded, islice(self._events, limit)), self._offset)
        records = [Record(*self._place, offset, 0, None, value) for offset, value in values]
        self._offset += len(records)
        return records

    def positions(self):
        return {self._place: self._offset}

    def close(self):
        pass


class Driver:
    def __init__(self, settings, max_bytes=1_000_000):
        self.settings = settings
        schema = settings.model_schema
        origin = Origin(
            format=FORMAT,
            model=schema.model_id,
            schema=schema.stored(),
            topic="",
            topic_id="",
            start=[0],
            calibrate=settings.scoring.calibrate,
            trees=settings.scoring.trees,
        )
        value = origin.model_dump_json(by_alias=True).encode()
        self.log = [Record("model", 0, 0, 0, b"origin/1", value)]
        self._ends = Counter()
        self._erasures = []
        self._max_bytes = max_bytes
        self.restart()

    def restart(self):
        """A new trainer, which knows only what is in the log."""
        self._trainer = Trainer(self.settings)
        for record in self.log:
            self._trainer.store.apply(record)
        for partition in self._trainer.store.shards:
            self._ends[Partition("trainer", partition)] = self._trainer.store.offset(partition)
        for erasure in self._erasures:
            self._trainer.sieve.erasures.add(erasure)
        self._trainer.own(range(3), self._max_bytes)

    def store(self, records=None):
        store = ModelStore(self.settings)
        for record in self.log if records is None else records:
            store.apply(record)
        return store

    def run(self, kind, events, partition=0, headers=None, time=0, now=None):
        now = max(1, time) if now is None else now
        place = Partition(kind.role, partition)
        records = [
            Record(*place, offset, time, None, _encoded(event), headers)
            for offset, event in enumerate(events, self._ends[place])
        ]
        self._ends[place] += len(records)
        outcome = self._process(self.step(kind), records, {place: self._ends[place]}, now)
        if kind is Trainer and overdue(self._trainer.store.model, self._coverage()) >= 1:
            self.idle(now)  # A real trainer has that fit done a moment later.
        return outcome

    def erase(self, erasure):
        """Lists an erasure of a tenant, or its end, and lets the trainer obey it."""
        self._erasures.append(erasure)
        self._trainer.sieve.erasures.add(erasure)
        self._trainer.eraser.prepare(SimpleNamespace(cluster=None, keep_alive=None), [])
        self._process(self._trainer, [], {}, 1)

    def idle(self, now=1):
        """Lets the trainer do what it does before `--until-idle` ends it."""
        self._trainer._purging.is_urgent = True
        self._trainer.refitter.poll(now, is_last=True)
        self._trainer.refitter.wait(None)
        while self._trainer.has_work():
            self._process(self._trainer, [], {}, now)

    def drain(self, step, events):
        """The outcomes of a first backlog, in the batches that the commit loop would make."""
        batches = Batches(
            Backlog(events, step.role), BatchSize(10, step.largest_batch), step.most_events
        )
        while records := batches.take(0):
            for batch, positions in batches.starting_with(records):
                yield self._process(step, batch, positions, now=1)

    def step(self, kind):
        if kind is Trainer:
            return self._trainer
        step = kind(self.settings)
        step.store = self.store()
        return step

    def _coverage(self):
        return self._trainer.refitter._coverage()

    def _process(self, step, records, positions, now):
        outcome = step.process(records, positions, now)
        for output in outcome.outputs if step is self._trainer else ():
            self.log.append(
                Record("model", 0, len(self.log), 0, output.key, output.value, output.headers)
            )
        return outcome


def _encoded(event):
    return event if isinstance(event, bytes) else json.dumps(event).encode()
