"""Pacing a consumer's work: the size of batches and transactions, and when chores are done."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from math import inf

from stream_nb.common.records import Partition, Record
from stream_nb.transport.interface import Reader

from .step import Offsets, Step

Polled = tuple[list[Record], Offsets]
"""Records, and the offsets that follow them."""

MOST_BYTES = 4 * 2**20
_TRANSACTION_SECONDS = 0.4  # far below its timeout, far above the cost of a commit
_FIRST = 250
_LONGEST_WAIT_SECONDS = 60
_REST = 10  # A chore rests for this many times as long as it took.


class BatchSize:
    """How many records a batch may have. Larger is quicker, until a transaction might time out."""

    def __init__(self, transaction_timeout: float, largest: int = Step.largest_batch) -> None:
        self.limit, self.largest, self._slow = _FIRST, largest, transaction_timeout / 4
        self._halved_at: float | None = None
        """If the limit was just halved: how long the batch before that took."""
        self._fixed_cost = 0.0

    def adapt(self, size: int, seconds: float) -> None:
        halved_at, self._halved_at = self._halved_at, None
        if halved_at and size == self.limit and seconds > 0.8 * halved_at:
            self._fixed_cost = seconds  # the cost is for each batch, so small ones only add to it
        # The time may double with the size, but must stay clear of the timeout.
        slow = min(self._slow + self._fixed_cost, 3 * self._slow)
        if seconds > slow and size > 1:
            self.limit, self._halved_at = size // 2, seconds
        elif size == self.limit and 2 * seconds - self._fixed_cost < slow:
            self.limit = min(self.largest, 2 * self.limit)


class Batches:
    """No batch has more than `MOST_BYTES`, unless it is one record. The rest waits for the next."""

    def __init__(self, reader: Reader, size: BatchSize, most_events: Callable[[], int]) -> None:
        self._reader, self._size, self._most_events = reader, size, most_events
        self._waiting: list[Record] = []
        self._began = 0.0
        self._backlog = False

    def take(self, timeout: float) -> list[Record]:
        limit = max(1, min(self._size.limit, self._most_events()))
        records = self._waiting or self._reader.poll(timeout, limit)
        sizes = [len(record.value or b"") for record in records]
        if sum(sizes) > MOST_BYTES:
            limit = min(limit, max(1, bisect_right(list(accumulate(sizes)), MOST_BYTES)))
        records, self._waiting = records[:limit], records[limit:]
        self._backlog = len(records) == limit
        return records

    def positions(self) -> Offsets:
        """The offsets that follow the records taken so far."""
        waiting = {Partition(r.topic, r.partition): r.offset for r in reversed(self._waiting)}
        return self._reader.positions() | waiting

    def starting_with(self, records: list[Record]) -> Iterator[Polled]:
        """The batches of one transaction."""
        self._began = time.monotonic()
        while True:
            taken = time.monotonic()
            yield records, self.positions()
            self._size.adapt(len(records), time.monotonic() - taken)
            more = self._backlog or len(records) > 2 * _FIRST
            if not more or self._elapsed() > _TRANSACTION_SECONDS:
                return
            records = self.take(0.005)

    def rest(self, pace: float) -> None:
        """Wait for more records, so that a slow stream does not cost a commit for each one."""
        if not self._backlog:
            time.sleep(max(0.0, pace - self._elapsed()))

    def _elapsed(self) -> float:
        return time.monotonic() - self._began


class Chore:
    """Paces costly work that can wait for a pause in the input, though not for over a minute."""

    def __init__(self) -> None:
        self.is_urgent = False
        """Whether the process exits at the next pause, so that the work cannot rest first."""
        self._rests_until, self._needed_since = 0.0, inf

    def is_due(self, is_needed: bool, is_idle: bool) -> bool:
        now = time.monotonic()
        self._needed_since = min(now, self._needed_since) if is_needed else inf
        has_waited = is_idle or now - self._needed_since > _LONGEST_WAIT_SECONDS
        return is_needed and has_waited and (self.is_urgent or now >= self._rests_until)

    @contextmanager
    def doing(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
