"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005).

Each known value x_i takes a turn as the parent of the others, and the estimates are averaged:

    P(c, x) = mean over i of  P(c, x_i) * product over j != i of  P(x_j | c, x_i)
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from math import exp, inf, log
from operator import add
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.attributes.frequencies import log_shares, log_shares_matrix
from stream_nb.model.batch import Values
from stream_nb.model.pairs import Pair
from stream_nb.model.tables import Frequencies, Label

_FEW_EVENTS = 16  # so few are quicker to score one by one


@dataclass(frozen=True, slots=True)
class Aode:
    """Scores the paired attributes. It caches, so it is valid only until the counts change."""

    tables: Mapping[str, Frequencies]
    seen: Collection[Label]
    """The classes that have events."""
    names: Sequence[str]
    pairs: Sequence[Pair]
    classes: Sequence[Label]
    prior: Sequence[float]
    alpha: float
    _whole_tables: dict[Pair, list[Floats]] = field(default_factory=dict)

    def log_joint(self, values: Values) -> Sequence[float]:
        """log P(c, x); the prior if no value is known."""
        tables = self.tables
        known = {name: values[name] for name in self.names if values.get(name) in tables[name]}
        by_parent = {name: self._log_parent(name, value) for name, value in known.items()}
        for pair in self.pairs:
            if pair.first in known and pair.second in known:
                first, second, table = known[pair.first], known[pair.second], tables[pair.name]
                together = table.row((first, second)) or {}
                for parent, child, given in (
                    (pair.first, pair.second, (first, None)),
                    (pair.second, pair.first, (None, second)),
                ):
                    alone = tables[child]
                    row, totals = together, table.row(given) or {}
                    if table.over_limit:  # its counts are partial, so assume independence
                        row, totals = alone.row(known[child]) or {}, alone.totals
                    logs = log_shares(row, totals, len(alone), self.classes, self.alpha)
                    by_parent[parent] = list(map(add, by_parent[parent], logs))
        return list(map(_log_mean_exp, zip(*by_parent.values()))) or self.prior

    def _log_parent(self, name: str, value: str) -> list[float]:
        """log P(c, v) = log (n(a,v,c) + alpha) / (n(a) + alpha K C), with C the classes seen."""
        table, seen = self.tables[name], self.seen
        totals = dict.fromkeys(seen, sum(table.totals.values()))
        cells = len(table) * len(seen)
        logs = log_shares(table.row(value) or {}, totals, cells, self.classes, self.alpha)
        return [share if label in seen else -inf for label, share in zip(self.classes, logs)]

    def score(
        self, columns: Mapping[str, Sequence[Any]], explain: bool
    ) -> tuple[Floats, dict[str, Flags], dict[str, Floats]]:
        """`log_joint` of a batch, which values were known and, if asked, the evidence of each."""
        coded = {name: _Coded(self.tables[name], columns[name]) for name in self.names}
        used = {name: column.known for name, column in coded.items()}
        known = np.array(list(used.values()))[..., None]
        if 0 < known.shape[1] < _FEW_EVENTS and not explain:
            events = zip(*(columns[name] for name in self.names))
            return np.array([self.log_joint(dict(zip(self.names, e))) for e in events]), used, {}
        factors = list(self._factors(coded))
        places = {name: place for place, name in enumerate(self.names)}

        by_parent = np.zeros((*known.shape[:2], len(self.classes)))
        for parent, _, logs, rows in factors:
            by_parent[places[parent]] += logs.take(rows, axis=0)
        by_parent += np.where(known, 0.0, -inf)
        top, parents = by_parent.max(axis=0), known.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.where(top == -inf, known, np.exp(by_parent - top))
            joint = self.prior + np.where(parents, top + np.log(odds.sum(axis=0) / parents), 0.0)
            if not explain:
                return joint, used, {}
            # With w the parents' shares of the mean, log mean(e^s) = sum of w (s - log(w n)).
            shares = odds / odds.sum(axis=0)
            evidence = np.where(shares > 0, -shares * np.log(shares * parents), 0.0)
            for parent, child, logs, rows in factors:
                share = shares[places[parent]]
                evidence[places[child]] += np.where(share > 0, share * logs.take(rows, axis=0), 0.0)
        return joint, used, dict(zip(self.names, evidence))

    def _factors(self, coded: Mapping[str, "_Coded"]) -> Iterator[tuple[str, str, Floats, Indices]]:
        """Parent, child, rows of logarithms and each event's row. Unknown values get zeros."""
        prior = np.nan_to_num(self.prior, neginf=0.0)
        for name, column in coded.items():
            parents = [self._log_parent(name, value) for value in column.values[:-1]]
            yield name, name, np.array([*parents, prior]) - prior, column.codes
        for pair in self.pairs:
            first, second = coded[pair.first], coded[pair.second]
            rows = first.codes * len(second.values) + second.codes
            if first.has_all and second.has_all:
                if pair not in self._whole_tables:
                    every = np.arange(len(first.values) * len(second.values))
                    self._whole_tables[pair] = self._log_children(pair, first, second, every)
                logs = self._whole_tables[pair]
            else:
                occurring, rows = np.unique(rows, return_inverse=True)
                logs = self._log_children(pair, first, second, occurring)
            yield pair.first, pair.second, logs[0], rows
            yield pair.second, pair.first, logs[1], rows

    def _log_children(
        self, pair: Pair, first: "_Coded", second: "_Coded", combinations: Indices
    ) -> list[Floats]:
        """log P(second | c, first) and log P(first | c, second), for these pairs of codes."""
        lefts, rights = np.divmod(combinations, len(second.values))
        known = (lefts < len(first.values) - 1) & (rights < len(second.values) - 1)
        table, found = self.tables[pair.name], []
        together = table.matrix(zip(first.values[lefts], second.values[rights]), self.classes)
        for name, children, givens, parents in (
            (pair.second, second.values[rights], [(v, None) for v in first.values], lefts),
            (pair.first, first.values[lefts], [(None, v) for v in second.values], rights),
        ):
            alone = self.tables[name]
            counts, totals = together, table.matrix(givens, self.classes)[parents]
            if table.over_limit:
                counts = alone.matrix(children, self.classes)
                totals = np.array([alone.totals.get(label, 0) for label in self.classes], float)
            logs = log_shares_matrix(counts, totals, max(1, len(alone)), self.alpha)
            found.append(np.ascontiguousarray(np.where(known[:, None], logs, 0.0)))
        return found


class _Coded:
    """A column as indices into its known values. The last index stands for any unknown value."""

    def __init__(self, table: Frequencies, column: Sequence[Any]) -> None:
        self.has_all = len(table) ** 2 <= len(column)
        candidates = table if self.has_all else dict.fromkeys(column)
        places = {v: at for at, v in enumerate(filter(table.__contains__, candidates))}
        self.values = np.array([*places, "UNKNOWN"], object)
        self.codes = np.fromiter(map(places.get, column, repeat(len(places))), np.intp, len(column))
        self.known = self.codes < len(places)


def _log_mean_exp(logs: Sequence[float]) -> float:
    top = max(logs)
    return top if top == -inf else top + log(sum(exp(x - top) for x in logs) / len(logs))
