"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005).

Each known value x_i takes a turn as the parent of the others, and their opinions are averaged:

    P(c, x) = mean over i of  P(c, x_i) * product over j != i of  P(x_j | c, x_i)
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import exp, inf, log
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.attributes.base import Flags, Floats
from stream_nb.attributes.frequencies import factorize, log_shares
from stream_nb.attributes.pair import ANY, Pair, pair_key
from stream_nb.batch import Values
from stream_nb.counts import Counts, Label, Table

Places = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Aode:
    counts: Counts
    names: Sequence[str]
    pairs: Sequence[Pair]
    classes: Sequence[Label]
    prior: Sequence[float]
    alpha: float

    def log_joint(self, values: Values) -> Sequence[float]:
        """log P(c, x); the prior if no value is known."""
        tables = self.counts.tables
        known = {name: values[name] for name in self.names if values.get(name) in tables[name].rows}
        opinions = {name: self._log_parent(name, value) for name, value in known.items()}
        for pair in self.pairs:
            if pair.first in known and pair.second in known:
                first, second, table = known[pair.first], known[pair.second], tables[pair.name]
                together = table.rows.get(pair_key(first, second), {})
                for parent, child, given in (
                    (pair.first, pair.second, pair_key(first, ANY)),
                    (pair.second, pair.first, pair_key(ANY, second)),
                ):
                    alone = tables[child]
                    row, totals = together, table.rows.get(given, {})
                    if table.over_limit:  # its counts are partial, so assume independence
                        row, totals = alone.rows[known[child]], alone.totals
                    logs = log_shares(row, totals, len(alone.rows), self.classes, self.alpha)
                    opinions[parent] = list(map(add, opinions[parent], logs))
        return list(map(_log_mean_exp, zip(*opinions.values()))) or self.prior

    def _log_parent(self, name: str, value: str) -> list[float]:
        """log P(c, v) = log (n(a,v,c) + alpha) / (n(a) + alpha K C), with C the classes seen."""
        table, seen = self.counts.tables[name], self.counts.classes
        totals = dict.fromkeys(seen, sum(table.totals.values()))
        cells = len(table.rows) * len(seen)
        logs = log_shares(table.rows[value], totals, cells, self.classes, self.alpha)
        return [share if label in seen else -inf for label, share in zip(self.classes, logs)]

    def score(
        self, columns: Mapping[str, Sequence[Any]], explain: bool
    ) -> tuple[Floats, dict[str, Flags], dict[str, Floats]]:
        """`log_joint` of a batch, which values were known and, if asked, the evidence of each."""
        coded = {name: _Coded(self.counts.tables[name], columns[name]) for name in self.names}
        known = np.array([column.codes >= 0 for column in coded.values()])[..., None]
        factors = list(self._factors(coded))
        places = {name: place for place, name in enumerate(self.names)}

        opinions = np.zeros((*known.shape[:2], len(self.classes)))
        for parent, _, logs, rows in factors:
            opinions[places[parent]] += logs.take(rows, axis=0)
        opinions[~known[..., 0]] = -inf
        top, parents = opinions.max(axis=0), known.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.where(top == -inf, known, np.exp(opinions - top))
            joint = self.prior + np.where(parents, top + np.log(odds.sum(axis=0) / parents), 0.0)
            used = dict(zip(self.names, known[..., 0]))
            if not explain:
                return joint, used, {}
            # With w the parents' shares of the mean, log mean(e^s) = sum of w (s - log(w n)).
            shares = odds / odds.sum(axis=0)
            evidence = np.where(shares > 0, -shares * np.log(shares * parents), 0.0)
            for parent, child, logs, rows in factors:
                share = shares[places[parent]]
                evidence[places[child]] += np.where(share > 0, share * logs.take(rows, axis=0), 0.0)
        return joint, used, dict(zip(self.names, evidence))

    def _factors(self, coded: Mapping[str, "_Coded"]) -> Iterator[tuple[str, str, Floats, Places]]:
        """Parent, child, logarithms and each event's row of them. The last row is for unknowns."""
        prior, skipped = np.nan_to_num(self.prior, neginf=0.0), np.zeros((1, len(self.classes)))
        for name, column in coded.items():
            parents = [self._log_parent(name, value) - prior for value in column.values]
            yield name, name, np.vstack([*parents, skipped]), column.codes
        for pair in self.pairs:
            first, second = coded[pair.first], coded[pair.second]
            width, table = len(second.values), self.counts.tables[pair.name]
            both = (first.codes >= 0) & (second.codes >= 0)
            rows = np.full(len(both), -1)
            codes = (first.codes * width + second.codes)[both]
            combinations, rows[both] = np.unique(codes, return_inverse=True)
            lefts, rights = np.divmod(combinations, max(1, width))
            keys = map(pair_key, first.values[lefts], second.values[rights])
            together = self._gather(table, keys)
            for parent, child, givens, at_parent, at_child in (
                (pair.first, pair.second, [pair_key(v, ANY) for v in first.values], lefts, rights),
                (pair.second, pair.first, [pair_key(ANY, v) for v in second.values], rights, lefts),
            ):
                alone = self.counts.tables[child]
                counts, totals = together, self._gather(table, givens)[at_parent]
                if table.over_limit:
                    counts = self._gather(alone, coded[child].values)[at_child]
                    totals = np.array([alone.totals.get(c, 0) for c in self.classes], float)
                logs = _log_shares(counts, totals, max(1, len(alone.rows)), self.alpha)
                yield parent, child, np.concatenate([logs, skipped]), rows

    def _gather(self, table: Table, keys: Iterable[str]) -> Floats:
        rows = [table.rows.get(key, {}) for key in keys]
        return np.array([[row.get(label, 0) for row in rows] for label in self.classes], float).T


class _Coded:
    """A column as its distinct known values, and each event's place among them or -1."""

    def __init__(self, table: Table, column: Sequence[Any]) -> None:
        distinct, codes = factorize(column)
        known = np.array([value in table.rows for value in distinct], bool)
        self.values = np.array(distinct, object)[known]
        self.codes: Places = np.where(known, known.cumsum() - 1, -1)[codes]


def _log_shares(counts: Floats, totals: Floats, distinct: int, alpha: float) -> Floats:
    """`log_shares` for many rows."""
    totals = totals + alpha * distinct
    with np.errstate(divide="ignore", invalid="ignore"):
        logs: Floats = np.log(np.where(totals > 0, (counts + alpha) / totals, 1 / distinct))
    return logs


def _log_mean_exp(logs: Sequence[float]) -> float:
    top = max(logs)
    return top if top == -inf else top + log(sum(exp(x - top) for x in logs) / len(logs))
