"""Writing one input partition's counts: a delta for each commit, and now and then a snapshot."""

from stream_nb.common.records import Output
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.service.model_topic.records import HEADER, ChunkHeader, Delta
from stream_nb.service.model_topic.store import ModelStore

_CHUNK_BYTES = 256 * 1024
_LEAST_BETWEEN_SNAPSHOTS = 16 * 1024


class ChangelogWriter:
    """Reuses its keys, so that compaction keeps the topic small.

    Deltas have the keys 0/delta/0, 0/delta/1 and so on. After a snapshot the numbers start again,
    and new deltas replace those that the snapshot includes.
    """

    def __init__(self, topic: str, store: ModelStore, partition: int, max_bytes: int) -> None:
        self._topic, self._store, self._partition = topic, store, partition
        self._chunk_bytes = min(_CHUNK_BYTES, max_bytes // 2)
        self._delta_chunks = self._bytes_until_snapshot = 0  # A new owner begins with a snapshot.
        self._keys = dict(store.keys[partition])
        self.needs_purge = bool(self._superseded()) if partition in store.shards else False
        """Whether records may hold retracted values. A new owner cannot tell, and assumes so."""

    def write(self, start: int | None, delta: Delta) -> list[Output]:
        """`start` is the shard's offset before the delta, or None if it was never stored."""
        outputs = []
        if start is not None:  # A delta precedes even a snapshot, so that readers can skip that.
            data = delta.encode()
            outputs += self._chunks("delta", self._delta_chunks, start, delta, data)
            self._delta_chunks += len(outputs)
            self._bytes_until_snapshot -= len(data)
        return outputs + self._snapshot() if self._bytes_until_snapshot <= 0 else outputs

    def rewrite(self) -> list[Output]:
        """Writes a change that no delta can hold, and leaves nothing of what was before it."""
        earlier, self._keys = self._keys, {}
        snapshot = self._snapshot()
        return snapshot + self._deleting([key for key in earlier if key not in self._keys])

    def purge(self) -> list[Output]:
        """Leaves the latest snapshot as the only data, by deleting all other keys."""
        latest = self._keys.get(self._key("snapshot", 0))
        snapshot = [] if latest and self._is_current(latest) else self._snapshot()
        return snapshot + self._deleting(self._superseded())

    def _deleting(self, superseded: list[bytes]) -> list[Output]:
        self.needs_purge = False
        for key in superseded:
            self._keys.pop(key, None)
        return [Output(self._topic, key, None, [], 0) for key in superseded]

    def _superseded(self) -> list[bytes]:
        """The keys that hold data, other than those of an up-to-date snapshot."""
        return [key for key, header in self._keys.items() if not self._is_current(header)]

    def _is_current(self, header: ChunkHeader) -> bool:
        shard = self._store.shards[self._partition]
        return header.start is None and (header.end, header.erasures) == shard.reached

    def _snapshot(self) -> list[Output]:
        snapshot = self._store.shards[self._partition].snapshot()
        data, self._delta_chunks = snapshot.encode(), 0
        self._bytes_until_snapshot = max(len(data), _LEAST_BETWEEN_SNAPSHOTS)
        return self._chunks("snapshot", 0, None, snapshot, data)

    def _chunks(
        self, kind: str, first_key: int, start: int | None, entry: Delta, data: bytes
    ) -> list[Output]:
        cuts, outputs = range(0, len(data), self._chunk_bytes), []
        for chunk, cut in enumerate(cuts):
            key = self._key(kind, first_key + chunk)
            self._keys[key] = ChunkHeader(
                format=FORMAT,
                model=self._store.schema.model_id,
                partition=self._partition,
                start=start,
                end=entry.offset,
                chunk=chunk,
                chunks=len(cuts),
                erasures=len(self._store.shards[self._partition].obeyed),
            )
            header = HEADER, self._keys[key].model_dump_json(exclude_defaults=True).encode()
            value = data[cut : cut + self._chunk_bytes]
            outputs.append(Output(self._topic, key, value, [header], 0))
        return outputs

    def _key(self, kind: str, number: int) -> bytes:
        return f"{self._partition}/{kind}/{number}".encode()
