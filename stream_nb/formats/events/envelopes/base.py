"""The interface of an envelope."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.fields import Event


class Change(NamedTuple):
    """The content of a record: a row before and after a change. A plain event is only `after`."""

    after: Event | None
    before: Event | None = None
    is_new: bool = True
    """Whether `after` is to be scored."""
    is_row: bool = False
    """Whether it is a table's row. A row may lack a label, as a later change can bring one."""
    unlearnable: BadEvent | None = None
    """Why the model cannot follow this change."""


class Envelope(ABC):
    @abstractmethod
    def wraps(self, value: Event) -> bool:
        """Whether the value is in this envelope. If not, it is a plain event, as from `replay`."""

    @abstractmethod
    def open(self, value: Event) -> Change:
        """Unwrap a value that this envelope `wraps`. Raises `BadEvent` if it is malformed."""
