"""Counts as JSON, for the model topic and for exported files."""

from typing import Any

import numpy as np
from pydantic import StrictBool, StrictInt, StrictStr

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.strict import Strict
from stream_nb.formats.versions import Damaged
from stream_nb.model.counts import Counts, Label, Table

StoredLabel = StrictStr | StrictBool | StrictInt | float
Cells = list[StrictInt]
"""A row as class, count, class, count, ..., where a class is its place in `labels`."""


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
        places: dict[Label, int] = {}

        def cells(row: dict[Label, int]) -> Cells:
            return [x for c, n in row.items() for x in (places.setdefault(c, len(places)), n)]

        classes = cells(counts.classes)
        tables = {
            name: StoredTable.model_construct(
                rows={key: cells(row) for key, row in table.rows.items()},
                over_limit=table.over_limit,
            )
            for name, table in counts.used_tables().items()
        }
        return cls(
            labels=list(map(_plain, places)),
            classes=classes,
            classes_full=counts.classes_full,
            tables=tables,
            eras={era: cls.of(weights) for era, weights in counts.eras.items()},
            times=list(counts.times.items()),
        )

    def counts(self) -> Counts:
        counts = Counts(dict(self._pairs(self.classes)), classes_full=self.classes_full)
        for name, stored in self.tables.items():
            table = counts.tables[name] = Table(over_limit=stored.over_limit)
            for key, cells in stored.rows.items():
                for label, amount in self._pairs(cells):
                    table.add(key, label, amount)
        counts.eras = {era: stored.counts() for era, stored in self.eras.items()}
        counts.times = dict(self.times)
        return counts

    def _pairs(self, cells: Cells) -> list[tuple[Label, int]]:
        try:
            return [(self.labels[cells[at]], cells[at + 1]) for at in range(0, len(cells), 2)]
        except IndexError:
            raise Damaged("a count belongs to no class") from None


def _plain(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float):
        raise StreamNBError(
            f"The label {quoted(label)} cannot be saved. Use strings, numbers or booleans."
        )
    return label
