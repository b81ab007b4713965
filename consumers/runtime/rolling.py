"""After an erasure, Kafka must be made to clean the records that held the data.

It never cleans a topic's newest segment, and begins a new one only for a record whose timestamp
is a segment's span after that segment's first. So a quiet topic would keep the data for ever.
"""

import logging
import time
from collections.abc import Sequence

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import ROLL_KEY, Output
from stream_nb.common.times import now_in_ms
from stream_nb.service.topics import FORGETFUL
from stream_nb.transport.cluster import Topic

from .session import Session

log = logging.getLogger(__name__)
_MARGIN_MS = 1000


class Roller:
    """Sends a tombstone that is dated a span ahead, so that each partition rolls at once.

    The newest segment may itself begin with such a tombstone, so another follows a span later.
    """

    def __init__(self, session: Session, roles: Sequence[str]) -> None:
        self._session, self._topics = session, [session.topics[role] for role in roles]
        self._erasures = 0
        self._again_at: dict[Topic, float] = {}

    def poll(self, erasures: int) -> None:
        """Call it when so many erasures are obeyed and committed."""
        if erasures > self._erasures:
            self._erasures = erasures
            self._again_at = {topic: self._roll(topic) for topic in self._topics}
        for topic in [topic for topic, due in self._again_at.items() if time.monotonic() > due]:
            self._roll(topic)
            del self._again_at[topic]

    def _roll(self, topic: Topic) -> float:
        """Returns when, by the monotonic clock, the next tombstone is sure to roll the topic."""
        cluster = self._session.cluster
        config = cluster.config(topic.name)
        limits = {key: int(config.get(key, limit)) for key, limit in FORGETFUL.items()}
        if config.get("cleanup.policy") == "delete":
            del limits["max.compaction.lag.ms"]
        if too_high := {key: FORGETFUL[key] for key in limits if limits[key] > FORGETFUL[key]}:
            try:
                cluster.set_config(topic.name, too_high)
            except StreamNBError as error:
                wanted = " and ".join(f"{key}={limit}" for key, limit in too_high.items())
                log.warning(
                    "%s keeps erased data for longer until you set %s. %s",
                    topic.name,
                    wanted,
                    error,
                )
        span = min((limits | too_high).values()) + _MARGIN_MS
        allowed = int(config.get("message.timestamp.after.max.ms", span)) - _MARGIN_MS // 2
        dated = now_in_ms() + max(0, min(span, allowed))
        self._session.write_at_once(
            [Output(topic.name, ROLL_KEY, None, None, n, time=dated) for n in range(topic.size)]
        )
        return time.monotonic() + (span + _MARGIN_MS) / 1000
