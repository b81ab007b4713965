"""Counts as JSON, for the model topic and for exported files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np
from msgspec import DecodeError, json
from pydantic import StrictBool, StrictInt, StrictStr

from stream_nb.common.arrays import Numbering
from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.strict import Strict, left_out_if_empty
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.counts import Counts
from stream_nb.model.forgetting.counts import FadingCounts
from stream_nb.model.pairs.combinations import Cells, Pair
from stream_nb.model.pairs.counts import PAIRS, PairCounts
from stream_nb.model.pairs.sparse import as_amounts
from stream_nb.model.schema import Schema
from stream_nb.model.tables import ByClass, Label, RowTable
from stream_nb.model.tables.frequencies import SharedRow
from stream_nb.model.tenants.counts import TenantCounts

StoredLabel = StrictStr | StrictBool | StrictInt | float
Row = list[StrictInt]
"""A row as class, count, class, count, ..., where a class is its index in `labels`."""


@dataclass
class StoredTable:
    rows: dict[str, Row]
    over_limit: int = 0


class StoredCounts(Strict):
    labels: list[StoredLabel] = []
    classes: Row = []
    classes_full: bool = False
    tables: dict[str, StoredTable] = {}
    eras: dict[int, "StoredCounts"] = {}
    times: list[tuple[float, int]] = []
    tenants: dict[str, "StoredCounts"] = left_out_if_empty({})
    """Where there are tenants, each one's counts are here, and the other fields are empty."""

    @classmethod
    def of(cls, counts: Counts) -> "StoredCounts":
        if isinstance(counts, TenantCounts):
            return cls.model_construct(tenants={t: cls.of(c) for t, c in counts.tenants.items()})
        indices, shared = Numbering(), dict[int, Row]()

        def cells(row: Mapping[Label, int]) -> Row:
            if len(row) == 1 and type(row) is dict:  # This is the usual row of a delta.
                for label, count in row.items():
                    return [indices[label], count]
            if (found := shared.get(id(row))) is None:
                found = [x for c, n in row.items() for x in (indices[c], n)]
                if isinstance(row, SharedRow):
                    shared[id(row)] = found
            return found

        classes, rows = cells(counts.classes), dict[str, dict[str, Row]]()
        for name, table in counts.used_tables().items():
            if isinstance(table, PairCounts):
                rows |= stored_pairs(table, indices)
            else:
                assert isinstance(table, RowTable)
                rows[name] = {key: cells(row) for key, row in table.named_rows()}
        over_limit = counts.over_limit()
        tables = {n: StoredTable(rows.get(n, {}), over_limit.get(n, 0)) for n in rows | over_limit}
        fading = counts if isinstance(counts, FadingCounts) else None
        return cls.model_construct(
            labels=list(map(plain_label, indices)),
            classes=classes,
            classes_full=counts.classes_full,
            tables=tables,
            eras={era: cls.of(weights) for era, weights in fading.eras.items()} if fading else {},
            times=list(fading.times.items()) if fading else [],
            tenants={},
        )

    def counts(self, schema: Schema) -> Counts:
        if not isinstance(counts := schema.new_counts(), TenantCounts):
            return self._with_eras(counts, schema)
        for tenant, stored in self.tenants.items():
            own = stored._with_eras(counts.of(tenant), schema)
            counts.put(tenant, own, own)
        return counts

    def _with_eras(self, counts: Counts, schema: Schema) -> Counts:
        self._fill(counts, schema)
        if isinstance(counts, FadingCounts):
            counts.eras = {era: part._fill(Counts(), schema) for era, part in self.eras.items()}
            counts.times = dict(self.times)
        return counts

    def _fill(self, counts: Counts, schema: Schema) -> Counts:
        counts.classes, counts.classes_full = self._by_class(self.classes), self.classes_full
        pairs = {}
        for name, stored in self.tables.items():
            if name not in schema.attributes:
                pairs[name] = stored.rows, stored.over_limit
                continue
            table = counts.table(name, schema.attributes[name].table)
            table.over_limit = stored.over_limit
            try:
                table.add_rows({key: self._by_class(row) for key, row in stored.rows.items()})
            except ValueError as error:
                raise Damaged(f"the table {quoted(name)} has a wrong row: {error}") from None
        if pairs:
            add_stored_pairs(counts.table(PAIRS, PairCounts), pairs, self.labels)
        return counts

    def each_count(self) -> Iterator[tuple[str, str, Label, int]]:
        """The table, row, class and amount of every count of an attribute or a pair."""
        for name, table in self.tables.items():
            for key, cells in table.rows.items():
                yield from ((name, key, *count) for count in self._by_class(cells).items())

    def _by_class(self, cells: Row) -> ByClass:
        try:
            return {self.labels[cells[at]]: cells[at + 1] for at in range(0, len(cells), 2)}
        except IndexError:
            raise Damaged("a count belongs to no class") from None


def plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float):
        raise StreamNBError(
            f"The label {quoted(label)} cannot be saved. Use strings, numbers or booleans."
        )
    return label


Rows = dict[str, Row]
_AND = " AND "  # unambiguous, since a value has no capitals


def stored_pairs(table: PairCounts, labels: Numbering) -> dict[str, Rows]:
    """`labels` numbers the classes, and gains any that it lacks."""
    cells = table.cells()
    if not len(cells.amounts):
        return {}
    classes = np.zeros(len(cells.labels), int)
    for used in np.flatnonzero(np.bincount(cells.classes)).tolist():
        classes[used] = labels[cells.labels[used]]
    flat = np.column_stack([classes[cells.classes], cells.amounts]).ravel().tolist()
    starts = np.flatnonzero(np.diff(cells.firsts, prepend=-1) | np.diff(cells.seconds, prepend=-1))
    rows, cuts = cells.select(starts), [*(2 * starts).tolist(), len(flat)]
    pairs, of_row = rows.pairs()
    texts, tables = [value or "" for _, value in cells.values], [Rows() for _ in pairs]
    columns = of_row.tolist(), rows.firsts.tolist(), rows.seconds.tolist(), cuts, cuts[1:]
    for pair, first, second, start, stop in zip(*columns):
        tables[pair][f"{texts[first]}{_AND}{texts[second]}"] = flat[start:stop]
    return {pair.name: found for pair, found in zip(pairs, tables)}


def add_stored_pairs(
    table: PairCounts, stored: Mapping[str, tuple[Rows, int]], labels: Sequence[Label]
) -> None:
    """`stored` has the rows and the `over_limit` of each pair, by its name."""
    values, firsts, seconds, counts = Numbering(), list[int](), list[int](), list[list[int]]()
    for name, (rows, over_limit) in stored.items():
        pair = _pair(name)
        table.refuse({pair: over_limit})
        parts = list(map(str.partition, rows, repeat(_AND)))
        firsts += [values[pair.first, part[0] or None] for part in parts]
        seconds += [values[pair.second, part[2] or None] for part in parts]
        counts += rows.values()
    flat = list(chain.from_iterable(counts))
    sizes, odd = np.divmod(np.fromiter(map(len, counts), np.intp), 2)
    if odd.any() or not set(flat[::2]) <= set(range(len(labels))):
        raise Damaged("a count belongs to no class")
    both = (np.array(indices, np.intp).repeat(sizes) for indices in (firsts, seconds))
    classes, amounts = np.array(flat[::2], np.intp), as_amounts(flat[1::2])
    table.increase(Cells(list(values), labels, next(both), next(both), classes, amounts))


def _pair(name: str) -> Pair:
    try:
        return json.decode(name, type=Pair)
    except DecodeError:
        raise Damaged(f"the table {quoted(name)} is of no attribute") from None
