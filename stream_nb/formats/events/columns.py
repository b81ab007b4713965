"""Reading the columns of a batch, so that a bad value slows only its near neighbours."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.fields import Faults

_PIECE = 50


class ColumnReader:
    """Reads columns. A bad value becomes None, and its row is noted in `faults`."""

    def __init__(self) -> None:
        self.faults = Faults()

    def __call__(
        self,
        raws: Sequence[Any],
        read: Callable[[Any], Any],
        read_column: Callable[[Sequence[Any]], list[Any]],
    ) -> list[Any]:
        """Tries the whole column, then its pieces, and then the values of a piece that failed."""
        if self.faults:  # a row that is bad in one column is often bad in the next
            raws = self._with_stand_ins(raws)
        with suppress(BadEvent):
            return read_column(raws)
        values: list[Any] = []
        for start in range(0, len(raws), _PIECE):
            piece = raws[start : start + _PIECE]
            try:
                values += read_column(piece)
            except BadEvent:
                values += self.each(map(read, piece), start)
        return values

    def each(self, reading: Iterator[Any], start: int = 0) -> list[Any]:
        """Collect values from row `start` on. `reading` must survive an error, as `map` does."""
        values: list[Any] = []
        while True:
            try:
                values.extend(reading)  # it keeps what came before an error
                return values
            except BadEvent as error:
                self.faults.setdefault(start + len(values), error.with_traceback(None))
                values.append(None)

    def _with_stand_ins(self, raws: Sequence[Any]) -> Sequence[Any]:
        """Give the faulty rows a good row's value. None would be refused as a label."""
        stand_in = next((raw for row, raw in enumerate(raws) if row not in self.faults), None)
        raws = list(raws)
        for row in self.faults:
            raws[row] = stand_in
        return raws
