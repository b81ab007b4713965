"""The stored form of the pair counts: a table for each pair, with rows such as "red AND round"."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import numpy as np
from msgspec import DecodeError, json

from stream_nb.common.arrays import Numbering
from stream_nb.common.errors import quoted
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.pairs.combinations import Cells, Pair
from stream_nb.model.pairs.counts import PairCounts
from stream_nb.model.pairs.sparse import as_amounts
from stream_nb.model.tables import Label

Rows = dict[str, list[int]]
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
