"""Seeded events with unique ids, a few of them bad, from a plain producer."""

import random
from itertools import count

SCHEMA = """
label = "y"
[attributes]
colour = "category"
shape = "category"
"""
PLAIN_SCHEMA = "calibrate = false" + SCHEMA


class Workload:
    def __init__(self, project, seed=0, shapes=5, partitions=3, tenants=0):
        self._project, self._random, self._shapes = project, random.Random(seed), shapes
        self._ids, self._tenants = count(), tenants
        self._producer = project.kafka.producer(sticky_partitioning_linger_ms=0)
        self.sent = 0
        self._scored = []
        for role in ("labeled", "unlabeled", "labels"):
            project.kafka.create(project.topic(role), partitions, retention_ms=-1)

    def event(self):
        rng, number = self._random, next(self._ids)
        if number % 211 == 210:
            return f"broken {number}".encode()
        label = rng.choice("aabc")
        colour = rng.choice([label, label, "red", "blue"])
        return {
            **self._named(number),
            "colour": colour,
            "shape": f"s{rng.randrange(self._shapes)}",
            "y": label,
        }

    def send(self, events, *roles):
        for role in roles or ("labeled", "unlabeled"):
            batch = [self.event() for _ in range(events)]
            self._project.kafka.send(self._project.topic(role), batch, self._producer)
            self.sent += events
            if role == "unlabeled":
                self._scored += [event["id"] for event in batch if isinstance(event, dict)]

    def send_labels(self, labels):
        """For recent unlabelled events, so that many are repeats and corrections. Unkeyed.

        Withdrawals follow, some of them for events that have no label yet.
        """
        names = self._random.choices(self._scored[-2 * labels :], k=labels)
        batch = [self._named(name) | {"y": self._random.choice("aabc")} for name in names]
        self._project.kafka.send(self._project.topic("labels"), [*batch, b"?"], self._producer)
        withdrawn = self._random.choices(self._scored[-2 * labels :], k=labels // 8)
        self._project.kafka.send(
            self._project.topic("labels"),
            list(map(self._named, withdrawn)),
            self._producer,
            headers={"stream-nb-retract": b""},
        )
        self.sent += labels + 1 + len(withdrawn)

    def for_calls(self, events):
        """Events that the caller takes to `serve`. They may get labels like any others."""
        batch = [event for _ in range(events) if isinstance(event := self.event(), dict)]
        self._scored += [event["id"] for event in batch]
        self.sent += len(batch)
        return batch

    def _named(self, number):
        return {"id": number} | ({"org": f"t{number % self._tenants}"} if self._tenants else {})

    def open_transaction(self, events, name):
        """A producer that has written to both inputs and has yet to commit or abort."""
        producer = self._project.kafka.producer(transactional_id=f"{self._project.name}-{name}")
        producer.init_transactions(60)
        producer.begin_transaction()
        for role in ("labeled", "unlabeled"):
            batch = [self.event() for _ in range(events)]
            self._project.kafka.send(self._project.topic(role), batch, producer)
        return producer
