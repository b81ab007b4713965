"""`set`: any number of values at once, such as tags. Their order and repeats do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic_core import from_json

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import canonical
from stream_nb.model.attributes.multinomial import Multinomial, WordEvidence, sum_by_event
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.tables import WordCounts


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

    def log_lifts(
        self, table: WordCounts, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        logs, members = sum_by_event(table, values, prior.classes, WordEvidence.log_lift(prior))
        return [logs], members > 0
