"""Turns a step's results into records that Kafka accepts. A refused one would stall the step."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record, oversized
from stream_nb.formats.events.dead_letters import dead_letter, own_key
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from .step import Outcome, Step


@dataclass(frozen=True)
class Outbox:
    role: str
    group: str
    dead_letters: str
    max_bytes: int
    compacted: Collection[str]
    """The topics that refuse a record without a key."""

    @classmethod
    def of(cls, cluster: Cluster, settings: Settings, step: Step, max_bytes: int) -> Self:
        keyless = {"predictions", "dead_letters"}.intersection((*step.writes, "dead_letters"))
        topics = map(settings.topic, keyless)
        compacted = {name for name in topics if "compact" in cluster.config(name)["cleanup.policy"]}
        group, dead_letters = step.group, settings.topic("dead_letters")
        return cls(step.role, group, dead_letters, max_bytes, compacted)

    def sendable(self, outcome: Outcome) -> list[Output]:
        """The outputs and the dead letters. An output that is too large becomes a dead letter."""
        outputs, unsent = outcome.outputs, set()
        for output in outputs if self.compacted else ():
            if output.key is None and output.source and output.topic in self.compacted:
                output.key = _own_key(output.source)
        for output in oversized(outputs, self.max_bytes):
            if output.source:
                detail = f"its result has {output.size():,} bytes; Kafka takes {self.max_bytes:,}"
                outcome.rejected.append((output.source, BadEvent("too-large", detail)))
                unsent.add(id(output))
        if unsent:
            outputs = [output for output in outputs if id(output) not in unsent]
        return outputs + [self._dead_letter(*why) for why in outcome.rejected]

    def _dead_letter(self, record: Record, error: BadEvent) -> Output:
        needs_key = record.key is None and self.dead_letters in self.compacted
        key = _own_key(record) if needs_key else b""
        letter = dead_letter(
            self.dead_letters, record, error, self.role, self.max_bytes - len(key), self.group
        )
        letter.key = key or letter.key
        return letter


def _own_key(record: Record) -> bytes:
    return own_key(record.topic, record.partition, record.offset)
