"""Each caller's transform runs in a thread of its own, so one that hangs holds up nobody else."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from fastapi import HTTPException

from stream_nb.common.errors import BadEvent

from .server import MOST_CONNECTIONS

log = logging.getLogger(__name__)

T = TypeVar("T")
PATIENCE_SECONDS = 10
_threads = threading.BoundedSemaphore(2 * MOST_CONNECTIONS)


async def in_own_thread(transform: Callable[[], T]) -> T:
    """Await the result. A thread cannot be ended, so one that takes too long is left behind."""
    if not _threads.acquire(blocking=False):
        raise HTTPException(503, "Too many calls of the transform hang. Restart the server.")
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(transform())
        except Exception as error:
            result.set_exception(error)
        finally:
            _threads.release()

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(result), PATIENCE_SECONDS)
    except TimeoutError:
        detail = f"the transform did not return in {PATIENCE_SECONDS} s"
        log.warning("On an event for /predict, %s.", detail)
        raise BadEvent("transform", detail) from None
    except asyncio.CancelledError:
        raise HTTPException(503, "The server is stopping.") from None
