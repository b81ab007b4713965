"""Data frames, taken apart into columns and built from answers.

pandas is optional, and the other libraries go through River's Narwhals helpers. Both are slow to
import, so neither is imported before a frame arrives.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats, Indices
from stream_nb.common.errors import BadEvent, quoted


@dataclass(frozen=True, slots=True)
class Column:
    """Python values. With `codes` each stands once, in order of appearance, and is read once."""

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
    """Its columns go by their names as text, as an event's fields do."""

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

    def nonzero(self, name: str) -> Iterable[tuple[int, Any]]:
        """The rows of a column of counts that are not 0, with their values."""
        series = self.series[name]
        if self._pandas and isinstance(series.dtype, self._pandas.SparseDtype):
            array = series.array
            if self._pandas.isna(array.fill_value) or array.fill_value == 0:
                return zip(array.sp_index.indices.tolist(), array.sp_values.tolist())
        if (numbers := series.to_numpy()).dtype.kind in "iuf":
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
        """Labels of mixed types stay objects, so that 1 beside 2.5 or None does not become 1.0."""
        assert self._pandas
        series = self._pandas.Series(np.fromiter(labels, object, len(labels)), dtype=object)
        return series.infer_objects() if len(set(map(type, labels))) == 1 else series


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
