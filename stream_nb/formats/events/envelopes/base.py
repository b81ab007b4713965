"""The interface of an envelope."""

from abc import ABC, abstractmethod
from collections.abc import Callable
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
    withheld_before: frozenset[str] = frozenset()
    """The columns of `before` whose values the database did not give. They hold None."""
    withheld_after: frozenset[str] = frozenset()
    """The same for `after`, in an update."""
    is_document: bool = False
    """Whether the rows are whole documents, in which an absent field is like a null."""


class Envelope(ABC):
    @abstractmethod
    def wraps(self, value: Event) -> bool:
        """Whether the value is in this envelope. If not, it is a plain event, as from `replay`."""

    @abstractmethod
    def open(self, value: Event, key_size: Callable[[], int]) -> Change:
        """Unwrap a value that this envelope `wraps`. Raises `BadEvent` if it is malformed.

        `key_size` gives the number of columns in the record's key, or 0 if that is unknown.
        """
