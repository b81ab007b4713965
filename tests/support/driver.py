"""Runs the real trainer and scorer with no broker: the model topic is a list."""

import json
from collections import Counter

from consumers.trainer import Trainer
from stream_nb.common.records import Partition, Record
from stream_nb.service.state.records import Origin
from stream_nb.service.state.store import ModelStore


class Driver:
    def __init__(self, settings, max_bytes=1_000_000):
        self.settings = settings
        schema = settings.model_schema
        origin = Origin(
            format=1,
            model=schema.model_id,
            schema=schema.stored(),
            topic="",
            topic_id="",
            start=[0],
        )
        value = origin.model_dump_json(by_alias=True).encode()
        self.log = [Record("model", 0, 0, 0, b"origin/1", value)]
        self._ends = Counter()
        self._max_bytes = max_bytes
        self.restart()

    def restart(self):
        """A new trainer, which knows only what is in the log."""
        self._trainer = Trainer(self.settings)
        for record in self.log:
            self._trainer.store.apply(record)
        self._trainer.own(range(3), self._max_bytes)

    def store(self, records=None):
        store = ModelStore(self.settings.model_schema)
        for record in self.log if records is None else records:
            store.apply(record)
        return store

    def run(self, kind, events, partition=0, headers=None, time=0, now=1):
        step = self._trainer
        if kind is not Trainer:
            step = kind(self.settings)
            step.store = self.store()
        place = Partition(kind.role, partition)
        values = [e if isinstance(e, bytes) else json.dumps(e).encode() for e in events]
        records = [
            Record(*place, offset, time, None, value, headers)
            for offset, value in enumerate(values, self._ends[place])
        ]
        self._ends[place] += len(records)
        outcome = step.process(records, {place: self._ends[place]}, now)
        for output in outcome.outputs if kind is Trainer else ():
            self.log.append(
                Record("model", 0, len(self.log), 0, output.key, output.value, output.headers)
            )
        return outcome
