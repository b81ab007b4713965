"""The watermark: the time up to which every prediction and label has reached this joiner."""

from collections.abc import Sequence
from dataclasses import dataclass

from stream_nb.common.times import now_in_ms
from stream_nb.operations.status import group_positions
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.transport.follower import End, Follower

from ..runtime.session import Session
from ..runtime.step import Offsets


@dataclass(frozen=True)
class Input:
    times: Sequence[int]
    """The stream time of each partition: the highest timestamp read from it."""
    behind: Sequence[bool]
    """Whether each partition has unread records."""
    silence: int
    """How long ago the last record was read, in milliseconds like all times here."""


def slowest_time(inputs: Sequence[Input], quiet: int, watched: int) -> int:
    """The stream time of the slowest input, which the watermark follows.

    An input is at its slowest partition with unread records, or else at its highest timestamp:

    >>> busy = Input(times=[90, 80], behind=[True, False], silence=0)
    >>> slow = Input(times=[50, 70], behind=[False, False], silence=20)
    >>> slowest_time([busy, slow], quiet=30, watched=5)
    70

    An input that is fully read and has been silent for `quiet` is idle, and is ignored:

    >>> slowest_time([busy, slow], quiet=10, watched=5)
    90

    When all are idle, time follows the wall clock, but only for as long as this process has
    `watched` them, so that downtime closes no windows:

    >>> slowest_time([slow], quiet=10, watched=5)
    75
    """
    times = []
    for source in inputs:
        if unread := [time for time, behind in zip(source.times, source.behind) if behind]:
            times.append(min(unread))
        elif source.silence < quiet:
            times.append(max(source.times))
    if times:
        return min(times)
    latest = max(max(source.times) for source in inputs)
    return latest + min(watched, *(source.silence for source in inputs))


class WatermarkTracker:
    """Works the watermark out from the checkpoints of all joiners, which share the inputs.

    If the inputs have been read up to 12:00, a label of 11:59 may still be in the queue. So 12:00
    stays pending until this joiner has read the queue up to where it ended at that moment.
    """

    def __init__(
        self, session: Session, settings: Settings, follower: Follower, checkpoints: Checkpoints
    ):
        self._watermark = 0
        self._session, self._settings = session, settings
        self._follower, self._checkpoints = follower, checkpoints
        self._quiet = round(1000 * (settings.joiner.quiet or min(60, settings.joiner.window)))
        self._grace = round(1000 * settings.joiner.grace_seconds)
        self._began = now_in_ms()
        self._pending: tuple[int, Offsets] | None = None

    def advance(self, queue: Offsets) -> int:
        """The watermark, given how far this joiner has read its partitions of the queue."""
        self._confirm_pending(queue)
        if not self._pending:
            self._follower.catch_up("stable", self._session.keep_alive)
            inputs = [self._input("predictions"), self._input("labels")]
            time = slowest_time(inputs, self._quiet, watched=now_in_ms() - self._began)
            # A label may be uploaded long after its timestamp, and behind labels with later ones.
            time -= self._grace
            # Asked after the checkpoints were read, so these ends cover all that they count.
            self._pending = time, self._session.cluster.offsets(queue, "end")
            self._confirm_pending(queue)
        return self._watermark

    def all_is_read(self) -> bool:
        """Whether the joiners together have read all of the inputs and the queue."""
        self._follower.catch_up("end", self._session.keep_alive)
        roles = CONSUMER_INPUTS["joiner"]
        return not any(any(self._behind(role, "stable").values()) for role in roles)

    def _confirm_pending(self, queue: Offsets) -> None:
        if self._pending and all(queue[p] >= end for p, end in self._pending[1].items()):
            self._watermark, self._pending = max(self._watermark, self._pending[0]), None

    def _input(self, role: str) -> Input:
        # The scorers first: a prediction written in between then counts as awaited or as unread.
        awaited = self._unscored() if role == "predictions" else set()
        behind, now = self._behind(role, "end"), now_in_ms()
        checkpoints = [self._checkpoints.get((role, number)) for number in behind]
        silence = now - max(checkpoint.read_at if checkpoint else now for checkpoint in checkpoints)
        if not self._session.options.until_idle:
            silence = min(silence, now - self._began)  # after an outage, producers need a moment
        times = [checkpoint.time if checkpoint else 0 for checkpoint in checkpoints]
        return Input(times, [unread or p in awaited for p, unread in behind.items()], silence)

    def _behind(self, role: str, place: End) -> dict[int, bool]:
        """For each partition of a topic, whether it has records that no joiner has read."""
        ends = self._session.cluster.offsets(self._session.topics[role].partitions, place)
        behind = {}
        for partition, end in ends.items():
            checkpoint = self._checkpoints.get((role, partition.number))
            behind[partition.number] = not checkpoint or checkpoint.offset < end
        return behind

    def _unscored(self) -> set[int]:
        """The partitions of predictions that the scorers have yet to write to."""
        cluster, size = self._session.cluster, self._session.topics["predictions"].size
        scored = group_positions(cluster, self._settings, "scorer", self._settings.group("scorer"))
        ends = cluster.offsets(scored, "stable")
        return {p.number % size for p, offset in scored.items() if offset < ends[p]}
