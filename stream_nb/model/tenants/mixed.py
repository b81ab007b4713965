"""Scoring a batch in which most events are of different tenants.

Each tenant's own model would score one or two events, and spend its time in the overhead of calls.
Here, events whose tenants have equally many classes share their matrices, and a column stands for
another class in each row. A property test holds the two ways equal.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from operator import is_not
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.attributes.category import Discrete
from stream_nb.model.attributes.frequencies import log_shares_matrix
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.calibration.terms import LEAST_ALPHA
from stream_nb.model.counts import Counts
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scores, Scoring, normalize_rows
from stream_nb.model.tables import ValueCounts
from stream_nb.model.tenants.counts import tenants_of

_FEW_EACH = 20  # With more events than this for each tenant, their own models are as quick.
_NONE: dict[Any, int] = {}


def can_mix(model: Model, batch: Batch, scoring: Scoring) -> bool:
    """Whether the batch is worth mixing, and the model has only what `score_mixed` knows of."""
    schema, is_legacy = model.schema, scoring.calibrate and model.weights.legacy
    if schema.is_timed or model.learner.paired or model.declared or is_legacy:
        return False
    is_simple = scoring.threshold is None and scoring.alpha > 0
    return is_simple and _FEW_EACH * (len(set(batch.tenants)) - 1) >= batch.size


def score_mixed(
    model: Model, batch: Batch, scoring: Scoring
) -> Iterator[tuple[Sequence[int], Scores, list[int]]]:
    """Yields some rows, their scores, and how many events each one's tenant has."""
    tenants, nothing = tenants_of(model.counts), Counts()
    widths = [len(tenants.get(tenant, nothing).classes) for tenant in batch.tenants]
    for width, rows, part in batch.split(widths):
        if width:
            mixed = _Mixed(model, part, [tenants[tenant] for tenant in part.tenants])
            yield rows, mixed.scores(scoring), mixed.total[:, 0].astype(int).tolist()
        else:
            yield rows, model.of(None).score(part, scoring), [0] * part.size


class _Mixed:
    def __init__(self, model: Model, batch: Batch, counts: list[Counts]) -> None:
        self._model, self._batch, self._counts = model, batch, counts
        self._classes = [sorted(own.classes, key=str) for own in counts]
        self._cells = list(chain.from_iterable(self._classes))
        self._events = self._matrix([own.classes for own in counts])
        self.total = self._events.sum(axis=1, keepdims=True)
        self._shares = self._events / self.total

    def scores(self, scoring: Scoring) -> Scores:
        model, used, width = self._model, {}, self._events.shape[1]
        scores = np.log(self._shares)
        if scoring.calibrate:
            terms = model.of(self._batch.tenants[0]).term_reader(scoring.alpha).terms
            weights = iter(model.weights.of_terms(terms))
            scores = next(weights) * np.log((self._events + 1) / (self.total + width))
        for name, attribute in model.attributes.items():
            tables = [own.table(name, attribute.table) for own in self._counts]
            if scoring.calibrate:
                lifts, used[name] = self._log_lifts(name, tables, max(scoring.alpha, LEAST_ALPHA))
                logs = sum(next(weights) * lift for lift in [*lifts, self._presence(tables)])
            else:
                logs, used[name] = self._evidence(name, tables, scoring.alpha)
            scores += np.where(used[name][:, None], logs, 0.0)
        unmet = ((self._events == 1).sum(axis=1) + 1) / (self.total[:, 0] + 2)
        columns: list[Any] = list(range(width))
        probabilities = normalize_rows(scores, [0.0] * width)
        return Scores(
            columns, self._shares, [], scores, probabilities, used, {}, {}, unmet, self._classes
        )

    def _evidence(self, name: str, tables: list[Any], alpha: float) -> tuple[Floats, Flags]:
        attribute = self._model.attributes[name]
        if isinstance(attribute, Discrete):
            counts, used = self._lookup(name, tables)
            totals = self._matrix([table.totals for table in tables])
            sizes = np.fromiter(map(len, tables), np.intp).clip(1)[:, None]
            return log_shares_matrix(counts, totals, sizes, alpha), used
        logs, used = np.zeros_like(self._events), np.zeros(len(tables), bool)
        for rows, part in self._by_tenant:
            given = tables[rows[0]], part.columns[name], self._classes[rows[0]], alpha
            logs[rows], used[rows] = attribute.evidence_column(*given)
        return logs, used

    def _log_lifts(self, name: str, tables: list[Any], alpha: float) -> tuple[Any, Flags]:
        attribute = self._model.attributes[name]
        if isinstance(attribute, Discrete):
            counts, used = self._lookup(name, tables)
            return [Prior((), self._shares, 1.0, alpha).log_lift(counts)], used
        lifts = np.zeros((len(attribute.terms), *self._events.shape))
        used = np.zeros(len(tables), bool)
        for rows, part in self._by_tenant:
            prior = Prior(self._classes[rows[0]], self._shares[rows[0]], 1.0, alpha)
            found = attribute.log_lifts(tables[rows[0]], part.columns[name], prior)
            lifts[:, rows], used[rows] = found
        return lifts, used

    def _presence(self, tables: list[Any]) -> Floats:
        if tables[0].events_by_class() is None:
            return np.zeros_like(self._events)
        present = self._matrix([table.events_by_class() for table in tables])
        return Prior((), self._shares, 1.0, 1.0).log_lift_of_presence(present, self._events)

    def _lookup(self, name: str, tables: list[ValueCounts]) -> tuple[Floats, Flags]:
        rows = list(map(ValueCounts.row, tables, self._batch.columns[name]))
        known = np.fromiter(map(is_not, rows, repeat(None)), bool)
        return self._matrix([row or _NONE for row in rows]), known

    def _matrix(self, rows: Iterable[Mapping[Any, int]]) -> Floats:
        """Each event's row of counts, in the order of its own classes."""
        width = len(self._classes[0])
        each: Any = chain.from_iterable(map(repeat, rows, repeat(width)))
        return np.fromiter(map(dict.get, each, self._cells, repeat(0)), float).reshape(-1, width)

    @cached_property
    def _by_tenant(self) -> list[tuple[Sequence[int], Batch]]:
        return [(rows, part) for _, rows, part in self._batch.split(self._batch.tenants)]
