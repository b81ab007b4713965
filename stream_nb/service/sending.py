"""Sending events, for `replay` and the Python client."""

from stream_nb.common.records import Output
from stream_nb.service.preparing import Preparer
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable

_UNCONFIRMED_RECORDS = 10_000
_UNCONFIRMED_BYTES = 16 * 2**20


class Sender(Closable):
    """Sends to the topic of one role. Of the `sent` records, Kafka has `confirmed` the first."""

    def __init__(self, cluster: Cluster, settings: Settings, role: str) -> None:
        self.topic = ensure_topics(cluster, settings, [role])[role]
        self.sent = self.confirmed = 0
        self.reached: set[str] = set()
        max_bytes = cluster.max_bytes([self.topic.name])
        self.prepare = Preparer(settings, role, max_bytes).prepare
        self._writer = cluster.writer(max_bytes)
        self._unconfirmed_bytes = 0

    def send(self, output: Output) -> None:
        self._writer.send([output])
        self.sent += 1
        self.reached.add(output.topic)
        self._unconfirmed_bytes += len(output.value or b"")
        many = self.sent - self.confirmed >= _UNCONFIRMED_RECORDS
        if many or self._unconfirmed_bytes >= _UNCONFIRMED_BYTES:
            self.flush()

    def flush(self) -> None:
        self._writer.flush()
        self.confirmed, self._unconfirmed_bytes = self.sent, 0

    def close(self) -> None:
        self._writer.close()
