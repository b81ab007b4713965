"""With `time = "@row"`, whoever writes a labelled event gives it its place in the topic.

The place travels in a header. So it holds across partitions, and a retraction can repeat it.
"""

import time

from stream_nb.formats.events.reader import counts_rows
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

_SECONDS_BETWEEN_LOOKS = 0.1


class RowCounter:
    """Counts on from the end of the labelled topic, and keeps up with what others write to it."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        is_needed = counts_rows(settings.model_schema)
        self._partitions = cluster.partitions([settings.topic("labeled")]) if is_needed else []
        self._row, self._next_look = -1, 0.0

    def next(self) -> int | None:
        """The row of the next event, or None if the model does not count rows."""
        if not self._partitions:
            return None
        self._row += 1
        if time.monotonic() >= self._next_look:
            ends = self._cluster.offsets(self._partitions, "end")
            self._row = max(self._row, sum(ends.values()))
            self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return self._row
