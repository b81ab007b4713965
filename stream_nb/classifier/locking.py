"""Lets threads share one classifier."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Lock:
    """Stored pickles name this class, so it keeps its name and its place."""

    def __init__(self) -> None:
        self.held = threading.RLock()


def locked(method: Method) -> Method:
    """Makes a method hold its object's `_lock`."""

    @wraps(method)
    def with_lock(self: Any, *arguments: Any, **options: Any) -> Any:
        with self._lock.held:
            return method(self, *arguments, **options)

    return cast(Method, with_lock)
