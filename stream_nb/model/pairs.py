"""Two attributes whose values are counted together, and what that adds to a calibrated model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, factorize
from stream_nb.model.attributes import Attribute
from stream_nb.model.batch import Batch
from stream_nb.model.lift import Prior, log_ratio
from stream_nb.model.tables import PairCounts, as_matrix

_SHRINKAGE = 20.0  # events; more than for one value, since pairs are many and mostly say nothing


@dataclass(frozen=True)
class Pair:
    first: str
    second: str

    @cached_property
    def name(self) -> str:
        """The name of its table."""
        return json.dumps([self.first, self.second], ensure_ascii=False)

    @cached_property
    def title(self) -> str:
        """Its name in an explanation."""
        return f"{self.first} × {self.second}"


class PairLifts:
    """How much more two values say together than they do as independent evidence.

    Alone they predict Q(c), in proportion to P(c) lift(v) lift(w). The pair's lift is
    P(c | v, w) / Q(c), where P(c | v, w) = (n(v,w,c) + m Q(c)) / (n(v,w) + m).
    """

    def __init__(
        self,
        pairs: Sequence[Pair],
        attributes: Mapping[str, Attribute],
        tables: Mapping[str, Any],
        prior: Prior,
    ) -> None:
        self._prior = prior
        self._tables = [tables[pair.name] for pair in pairs]
        names = sorted({name for pair in pairs for name in (pair.first, pair.second)})
        self._paired = {
            name: (attributes[name], attributes[name].pair_table(tables[name], prior.classes))
            for name in names
        }
        indices = {name: index for index, name in enumerate(names)}
        self._firsts = np.array([indices[pair.first] for pair in pairs], np.intp)
        self._seconds = np.array([indices[pair.second] for pair in pairs], np.intp)

    def log_lifts(self, batch: Batch) -> tuple[Floats, Flags]:
        """By pair, class and event; and by pair and event, whether it was ever counted."""
        # The distinct values of all attributes get one numbering, so that all pairs are one array.
        values: list[Any] = []
        alone, codes = [], []
        for name, (attribute, table) in self._paired.items():
            column = batch.columns.get(name, [None] * batch.size)
            distinct, indices = factorize(attribute.pair_values(column))
            codes.append(indices + len(values))
            values += distinct
            alone += table.rows(distinct)
        coded = np.array(codes)
        combined = coded[self._firsts] * len(values) + coded[self._seconds]
        combined += np.arange(len(self._tables))[:, None] * len(values) ** 2
        occurring, of_event = np.unique(combined, return_inverse=True)
        pairs, both = np.divmod(occurring, len(values) ** 2)
        firsts, seconds = np.divmod(both, len(values))

        # A table that is over its limit has only some of the counts, so it says nothing.
        usable = [PairCounts() if table.over_limit else table for table in self._tables]
        together = [
            usable[pair].row((values[first], values[second])) or {}
            if values[first] is not None and values[second] is not None
            else {}
            for pair, first, second in zip(pairs.tolist(), firsts.tolist(), seconds.tolist())
        ]
        prior = self._prior
        lifts = np.exp(prior.log_lift(as_matrix(alone, prior.classes)))
        expected = prior.shares * lifts[firsts] * lifts[seconds]
        expected /= expected.sum(axis=1, keepdims=True)
        counts = as_matrix(together, prior.classes)
        logs = log_ratio(counts, expected, _SHRINKAGE * prior.unit)
        return logs.T.take(of_event, axis=1).swapaxes(0, 1), counts.any(axis=1).take(of_event)
