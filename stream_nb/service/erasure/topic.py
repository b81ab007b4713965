"""The topic that lists the erasures. It goes with the labelled topic, so all its models find it."""

import time

import msgspec

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output, Record
from stream_nb.formats.stored.versions import Damaged, decode, format_of
from stream_nb.service.erasure.rules import Erasure, Erasures
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import PatientFollower
from stream_nb.transport.scan import KeepAlive

LOOK_SECONDS = 0.5
"""No process acts on a list that it read longer ago."""


def erasure_record(settings: Settings, erasure: Erasure) -> Output:
    """No key is used twice, so compaction keeps the order."""
    key = erasure.name + ("/let-in" if erasure.let_in else "")
    return Output(settings.topic("erasures"), key.encode(), msgspec.json.encode(erasure), None, 0)


class ErasureFollower(PatientFollower):
    def __init__(self, cluster: Cluster, settings: Settings, erasures: Erasures) -> None:
        super().__init__(cluster, settings.topic("erasures"), self._add)
        self._erasures, self._due = erasures, 0.0

    def refresh(self, keep_alive: KeepAlive = lambda: None) -> None:
        if time.monotonic() >= self._due:
            began = time.monotonic()
            self.catch_up("end", keep_alive)
            self._due = began + LOOK_SECONDS

    def _add(self, record: Record) -> None:
        where = f"The topic {record.topic}"
        try:
            format_of(record.value or b"", where)
            self._erasures.add(decode(Erasure, record.value or b""))
        except Damaged as damage:
            raise StreamNBError(
                f"{where} is corrupt at offset {record.offset} ({damage})."
            ) from None


def read_erasures(cluster: Cluster, settings: Settings) -> Erasures:
    erasures = Erasures()
    with ErasureFollower(cluster, settings, erasures) as follower:
        follower.refresh()
    return erasures
