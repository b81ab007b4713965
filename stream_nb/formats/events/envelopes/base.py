"""What an envelope supplies."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.fields import Event


class Change(NamedTuple):
    """What a record says. A plain event is all `after`; a table's row also changes and goes."""

    after: Event | None
    before: Event | None = None
    is_new: bool = True
    """Whether `after` is to be scored."""
    is_row: bool = False
    """A row may get its label from a later change, so it is no fault if it has none."""
    unlearnable: BadEvent | None = None
    """Why the model cannot follow this change."""


class Envelope(ABC):
    @abstractmethod
    def wraps(self, value: Event) -> bool:
        """A value that is not wrapped is a plain event, as from a joiner or from `replay`."""

    @abstractmethod
    def open(self, value: Event) -> Change:
        """For a value that it `wraps`. Raises `BadEvent` if that is malformed."""
