"""The times of events that a model with a half-life learns in Python."""

import warnings
from typing import Any

from stream_nb.common.times import ROW_NUMBER, has_unit
from stream_nb.formats.events.reader import EventReader
from stream_nb.model.counts import Counts


class Clock:
    """Reads the times of events that are about to be learned, and numbers those without one."""

    def __init__(self, reader: EventReader, counts: Counts, half_life: float | str | None) -> None:
        self._reader, self._counts, self._half_life = reader, counts, half_life
        self._latest: float | None = None
        self._numbering = False

    def read(self, raw: Any) -> float:
        """The event's own time if it has one, else the number after the latest."""
        if raw is not None or self._reader.schema.time not in (None, ROW_NUMBER):
            time = self._reader.read_time(raw)
        else:
            if not self._numbering:
                self._numbering = True
                self._note(self._counts.now)
            time = (self._latest or 0.0) + 1
        self._note(time)
        return time

    def warn_if_numbering(self, stacklevel: int) -> None:
        if self._numbering and has_unit(self._half_life):
            warnings.warn(
                f"The event has no time, so half_life={self._half_life!r} means "
                f"{self._reader.schema.half_life:,.10g} events. "
                "Name a field as `time`, or pass `t`.",
                stacklevel=stacklevel + 1,
            )

    def _note(self, time: float | None) -> None:
        if time is not None and (self._latest is None or time > self._latest):
            self._latest = time
