"""What a format is given, and what it gives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.fields import Event
from stream_nb.offline.files.header import Columns

Content = Event | BadEvent
Contents = Iterator[tuple[int, Content]]
"""Each row's line and content."""
Cells = Iterator[tuple[int, list[str] | BadEvent]]
"""Each row's line and cells, trimmed, and empty where missing."""


@dataclass(frozen=True)
class Request:
    columns: Columns
    look_ahead: int
    decimal: str | None = None
    names: Sequence[str] | None = None
    """Of the columns, if the file has no header."""
    sheet: str | None = None

    def refuse_names(self, kind: str) -> None:
        if self.names:
            raise StreamNBError(f"{kind} names its own columns. Leave out --columns.")


@contextmanager
def needing_the_extra(kind: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise StreamNBError(
            f"{kind} needs a package that is missing ({error}). "
            "Run `pip install 'stream-nb[files]'`."
        ) from None
