"""Reading a data frame by column, and building frames from the answers.

A frame yields the values that its rows would have as events. pandas is optional, and other
libraries go through River's Narwhals helpers. Both are slow to import, so neither is imported
before a frame arrives.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from stream_nb.classifier.bags import is_word
from stream_nb.classifier.sentences import TEXT, is_guess, is_sentence
from stream_nb.common.arrays import Floats, Indices
from stream_nb.common.errors import BadEvent, in_field, quoted
from stream_nb.common.values import is_missing, read_tenant
from stream_nb.formats.events.columns import OnFault, read_column, read_each
from stream_nb.formats.events.fields import EACH, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.model.attributes import Attribute, Category
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model


@dataclass(frozen=True, slots=True)
class Column:
    """A column's Python values. With `codes`, `raws` has each once, in order, to be read once."""

    raws: list[Any]
    codes: Indices | None = None

    @classmethod
    def of(cls, series: Any) -> "Column":
        if _is_pandas(series, "Series") and _has_plain_values(series.dtype):
            codes, distinct = series.factorize(use_na_sentinel=False)
            return cls(distinct.tolist(), codes)
        for method in ("tolist", "to_list", "to_pylist"):
            if hasattr(series, method):
                return cls(getattr(series, method)())
        return cls(list(series))

    def __len__(self) -> int:
        return len(self.raws if self.codes is None else self.codes)

    def by_row(self, values: list[Any]) -> list[Any]:
        """Given a value for each of `raws`, the value of each row."""
        if self.codes is None:
            return values
        return list(np.fromiter(values, object, len(values)).take(self.codes).tolist())

    def first_row(self, place: int) -> int:
        """The first row that has `raws[place]`."""
        return place if self.codes is None else int((self.codes == place).argmax())


class Frame:
    """A data frame of any library. Its column names are read as text, like an event's fields."""

    def __init__(self, native: Any) -> None:
        self._pandas = sys.modules["pandas"] if _is_pandas(native, "DataFrame") else None
        self._frame = native if self._pandas else _helpers().into_frame(native)
        self.size = len(self._frame)
        names = list(map(str, self._frame.columns))
        series = (s for _, s in native.items()) if self._pandas else self._frame.iter_columns()
        self.series: dict[str, Any] = dict(zip(names, series))
        if len(self.series) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            raise BadEvent("bad-value", f"more than one column is named {quoted(repeated)}")

    def word_counts(self, is_word: Callable[[str], bool]) -> list[dict[str, Any]]:
        """Each row's counts that are not 0, by the names of their columns."""
        rows: list[dict[str, Any]] = [{} for _ in range(self.size)]
        for name in filter(is_word, self.series):
            for row, count in self._nonzero(name):
                rows[row][name] = count
        return rows

    def _nonzero(self, name: str) -> Iterable[tuple[int, Any]]:
        """The rows of a column of counts that are not 0, with their values."""
        series = self.series[name]
        if self._pandas and isinstance(series.dtype, self._pandas.SparseDtype):
            array = series.array
            if self._pandas.isna(array.fill_value) or array.fill_value == 0:
                return zip(array.sp_index.indices.tolist(), array.sp_values.tolist())
        if (numbers := np.asarray(series)).dtype.kind in "iuf":
            rows = np.flatnonzero(numbers)
            return zip(rows.tolist(), numbers[rows].tolist())
        return enumerate(series.to_list())

    def in_row(self, row: int, error: BadEvent) -> BadEvent:
        """The same error, with its row in front."""
        name = self._frame.index[row : row + 1].tolist()[0] if self._pandas else row
        return BadEvent(error.reason, f"row {quoted(name)}: {error}")

    def table(self, classes: Sequence[Any], probabilities: Floats) -> Any:
        """A frame of the same library and index, with a column for each class."""
        if not self._pandas:
            columns = dict(zip(classes, probabilities.T))
            return _helpers().to_native_frame(columns, like=self._frame)
        names = self._pandas.Index(self._labels(classes), tupleize_cols=False)
        return self._pandas.DataFrame(probabilities, self._frame.index, names)

    def choices(self, options: Sequence[Any], places: Indices) -> Any:
        """A series of the same library and index, with the option at each place."""
        if not self._pandas:
            chosen = [options[place] for place in places.tolist()]
            return _helpers().to_native_series(chosen, name="", like=self._frame)
        return self._labels(options).take(places).set_axis(self._frame.index)

    def _labels(self, labels: Sequence[Any]) -> Any:
        """Make a series of labels. Mixed types stay objects, so 1 beside 2.5 or None stays 1."""
        assert self._pandas
        series = self._pandas.Series(np.fromiter(labels, object, len(labels)), dtype=object)
        return series.infer_objects() if len(set(map(type, labels))) == 1 else series


class ArrayFrame(Frame):
    """A NumPy array as a frame. Its columns are named "0", "1" and so on."""

    def __init__(self, array: Any) -> None:
        if array.ndim != 2:
            raise BadEvent("bad-value", "X must have rows and columns")
        self._pandas, self.size = None, len(array)
        self.series = {str(place): column for place, column in enumerate(array.T)}

    def table(self, classes: Sequence[Any], probabilities: Floats) -> Any:
        return probabilities

    def choices(self, options: Sequence[Any], places: Indices) -> Any:
        return np.fromiter(options, object, len(options))[places]


class SparseFrame(ArrayFrame):
    """A SciPy matrix in the CSR format, whose columns are all words."""

    def __init__(self, matrix: Any) -> None:
        self._pandas, self.size, self.series = None, matrix.shape[0], {}
        self._matrix = matrix

    def word_counts(self, is_word: Callable[[str], bool]) -> list[dict[str, Any]]:
        words, counts = self._matrix.indices.astype(str).tolist(), self._matrix.data.tolist()
        rows = starmap(slice, pairwise(self._matrix.indptr.tolist()))
        return [dict(zip(words[row], counts[row])) for row in rows]


def frame_of(data: Any) -> Frame:
    if isinstance(data, Frame):
        return data
    return ArrayFrame(data) if isinstance(data, np.ndarray) else Frame(data)


def _is_pandas(thing: object, kind: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get("pandas"), kind, ()))


def _has_plain_values(dtype: Any) -> bool:
    """Whether values repeat, and equal ones read alike. Among objects, True would equal 1."""
    pandas = sys.modules["pandas"]
    if isinstance(dtype, pandas.SparseDtype):
        return False
    return dtype.kind in "biuU" or isinstance(dtype, pandas.StringDtype | pandas.CategoricalDtype)


def _helpers() -> Any:
    from river.utils import dataframe

    return dataframe


class Undeclared(NamedTuple):
    """A column that is no attribute yet."""

    first_row: int
    name: str
    kind: Attribute
    values: list[Any]


class FrameReader:
    """Reads a frame for a model, without changing the model. A `BadEvent` names its row."""

    def __init__(self, data: Any, model: Model, bag: str | None) -> None:
        self.frame, self._model, self._bag = frame_of(data), model, bag
        self._reader = EventReader(model.schema, attributes=model.attributes)

    def batch(self) -> Batch:
        """The values of the model's attributes."""
        columns = {}
        for name, attribute in self._model.attributes.items():
            column = self._words(name) if name == self._bag else self._column(name)
            if column is not None:
                columns[name] = self._values(name, attribute, column)
        return Batch(self.frame.size, columns, tenants=self.tenants)

    @cached_property
    def tenants(self) -> list[str]:
        """Each row's tenant. The list is empty if the model has no tenants."""
        if not (name := self._model.schema.tenant):
            return []
        column = self._column(name) or Column([None] * self.frame.size)
        return self._each(lambda raw: read_tenant(raw, name), column)

    def undeclared(self) -> list[Undeclared]:
        """The other columns that have a value, in the order in which the rows bring them up.

        An undeclared category is among them again if this frame shows that it is text.
        """
        if self._bag is not None or self._model.schema.label:
            return []
        settled = {name for name in self._model.attributes if not is_guess(self._model, name)}
        names = (name for name in self.frame.series if name not in settled)
        found = filter(None, map(self._undeclared, names))
        return sorted(found, key=lambda column: column.first_row)

    def labels(self, y: Any) -> list[Any]:
        return self._each(self._reader.read_label, self._beside(y, "y"))

    def times(self, t: Any, read: Callable[[Any], float]) -> list[float]:
        """Apply `read` to each row's time in turn. It gets None for a row that has no time."""
        name = self._model.schema.time_field
        column = None
        if t is not None:
            column = self._beside(t, "t")
        elif name:
            column = self._column(name)
        raws = [None] * self.frame.size if column is None else column.by_row(column.raws)
        return self._each(read, Column(raws))

    def _column(self, path: str) -> Column | None:
        """Find a column by its name, or else by its dotted path into a column of objects."""
        if path in self.frame.series:
            return Column.of(self.frame.series[path])
        # In a flattened frame, the name of a column of lists may itself have dots.
        heads = (path.partition(EACH)[0], path.partition(".")[0])
        head = next((name for name in heads if name in self.frame.series), None)
        if head is None:
            return None
        outer = Column.of(self.frame.series[head])
        return Column([field({head: raw}, path) for raw in outer.raws], outer.codes)

    def _beside(self, series: Any, name: str) -> Column:
        if getattr(series, "ndim", 1) != 1:
            raise BadEvent("bad-value", f"{name} must be one column, such as a series or a list")
        column = Column.of(series)
        if len(column) != self.frame.size:
            detail = f"X has {self.frame.size:,} rows, and {name} has {len(column):,}"
            raise BadEvent("bad-value", detail)
        return column

    def _words(self, bag: str) -> Column:
        return Column(self.frame.word_counts(lambda name: is_word(name, bag, self._model)))

    def _undeclared(self, name: str) -> Undeclared | None:
        if name in (self._model.schema.time, self._model.schema.tenant):
            return None
        column = Column.of(self.frame.series[name])
        is_categorical = str(getattr(self.frame.series[name], "dtype", "")) == "category"
        if not is_categorical and any(map(is_sentence, column.raws)):
            first = next(place for place, raw in enumerate(column.raws) if not is_missing(raw))
            return Undeclared(column.first_row(first), name, TEXT, self._values(name, TEXT, column))
        if name in self._model.attributes:
            return None
        for place, raw in enumerate(column.raws):
            try:
                kinds = {} if is_missing(raw) else self._reader.undeclared({name: raw})[0]
            except BadEvent as error:
                raise self.frame.in_row(column.first_row(place), error) from None
            if kinds and is_categorical:
                kinds[name] = Category()
            if kinds:
                rest = Column([None] * place + column.raws[place:], column.codes)
                values = self._values(name, kinds[name], rest)
                return Undeclared(column.first_row(place), name, kinds[name], values)
        return None

    def _values(self, name: str, attribute: Attribute, column: Column) -> list[Any]:
        refuse = self._refusal(column, name)
        values = read_column(column.raws, attribute.read, attribute.read_column, refuse)
        return column.by_row(values)

    def _each(self, read: Callable[[Any], Any], column: Column) -> list[Any]:
        return column.by_row(read_each(map(read, column.raws), self._refusal(column)))

    def _refusal(self, column: Column, name: str | None = None) -> OnFault:
        """One bad value refuses the whole frame, so the first ends the reading."""

        def refuse(place: int, error: BadEvent) -> None:
            named = error if name is None else in_field(name, error)
            raise self.frame.in_row(column.first_row(place), named) from None

        return refuse
