"""What a codec supplies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from stream_nb.common.records import Record
from stream_nb.formats.events import Columns, Event, columns_of


class Codec(ABC):
    @abstractmethod
    def decode(self, record: Record) -> Event:
        """Raises `BadEvent` if the record's value is no event."""

    def columns(self, records: Sequence[Record], paths: Sequence[str]) -> Columns:
        """Some fields of many records. A codec may have a quicker way than one by one."""
        return columns_of(list(map(self.decode, records)), paths)
