"""Two discrete attributes counted together, for AODE."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stream_nb.model.attributes.base import Cell, Counted
from stream_nb.model.counts import Label

ANY = ""
"""In place of one of the two values: whichever it was, as long as it was not missing."""


def pair_key(first: str, second: str) -> str:
    """Unambiguous, since a value has no capitals."""
    return f"{first} AND {second}"


@dataclass(frozen=True)
class Pair(Counted):
    first: str
    second: str

    @cached_property
    def name(self) -> str:
        return json.dumps([self.first, self.second], ensure_ascii=False)

    def cells(self, value: tuple[str | None, str | None]) -> Iterable[tuple[str, int]]:
        first, second = value
        if first is None or second is None:
            return ()
        return (pair_key(first, second), 1), (pair_key(first, ANY), 1), (pair_key(ANY, second), 1)

    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> dict[Cell, int]:
        tally: dict[Cell, int] = {}
        for (value, label), events in Counter(zip(values, labels)).items():
            for key, _ in self.cells(value):
                tally[key, label] = tally.get((key, label), 0) + events
        return tally
