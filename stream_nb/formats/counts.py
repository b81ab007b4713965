"""Counts as JSON, for the model topic and for exported files. No other file knows this form."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from pydantic import StrictBool, StrictInt, StrictStr

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.strict import Strict
from stream_nb.formats.versions import Damaged
from stream_nb.model.counts import Counts
from stream_nb.model.forgetting import FadingCounts
from stream_nb.model.schema import Schema
from stream_nb.model.tables import Frequencies, HistogramCounts, Label, Moments, PairCounts, Table

StoredLabel = StrictStr | StrictBool | StrictInt | float
Cells = list[StrictInt]
"""A row as class, count, class, count, ..., where a class is its index in `labels`."""

_MOMENTS = ("n", "sum", "squares")
_AND = " AND "  # between the values of a pair; unambiguous, since a value has no capitals


class StoredTable(Strict):
    rows: dict[str, Cells]
    over_limit: int = 0


class StoredCounts(Strict):
    labels: list[StoredLabel] = []
    classes: Cells = []
    classes_full: bool = False
    tables: dict[str, StoredTable] = {}
    eras: dict[int, "StoredCounts"] = {}
    times: list[tuple[float, int]] = []

    @classmethod
    def of(cls, counts: Counts) -> "StoredCounts":
        indices: dict[Label, int] = {}

        def cells(row: Mapping[Label, int]) -> Cells:
            return [x for c, n in row.items() for x in (indices.setdefault(c, len(indices)), n)]

        classes = cells(counts.classes)
        tables = {
            name: StoredTable.model_construct(
                rows={key: cells(row) for key, row in stored_rows(table)},
                over_limit=table.over_limit,
            )
            for name, table in counts.used_tables().items()
        }
        fading = counts if isinstance(counts, FadingCounts) else None
        return cls(
            labels=list(map(plain_label, indices)),
            classes=classes,
            classes_full=counts.classes_full,
            tables=tables,
            eras={era: cls.of(weights) for era, weights in fading.eras.items()} if fading else {},
            times=list(fading.times.items()) if fading else [],
        )

    def counts(self, schema: Schema) -> Counts:
        counts = self._fill(schema.new_counts(), schema)
        if isinstance(counts, FadingCounts):
            counts.eras = {era: part._fill(Counts(), schema) for era, part in self.eras.items()}
            counts.times = dict(self.times)
        return counts

    def _fill(self, counts: Counts, schema: Schema) -> Counts:
        counts.classes, counts.classes_full = dict(self._by_class(self.classes)), self.classes_full
        for name, stored in self.tables.items():
            table = counts.table(name, schema.table_kind(name))
            table.over_limit = stored.over_limit
            for key, cells in stored.rows.items():
                _add_row(table, key, self._by_class(cells))
        return counts

    def _by_class(self, cells: Cells) -> list[tuple[Label, int]]:
        try:
            return [(self.labels[cells[at]], cells[at + 1]) for at in range(0, len(cells), 2)]
        except IndexError:
            raise Damaged("a count belongs to no class") from None


def stored_rows(table: Table) -> Iterable[tuple[str, Mapping[Label, int]]]:
    """A table's rows, under the names that they are stored by."""
    if isinstance(table, Moments):
        rows = ({c: sums[at] for c, sums in table.items() if sums[at]} for at in range(3))
        return ((name, row) for name, row in zip(_MOMENTS, rows) if row)
    if isinstance(table, PairCounts):
        return ((f"{v or ''}{_AND}{w or ''}", row) for (v, w), row in table.items())
    if isinstance(table, HistogramCounts):
        return ((repr(cell), row) for cell, row in table.items())
    assert isinstance(table, Frequencies)
    return table.items()


def _add_row(table: Frequencies | Moments, name: str, row: list[tuple[Label, int]]) -> None:
    if isinstance(table, Moments):
        for label, amount in row:
            table.increase(label, *(amount if name == moment else 0 for moment in _MOMENTS))
        return
    key: Any = name
    if isinstance(table, PairCounts):
        first, _, second = name.partition(_AND)
        key = (first or None, second or None)
    elif isinstance(table, HistogramCounts):
        key = _cell(name)
    for label, amount in row:
        table.increase(key, label, amount)


def _cell(name: str) -> float:
    try:
        return float(name)
    except ValueError:
        raise Damaged(f"a histogram has the cell {quoted(name)}") from None


def plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float):
        raise StreamNBError(
            f"The label {quoted(label)} cannot be saved. Use strings, numbers or booleans."
        )
    return label
