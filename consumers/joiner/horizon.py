"""Up to what time everything that could match has reached this joiner."""

from collections.abc import Mapping

from consumers.joiner.restoring import QUEUE
from consumers.session import Session
from consumers.step import Offsets
from stream_nb.joining.clock import Input, slowest_time
from stream_nb.joining.marks import Marks
from stream_nb.settings import Settings
from stream_nb.status import group_positions, lag
from stream_nb.times import now_in_ms
from stream_nb.transport.follower import Follower
from stream_nb.transport.interface import Partition


class Horizon:
    """Any joiner may read the inputs, so their time comes from the marks that all commit."""

    def __init__(self, session: Session, settings: Settings, follower: Follower, marks: Marks):
        self.time = 0
        self._session, self._settings = session, settings
        self._follower, self._marks = follower, marks
        self._quiet = round(1000 * (settings.joiner.quiet or min(60, settings.joiner.window)))
        self._began = now_in_ms()
        self._pending: tuple[int, Offsets] | None = None

    def advance(self, queue: Offsets) -> None:
        """`queue` is how far this joiner has matched in its partitions."""
        self._settle(queue)
        if not self._pending:
            self._follower.catch_up("stable", self._session.keep_alive)
            inputs = [self._input("predictions"), self._input("labels")]
            time = slowest_time(inputs, self._quiet, watched=now_in_ms() - self._began)
            # What the marks cover was in the queue before they were committed.
            self._pending = time, self._session.cluster.offsets(queue, "end")
            self._settle(queue)

    def all_is_read(self) -> bool:
        """Whether the joiners between them have come to the end of everything."""
        self._follower.catch_up("end", self._session.keep_alive)
        return not any(any(self._behind(r).values()) for r in ("predictions", "labels", QUEUE))

    def _settle(self, queue: Offsets) -> None:
        if self._pending and all(queue[p] >= end for p, end in self._pending[1].items()):
            self.time, self._pending = max(self.time, self._pending[0]), None

    def _input(self, role: str) -> Input:
        behind, now = self._behind(role), now_in_ms()
        marks = [self._marks.get((role, partition.number)) for partition in behind]
        silence = now - max(mark.read_at if mark else now for mark in marks)
        if not self._session.options.until_idle:
            silence = min(silence, now - self._began)  # after an outage, producers need a moment
        if role == "predictions" and silence >= self._quiet and self._scorers_lag():
            silence = 0
        return Input([mark.time if mark else 0 for mark in marks], [*behind.values()], silence)

    def _behind(self, role: str) -> Mapping[Partition, bool]:
        ends = self._session.cluster.offsets(self._session.topics[role].partitions, "stable")
        marks = {partition: self._marks.get((role, partition.number)) for partition in ends}
        return {p: not mark or mark.offset < ends[p] for p, mark in marks.items()}

    def _scorers_lag(self) -> bool:
        cluster = self._session.cluster
        return lag(cluster, group_positions(cluster, self._settings, "scorer")) > 0
