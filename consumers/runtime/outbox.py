"""Turns a step's results into records that Kafka accepts. A refused one would stall the step."""

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Record, oversized
from stream_nb.formats.events.dead_letters import dead_letter, own_key
from stream_nb.transport.cluster import Cluster

from .step import Outcome, Step


class Outbox:
    def __init__(self, cluster: Cluster, step: Step, max_bytes: int) -> None:
        self._step, self._max_bytes = step, max_bytes
        self._dead_letters = step.settings.topic("dead_letters")
        keyless = {"predictions", "dead_letters"}.intersection((*step.writes, "dead_letters"))
        topics = map(step.settings.topic, keyless)
        policies = {topic: cluster.config(topic).get("cleanup.policy", "") for topic in topics}
        self._compacted = {topic for topic, policy in policies.items() if "compact" in policy}
        """The topics that refuse a record without a key."""

    def sendable(self, outcome: Outcome) -> list[Output]:
        """The outputs and the dead letters. An output that is too large becomes a dead letter."""
        outputs, max_bytes, unsent = outcome.outputs, self._max_bytes, set()
        for output in outputs if self._compacted else ():
            if output.key is None and output.source and output.topic in self._compacted:
                output.key = _own_key(output.source)
        for output in oversized(outputs, max_bytes):
            if output.source:
                detail = f"its result has {output.size():,} bytes; Kafka takes {max_bytes:,}"
                outcome.rejected.append((output.source, BadEvent("too-large", detail)))
                unsent.add(id(output))
        if unsent:
            outputs = [output for output in outputs if id(output) not in unsent]
        return outputs + [self._dead_letter(*why) for why in outcome.rejected]

    def _dead_letter(self, record: Record, error: BadEvent) -> Output:
        needs_key = record.key is None and self._dead_letters in self._compacted
        key = _own_key(record) if needs_key else b""
        step, room = self._step, self._max_bytes - len(key)
        letter = dead_letter(self._dead_letters, record, error, step.role, room, step.group)
        letter.key = key or letter.key
        return letter


def _own_key(record: Record) -> bytes:
    return own_key(record.topic, record.partition, record.offset)
