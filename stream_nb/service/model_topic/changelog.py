"""Writing one input partition's counts: a delta for each commit, and now and then a snapshot."""

from stream_nb.common.records import Output
from stream_nb.service.model_topic.records import HEADER, ChunkHeader, Shard

_CHUNK_BYTES = 256 * 1024
_LEAST_BETWEEN_SNAPSHOTS = 16 * 1024


class ChangelogWriter:
    """Reuses its keys, so that compaction keeps the topic small.

    Deltas have the keys 0/delta/0, 0/delta/1 and so on. After a snapshot the numbers start again,
    and new deltas replace those that the snapshot includes.
    """

    def __init__(self, topic: str, model_id: str, partition: int, max_bytes: int) -> None:
        self._topic, self._model_id, self._partition = topic, model_id, partition
        self._chunk_bytes = min(_CHUNK_BYTES, max_bytes // 2)
        self._delta_chunks = 0
        # A new owner does not know which keys are live, so it begins with a snapshot.
        self._bytes_until_snapshot = 0

    def write(self, start: int | None, delta: Shard, shard: Shard) -> list[Output]:
        """`start` is the shard's offset before the delta, or None if it was never stored."""
        outputs = []
        if start is not None:  # even before a snapshot, so that up-to-date readers can skip that
            data = delta.encode()
            outputs += self._chunks("delta", self._delta_chunks, start, delta, data)
            self._delta_chunks += len(outputs)
            self._bytes_until_snapshot -= len(data)
        if self._bytes_until_snapshot <= 0:
            data = shard.encode()
            outputs += self._chunks("snapshot", 0, None, shard, data)
            self._delta_chunks = 0
            self._bytes_until_snapshot = max(len(data), _LEAST_BETWEEN_SNAPSHOTS)
        return outputs

    def _chunks(
        self, kind: str, first_key: int, start: int | None, entry: Shard, data: bytes
    ) -> list[Output]:
        cuts = range(0, len(data), self._chunk_bytes)
        outputs = []
        for chunk, cut in enumerate(cuts):
            header = ChunkHeader(
                format=entry.format,
                model=self._model_id,
                partition=self._partition,
                start=start,
                end=entry.offset,
                chunk=chunk,
                chunks=len(cuts),
            )
            key = f"{self._partition}/{kind}/{first_key + chunk}".encode()
            headers = [(HEADER, header.model_dump_json().encode())]
            outputs.append(
                Output(self._topic, key, data[cut : cut + self._chunk_bytes], headers, 0)
            )
        return outputs
