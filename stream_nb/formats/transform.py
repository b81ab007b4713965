"""The user's own function, which derives fields and filters events."""

from collections.abc import Callable, Mapping
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.times import ROW_NUMBER
from stream_nb.formats.codecs.json import decode, encode
from stream_nb.formats.events import Event


class Transform:
    def __init__(self, function: Callable[[Event], Any]) -> None:
        self._function = function

    def __call__(self, event: Event) -> Event | None:
        """None if the event is to be skipped. Whatever the function raises is a `BadEvent`."""
        try:
            result = self._function(decode(encode(event)))  # a copy, which it may change
        except BadEvent:
            raise
        except Exception as error:
            detail = f"the transform raised {type(error).__name__}: {error}"
            raise BadEvent("transform", detail) from None
        if result is None:
            return None
        if not isinstance(result, Mapping):
            raise BadEvent("transform", f"the transform returned {quoted(result)}, not a dict")
        # Through JSON, so that a joiner passes on exactly what the scorer saw.
        transformed = decode(encode(dict(result)))
        if ROW_NUMBER in event:
            transformed.setdefault(ROW_NUMBER, event[ROW_NUMBER])
        return transformed
