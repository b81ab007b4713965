"""A session is one set of Kafka clients.

After a Kafka error it may be unknown whether the last transaction committed. So the loop discards
the session and the step's state, and restores both from Kafka.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Output
from stream_nb.service.topics import ids_differ
from stream_nb.transport.cluster import Cluster, Place, Topic
from stream_nb.transport.interface import Assignment, Member, Writer


class Rebalanced(Exception):
    """The group has rebalanced, so the step must restore for its new partitions."""


class Stopped(Exception):
    """The process is to end, with everything that it processed committed."""


@dataclass(frozen=True)
class Options:
    until_idle: bool = False
    start: Place = "first"
    accept_lost_input: bool = False
    with_gauges: bool = False
    """Whether to update the gauges, which costs requests to Kafka."""
    accept_copied_topics: bool = False
    only_erases: bool = False
    """Whether to obey the erasures and then exit, without reading any input."""
    stop: threading.Event = field(default_factory=threading.Event)


class Connection(NamedTuple):
    """What a step has before it joins its group."""

    options: Options
    cluster: Cluster
    cleanup: ExitStack
    """Closes what a step has opened when the session ends."""
    keep_alive: Callable[[], None]
    """Call it while waiting. It raises `Stopped`."""


@dataclass
class Session:
    options: Options
    cluster: Cluster
    topics: dict[str, Topic]
    """The topics that the step uses, by their role."""
    member: Member
    writer: Writer
    max_bytes: int
    on_progress: Callable[["Session"], None]
    assignment: Assignment | None = None
    _checked_at: float = 0.0

    def join(self) -> Assignment:
        self.assignment = None
        while (assignment := self._poll_group()) is None:
            pass
        self.assignment = assignment
        return assignment

    def keep_alive(self) -> None:
        """Call this while waiting, to stay in the group. Raises `Rebalanced` or `Stopped`."""
        if self._poll_group() is not self.assignment:
            raise Rebalanced

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
        self.keep_alive()

    def write_at_once(self, outputs: Sequence[Output]) -> None:
        """Write outside any transaction, so that nothing fences it or takes it back."""
        with self.cluster.writer(self.max_bytes) as writer:
            writer.send(outputs)
            writer.flush()

    def check_topics(self) -> None:
        """Raise if a topic was re-created or has grown, which a Kafka client would not notice."""
        now = self.cluster.topics(topic.name for topic in self.topics.values())
        self._checked_at = time.monotonic()
        require_same_topics(self.topics, now)
        if any(now[topic.name].size != topic.size for topic in self.topics.values()):
            raise KafkaTrouble("Partitions were added.")

    def _poll_group(self) -> Assignment | None:
        self.on_progress(self)
        if self.options.stop.is_set():
            raise Stopped
        if time.monotonic() - self._checked_at > 2:  # also how an idle process sees an outage
            self.check_topics()
        return self.member.poll()


def require_same_topics(before: dict[str, Topic], now: dict[str, Topic]) -> None:
    for topic in before.values():
        if topic.name not in now or ids_differ(topic.id, now[topic.name].id):
            raise StreamNBError(
                f"The topic {topic.name} was deleted or re-created while in use, so its offsets "
                "mean nothing now. Start this process again if that was intended."
            )
