"""Runs the real joiner with no broker: a partition is a list, and the test sets the watermark."""

import json
from collections import defaultdict

from consumers.joiner import Joiner
from stream_nb.common.records import Partition, Record
from stream_nb.transport.cluster import Topic

NOW = 1_000_000


class JoinerDriver:
    def __init__(self, settings, partitions=2):
        self.settings = settings
        self.topics = {}
        for role in (*Joiner.reads, *Joiner.writes):
            size = 1 if role == "joiner_progress" else partitions
            self.topics[role] = Topic(settings.topic(role), f"id-of-{role}", size)
        self.logs = defaultdict(list)
        self.rejected, self.erasures = [], []
        self.restart()

    def restart(self, start=lambda partition: 0):
        """Replace the joiner with a new one, which knows only what the topics hold."""
        self.joiner = Joiner(self.settings)
        self.rebalance(start)

    def rebalance(self, start=lambda partition: 0):
        """Assign every partition to the joiner."""
        for record in self.records("joiner_progress"):
            self.joiner.committed.apply(record)
        inputs = [partition for role in Joiner.reads for partition in self.topics[role].partitions]
        self.positions = self.joiner.own(
            inputs, self.topics, 10**6, start, lambda p: [self.logs[p]]
        )

    def send(self, role, value, time, partition=0, headers=None):
        value = value if isinstance(value, bytes) else json.dumps(value).encode()
        self._append(Partition(self.topics[role].name, partition), time, None, value, headers)

    def step(self, commit=True):
        """One transaction over all that is unread. After one that does not commit, restart."""
        records = [record for p, at in self.positions.items() for record in self.logs[p][at:]]
        self.positions = {partition: len(self.logs[partition]) for partition in self.positions}
        self._obey()
        outcome = self.joiner.process(records, self.positions, NOW)
        if commit:
            self.rejected += outcome.rejected
            for output in outcome.outputs:
                place = Partition(output.topic, output.partition)
                self._append(place, NOW, output.key, output.value, output.headers)
        return outcome

    def run(self, watermark=None):
        """Step until idle. As in the service, the watermark moves only once the queue is read."""
        self._drain()
        if watermark is not None:
            self.joiner.watermark = watermark
            self._drain()

    def records(self, role):
        return [record for p in self.topics[role].partitions for record in self.logs[p]]

    def _obey(self):
        for erasure in self.erasures:
            self.joiner.sieve.erasures.add(erasure)
        for matcher in self.joiner._matchers.values():
            matcher.obey_erasures()

    def _drain(self):
        self._obey()
        for _ in range(100):
            unread = any(at < len(self.logs[p]) for p, at in self.positions.items())
            if not unread and not self.joiner.has_work():
                return
            self.step()
        raise AssertionError("the joiner never became idle")

    def _append(self, partition, time, key, value, headers=None):
        log = self.logs[partition]
        log.append(Record(*partition, len(log), time, key, value, headers))
