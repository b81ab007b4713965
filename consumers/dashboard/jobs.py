"""Long reads of Kafka for requests: a few at a time, and only while somebody waits for them."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any

from stream_nb.common.errors import StreamNBError
from stream_nb.operations.why.finding import Progress

from .shapes import Pending

_WORKERS, _MOST_JOBS = 2, 32  # a worker may hold a copy of the model
_ABANDONED_SECONDS = 3


class Job:
    def __init__(self, pool: ThreadPoolExecutor, work: Callable[[Progress], Any]) -> None:
        self.pending = Pending(stage="Waiting for its turn", done=0, total=0)
        self._asked_at = time.monotonic()
        self.result: Future[Any] = pool.submit(self._run, work)

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self._asked_at > _ABANDONED_SECONDS

    async def finishes(self, seconds: float) -> bool:
        self._asked_at = began = time.monotonic()
        while not self.result.done() and self._asked_at - began < seconds:
            await asyncio.sleep(0.02)
            self._asked_at = time.monotonic()
        return self.result.done()

    def _run(self, work: Callable[[Progress], Any]) -> Any:
        self._progress("Starting", 0, 0)
        return work(self._progress)

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self.is_abandoned:
            raise CancelledError
        self.pending = Pending(stage=stage, done=done, total=total)


class Jobs:
    """Only for the event loop's thread."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_WORKERS)
        self._jobs: dict[Hashable, Job] = {}

    def get(self, key: Hashable, work: Callable[[Progress], Any]) -> Job:
        """The job of that key if somebody has just asked for it, else a new one."""
        for old in [old for old, job in self._jobs.items() if job.is_abandoned]:
            self._jobs.pop(old).result.cancel()
        if key not in self._jobs:
            if sum(not job.result.done() for job in self._jobs.values()) >= _MOST_JOBS:
                raise StreamNBError("Too many searches are under way. Try again in a moment.")
            self._jobs[key] = Job(self._pool, work)
        return self._jobs[key]

    def forget(self, key: Hashable) -> None:
        self._jobs.pop(key, None)
