"""Encoding turns a batch's tenants, classes and values into symbols."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from stream_nb.common.arrays import Indices, factorize
from stream_nb.common.lazy import lazy
from stream_nb.model.batch import Batch
from stream_nb.model.vocabulary import ONLY_TENANT, UNSEEN, Column, Tenant, Vocabulary

_FIRST = np.zeros(1, np.intp)


class Encoded:
    """A batch in a vocabulary. To learn it, the vocabulary `grows`; to score it, that stays."""

    def __init__(self, vocabulary: Vocabulary, batch: Batch, grows: bool) -> None:
        self.batch, self._vocabulary, self._grows = batch, vocabulary, grows
        self._found: dict[str, list[Column]] = {}
        names, owners = factorize(batch.tenants) if batch.tenants else ([ONLY_TENANT], _FIRST)
        self.owners: Indices = owners if len(names) > 1 else _FIRST
        """The place of each event's tenant. If they all have one, this has one entry for all."""
        self.tenants: list[Tenant] = [
            vocabulary.tenant(name) if grows else vocabulary.tenants.get(name, vocabulary.nobody)
            for name in names
        ]

    @lazy
    def slots(self) -> Indices:
        """The slot of each event's class."""
        labels = self.batch.labels
        if len(self.tenants) > 1:
            return np.fromiter(map(Tenant.slot, self._by_event(self.tenants), labels), int)
        slots = {label: self.tenants[0].slot(label) for label in dict.fromkeys(labels)}
        return np.fromiter(map(slots.__getitem__, labels), int, len(labels))

    def values(self, name: str) -> Sequence[Any]:
        return self.batch.columns.get(name) or [None] * self.batch.size

    def columns(self, names: Sequence[str]) -> Indices:
        """The symbol of each attribute's column, by attribute and tenant."""
        symbols = [column.symbol for name in names for column in self._columns(name)]
        return np.array(symbols).reshape(len(names), len(self.tenants))

    def symbols(self, names: Sequence[str], values: Iterable[Sequence[Any]]) -> Indices:
        """The symbol of each value, by attribute and event."""
        symbols = chain.from_iterable(map(self._look_up, names, values, repeat(self._by_event)))
        size = self.batch.size
        return np.fromiter(symbols, int, len(names) * size).reshape(len(names), size)

    def words(self, name: str, texts: Sequence[Any]) -> tuple[Indices, Indices]:
        """The symbol of each word of each event, and its event."""
        texts = [text or () for text in texts]
        lengths = list(map(len, texts))

        def by_word(columns: list[Column]) -> Iterator[Column]:
            return chain.from_iterable(map(repeat, self._by_event(columns), lengths))

        symbols = self._look_up(name, chain.from_iterable(texts), by_word)
        return np.fromiter(symbols, int, sum(lengths)), np.arange(len(texts)).repeat(lengths)

    def largest_columns(self, names: Sequence[str]) -> Indices:
        """For each attribute, the most values that the vocabulary has for any of the tenants."""
        return np.array([max(map(len, self._columns(name))) - 1 for name in names])

    def _columns(self, name: str) -> list[Column]:
        if name not in self._found:
            columns = self._get(self.tenants, repeat(name), self._vocabulary.no_column)
            self._found[name] = list(columns)
        return self._found[name]

    def _get(self, mappings: Iterable[Any], keys: Iterable[Any], unknown: Any) -> Iterator[Any]:
        if self._grows:
            return map(dict.__getitem__, mappings, keys)
        return map(dict.get, mappings, keys, repeat(unknown))

    def _look_up(
        self, name: str, values: Iterable[Any], spread: Callable[[list[Column]], Iterator[Column]]
    ) -> Iterator[int]:
        columns = self._columns(name)
        owning = spread(columns) if len(columns) > 1 else repeat(columns[0])
        return self._get(owning, values, UNSEEN)

    def _by_event(self, by_tenant: list[Any]) -> Iterator[Any]:
        return map(by_tenant.__getitem__, self.owners.tolist())
