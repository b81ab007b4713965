"""`set`: any number of values at once, such as tags. Their order and repeats do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic_core import from_json

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import canonical
from stream_nb.model.attributes.multinomial import Multinomial
from stream_nb.model.gathered import Gathered
from stream_nb.model.gathered_words import Words
from stream_nb.model.lift import SHRINKAGE, Prior


def members(raw: Any) -> Sequence[Any]:
    """A list's items. A table has no lists, so a cell may hold one as JSON or with bars between.

    >>> members("a|b"), members('["a|b", 7]'), members(7)
    (['a', 'b'], ['a|b', 7], [7])
    """
    if isinstance(raw, list | tuple | set | frozenset | np.ndarray):
        return list(raw)
    if not isinstance(raw, str):
        return [raw]
    if not (raw.lstrip().startswith("[") and raw.rstrip().endswith("]")):
        return raw.split("|")
    try:
        return list(from_json(raw))
    except ValueError:
        detail = f'{quoted(raw)} is not a JSON list; write it like ["a", "b"] or a|b'
        raise BadEvent("bad-value", detail) from None


@dataclass(frozen=True)
class Set(Multinomial):
    kind: Literal["set"] = "set"

    def read(self, raw: Any) -> list[str] | None:
        return sorted({value for item in members(raw) if (value := canonical(item))}) or None

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        """The sum of `Prior.log_lift` over the known members."""
        words, shares = Words(counts, counts.values[0]), prior.shares[:, 0]
        known = words.total(words.known)
        numerators = words.log_product(SHRINKAGE * shares, words.known) - known * np.log(shares)
        denominators = words.total(np.log(words.in_all_classes() + SHRINKAGE) * words.known)
        return [(numerators - denominators)[:, None]], known[None] > 0
