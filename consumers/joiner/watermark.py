"""Up to what time everything that could match has reached this joiner."""

from stream_nb.common.times import now_in_ms
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.clock import Input, slowest_time
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.service.status import group_positions
from stream_nb.transport.follower import End, Follower

from ..runtime.session import Session
from ..runtime.step import Offsets


class Watermark:
    """Any joiner may read the inputs, so their time comes from the checkpoints that all commit."""

    def __init__(
        self, session: Session, settings: Settings, follower: Follower, checkpoints: Checkpoints
    ):
        self.time = 0
        self._session, self._settings = session, settings
        self._follower, self._checkpoints = follower, checkpoints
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
            # What the checkpoints cover was in the queue before they were committed.
            self._pending = time, self._session.cluster.offsets(queue, "end")
            self._settle(queue)

    def all_is_read(self) -> bool:
        """Whether the joiners between them have come to the end of everything."""
        self._follower.catch_up("end", self._session.keep_alive)
        roles = CONSUMER_INPUTS["joiner"]
        return not any(any(self._behind(role, "stable").values()) for role in roles)

    def _settle(self, queue: Offsets) -> None:
        if self._pending and all(queue[p] >= end for p, end in self._pending[1].items()):
            self.time, self._pending = max(self.time, self._pending[0]), None

    def _input(self, role: str) -> Input:
        # In this order, so that a prediction is seen either as still to come or as unread.
        awaited = self._unscored() if role == "predictions" else set()
        behind, now = self._behind(role, "end"), now_in_ms()
        checkpoints = [self._checkpoints.get((role, number)) for number in behind]
        silence = now - max(checkpoint.read_at if checkpoint else now for checkpoint in checkpoints)
        if not self._session.options.until_idle:
            silence = min(silence, now - self._began)  # after an outage, producers need a moment
        times = [checkpoint.time if checkpoint else 0 for checkpoint in checkpoints]
        return Input(times, [unread or p in awaited for p, unread in behind.items()], silence)

    def _behind(self, role: str, place: End) -> dict[int, bool]:
        ends = self._session.cluster.offsets(self._session.topics[role].partitions, place)
        checkpoints = {
            partition: self._checkpoints.get((role, partition.number)) for partition in ends
        }
        return {
            p.number: not checkpoint or checkpoint.offset < ends[p]
            for p, checkpoint in checkpoints.items()
        }

    def _unscored(self) -> set[int]:
        """The partitions of predictions that the scorers have yet to write to."""
        cluster, size = self._session.cluster, self._session.topics["predictions"].size
        scored = group_positions(cluster, self._settings, "scorer")
        ends = cluster.offsets(scored, "stable")
        return {p.number % size for p, offset in scored.items() if offset < ends[p]}
