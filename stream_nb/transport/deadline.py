"""Deadlines for client calls that have none of their own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from stream_nb.common.errors import KafkaTrouble

T = TypeVar("T")


def by_deadline(seconds: float, action: Callable[[], T], who: str = "Kafka") -> T:
    """After a timeout the call may still be running, so its client must be dropped."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(action())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return result.result(seconds)
    except TimeoutError:
        raise KafkaTrouble(f"{who} did not answer within {seconds:g} s.") from None


def close_quietly(close: Callable[[], object]) -> None:
    with suppress(Exception):  # the client may be dropped because it is broken
        by_deadline(3, close)
