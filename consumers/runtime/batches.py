"""Sizing transactions: several batches under a backlog, otherwise whatever has arrived."""

import time
from collections.abc import Iterator

from stream_nb.common.records import Record
from stream_nb.transport.interface import Reader

from .step import Offsets

Polled = tuple[list[Record], Offsets]
"""Records, and the offsets that follow them."""

_TRANSACTION_SECONDS = 0.4  # far below its timeout, far above the cost of a commit
# Larger batches fall out of the processor's cache, so a transaction takes several instead.
_SMALLEST, _FIRST, _LARGEST = 10, 250, 1000


class Batches:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._limit = _FIRST
        self._began = 0.0
        self._backlog = False

    def first(self, timeout: float) -> list[Record]:
        return self._reader.poll(timeout, self._limit)

    def starting_with(self, records: list[Record]) -> Iterator[Polled]:
        """The batches of one transaction."""
        self._began = time.monotonic()
        while True:
            taken = time.monotonic()
            yield records, self._reader.positions()
            self._backlog = len(records) == self._limit
            self._adapt(len(records), time.monotonic() - taken)
            if len(records) <= _LARGEST // 2 or self._elapsed() > _TRANSACTION_SECONDS:
                return
            records = self._reader.poll(0.005, self._limit)

    def rest(self, pace: float) -> None:
        """Wait for more records, so that a slow stream does not cost a commit for each one."""
        if not self._backlog:
            time.sleep(max(0.0, pace - self._elapsed()))

    def _adapt(self, size: int, seconds: float) -> None:
        """Halve the batch size after a slow batch, and double it after a quick, full one."""
        if seconds > _TRANSACTION_SECONDS and size > self._limit // 2:
            self._limit = max(_SMALLEST, self._limit // 2)
        elif seconds < _TRANSACTION_SECONDS / 3 and self._backlog:
            self._limit = min(_LARGEST, self._limit * 2)

    def _elapsed(self) -> float:
        return time.monotonic() - self._began
