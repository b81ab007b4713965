"""Reading a data frame by column, to the values that its rows would have as events."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stream_nb.classifier.bags import is_word
from stream_nb.classifier.frames import Column, Frame
from stream_nb.common.errors import BadEvent, in_field
from stream_nb.common.values import is_missing
from stream_nb.formats.events.fields import field
from stream_nb.formats.events.reader import EventReader
from stream_nb.model.attributes import Attribute
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model


class Undeclared(NamedTuple):
    """A column that is no attribute yet."""

    first_row: int
    name: str
    kind: Attribute
    values: list[Any]


class FrameReader:
    """Changes nothing in the model. A `BadEvent` names its row."""

    def __init__(self, data: Any, model: Model, bag: str | None) -> None:
        self.frame, self._model, self._bag = Frame(data), model, bag
        self._reader = EventReader(model.schema, attributes=model.attributes)

    def batch(self) -> Batch:
        """The values of the model's attributes."""
        columns = {}
        for name, attribute in self._model.attributes.items():
            column = self._words(name) if name == self._bag else self._column(name)
            if column is not None:
                columns[name] = self._values(name, attribute, column)
            elif name in self._model.learner.paired:
                columns[name] = [None] * self.frame.size
        return Batch(self.frame.size, columns)

    def undeclared(self) -> list[Undeclared]:
        """The other columns that have a value, in the order in which the rows bring them up."""
        if self._bag is not None or self._model.schema.label:
            return []
        names = (name for name in self.frame.series if name not in self._model.attributes)
        found = filter(None, map(self._undeclared, names))
        return sorted(found, key=lambda column: column.first_row)

    def labels(self, y: Any) -> list[Any]:
        column = self._beside(y, "y")
        return column.by_row(self._each(self._reader.read_label, column))

    def times(self, t: Any, read: Callable[[Any], float]) -> list[float]:
        """`read` of each row's time in turn. It gets None for a row that has none."""
        name = self._model.schema.time_field
        column = self._beside(t, "t") if t is not None else self._column(name) if name else None
        raws = [None] * self.frame.size if column is None else column.by_row(column.raws)
        return self._each(read, Column(raws))

    def _column(self, path: str) -> Column | None:
        """By its name, or else by its dotted path into a column of objects."""
        if path in self.frame.series:
            return Column.of(self.frame.series[path])
        if (head := path.partition(".")[0]) not in self.frame.series:
            return None
        outer = Column.of(self.frame.series[head])
        return Column([field({head: raw}, path) for raw in outer.raws], outer.codes)

    def _beside(self, series: Any, name: str) -> Column:
        if getattr(series, "ndim", 1) != 1:
            raise BadEvent("bad-value", f"{name} must be one column, such as a series or a list")
        if len(column := Column.of(series)) != self.frame.size:
            detail = f"X has {self.frame.size:,} rows, and {name} has {len(column):,}"
            raise BadEvent("bad-value", detail)
        return column

    def _words(self, bag: str) -> Column:
        rows: list[dict[str, Any]] = [{} for _ in range(self.frame.size)]
        for name in self.frame.series:
            if is_word(name, bag, self._model):
                for row, count in self.frame.nonzero(name):
                    rows[row][name] = count
        return Column(rows)

    def _undeclared(self, name: str) -> Undeclared | None:
        if name == self._model.schema.time:
            return None
        column = Column.of(self.frame.series[name])
        for place, raw in enumerate(column.raws):
            try:
                kinds = {} if is_missing(raw) else self._reader.undeclared({name: raw})[0]
            except BadEvent as error:
                raise self.frame.in_row(column.first_row(place), error) from None
            if kinds:
                rest = Column([None] * place + column.raws[place:], column.codes)
                values = self._values(name, kinds[name], rest)
                return Undeclared(column.first_row(place), name, kinds[name], values)
        return None

    def _values(self, name: str, attribute: Attribute, column: Column) -> list[Any]:
        try:
            return column.by_row(attribute.read_column(column.raws))
        except BadEvent:  # again, slowly, to find the row
            return column.by_row(self._each(attribute.read, column, name))

    def _each(
        self, read: Callable[[Any], Any], column: Column, name: str | None = None
    ) -> list[Any]:
        values: list[Any] = []
        try:
            for raw in column.raws:
                values.append(read(raw))
        except BadEvent as error:
            named = error if name is None else in_field(name, error)
            raise self.frame.in_row(column.first_row(len(values)), named) from None
        return values
