"""Counts of formats 1 to 3: for each attribute and pair, named rows of class, count, class, ..."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from stream_nb.common.errors import quoted
from stream_nb.formats.stored.counts import StoredLabel
from stream_nb.formats.stored.versions import Damaged, decode
from stream_nb.model.attributes import Attribute, Histogram, Number
from stream_nb.model.attributes.base import Summed
from stream_nb.model.counts import COUNTED, SUMMED, Counts, Part
from stream_nb.model.forgetting import ERA, Clock
from stream_nb.model.schema import Schema
from stream_nb.model.table import summed
from stream_nb.model.vocabulary import (
    FIRST_SUM,
    ONLY_TENANT,
    SQUARES,
    TOTAL,
    Column,
    Pair,
    Tenant,
    row_of,
)

AND = " AND "  # It is unambiguous, since a value has no capitals.
_SUMS = {"n": TOTAL, "squares": SQUARES, "sum": FIRST_SUM}


class OldTable(Struct, forbid_unknown_fields=True):
    rows: dict[str, list[int]]
    over_limit: int = 0


class OldCounts(Struct, forbid_unknown_fields=True):
    labels: list[StoredLabel] = []
    classes: list[int] = []
    classes_full: bool = False
    tables: dict[str, OldTable] = {}
    eras: dict[Annotated[str, Meta(pattern=r"^-?[0-9]+$")], "OldCounts"] = {}
    times: list[tuple[float, int]] = []
    tenants: dict[str, "OldCounts"] = {}


def counts_from_rows(old: OldCounts, schema: Schema, counts: Counts) -> Counts:
    """Fills empty `counts`, and returns them."""
    tables = defaultdict[Part, Counter[int]](Counter)
    for name, own in (old.tenants if schema.tenant else {ONLY_TENANT: old}).items():
        tenant = counts.vocabulary.tenant(name)
        for part, key, amount in _cells(own, schema, tenant):
            tables[part][key] += amount
        counts.events += sum(own.classes[1::2])
        if own.classes_full:
            counts.refused[name,] = 1
        for title, table in own.tables.items():
            if values := table.over_limit:
                counts.refused[name, *_names(title, schema)] = values
        if eras := {int(era): weights for era, weights in own.eras.items()}:
            counts.clocks[name] = Clock(max(eras) - 1, dict(own.times))
            _add_eras(tables, eras, schema, tenant)
    for part, cells in tables.items():
        amounts = np.array(list(cells.values()), object)
        if part == COUNTED and max(map(abs, cells.values())) < 2**61:
            amounts = amounts.astype(np.int64)
        counts.add(part, summed(np.array(list(cells), np.int64), amounts).without_zeros())
    return counts


def _add_eras(
    tables: dict[Part, Counter[int]], eras: dict[int, OldCounts], schema: Schema, tenant: Tenant
) -> None:
    """An era's table had its own events on a larger scale, plus those of the era before it."""
    later = Counter[int]()
    for era in range(max(eras), min(eras) - 1, -1):
        weights = Counter({key: -(amount << ERA) for key, amount in later.items()})
        for _, key, amount in _cells(eras.get(era, OldCounts()), schema, tenant):
            weights[key] += amount
        later = Counter({key: amount for key, amount in weights.items() if amount})
        if later:
            tables[era - 1].update(later)


def _cells(old: OldCounts, schema: Schema, tenant: Tenant) -> Iterator[tuple[Part, int, int]]:
    slots = list(map(tenant.slot, old.labels))
    for part, first, second, row in _rows(old, schema, tenant):
        if len(row) % 2 or not all(0 <= place < len(slots) for place in row[::2]):
            raise Damaged("a count belongs to no class")
        for place, amount in zip(row[::2], row[1::2]):
            yield part, int(row_of(first, second)) + slots[place], amount


def _rows(
    old: OldCounts, schema: Schema, tenant: Tenant
) -> Iterator[tuple[Part, int, int, list[int]]]:
    yield COUNTED, tenant.symbol, TOTAL, old.classes
    for title, table in old.tables.items():
        columns = [tenant[name] for name in _names(title, schema)]
        for name, row in table.rows.items():
            if len(columns) > 1:
                yield COUNTED, *_pair_row(name, *columns), row
                continue
            try:
                for part, second in _attribute_rows(name, schema.attributes[title], columns[0]):
                    yield part, columns[0].symbol, second, row
            except ValueError as error:
                raise Damaged(f"the table {quoted(title)} has a wrong row: {error}") from None


def _attribute_rows(name: str, kind: Attribute, column: Column) -> list[tuple[Part, int]]:
    if not isinstance(kind, Summed):
        value = float(name) if isinstance(kind, Histogram) else name
        return [(COUNTED, column[value]), (COUNTED, TOTAL)]
    second = _SUMS.get(name) or FIRST_SUM + range(kind.breadth).index(int(name))
    is_large = second == SQUARES or (second != TOTAL and isinstance(kind, Number))
    return [(SUMMED if is_large else COUNTED, second)]


def _pair_row(name: str, first: Column, second: Column) -> tuple[int, int]:
    one, _, other = name.partition(AND)
    if not one:
        return second[other], first.symbol
    return first[one], second[other] if other else second.symbol


def _names(title: str, schema: Schema) -> tuple[str, ...]:
    if title in schema.attributes:
        return (title,)
    try:
        return decode(Pair, title.encode())
    except Damaged:
        raise Damaged(f"the table {quoted(title)} is of no attribute") from None
