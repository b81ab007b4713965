"""`number` with `bins`: a category over those edges."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from stream_nb.model.attributes.category import Discrete
from stream_nb.model.attributes.number import Numeric


@dataclass(frozen=True)
class Binned(Numeric, Discrete):
    kind: Literal["number"] = "number"
    bins: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.bins or any(low >= high for low, high in pairwise(self.bins)):
            raise ValueError("bins must be one or more edges in increasing order")

    @cached_property
    def names(self) -> list[str]:
        """A name for each bin. An edge belongs to the bin above it.

        >>> Binned(bins=(10.0, 20.5)).names
        ['< 10', '10 to < 20.5', '>= 20.5']
        """
        edges = [repr(edge).removesuffix(".0") for edge in self.bins]
        inner = [f"{low} to < {high}" for low, high in pairwise(edges)]
        return [f"< {edges[0]}", *inner, f">= {edges[-1]}"]

    def read(self, raw: Any) -> str | None:
        number = self.number(raw)
        return None if number is None else self.names[bisect_right(self.bins, number)]

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        numbers = self.numbers(raws)
        places = np.where(np.isnan(numbers), -1, np.searchsorted(self.bins, numbers, "right"))
        return list(np.array([*self.names, None], dtype=object)[places].tolist())

    def in_order(self, values: Collection[str]) -> list[str]:
        return [name for name in self.names if name in values]
