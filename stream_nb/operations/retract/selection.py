"""Which events `retract` is to take back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from stream_nb.common.values import canonical
from stream_nb.formats.events.parser import Parsed


@dataclass(frozen=True)
class Selection:
    """An event must meet each condition that is given."""

    ids: Collection[str | None]
    between: tuple[int, int] | None
    """Record timestamps in ms, from the first up to but not including the second."""
    where: Mapping[str, Collection[str | None]]
    """For each field, the canonical values of which it must have one."""
    sets: Collection[str] = ()
    """The attributes of kind `set`. A table's cell holds one as text, such as "a|b"."""

    def matches(self, parsed: Parsed, row: int, name: str | None) -> bool:
        if self.ids and name not in self.ids:
            return False
        if self.between and not self.between[0] <= parsed.records[row].time < self.between[1]:
            return False
        return all(
            _has((parsed.batch.columns if path in self.sets else parsed.kept)[path][row], values)
            for path, values in self.where.items()
        )


def _has(raw: Any, values: Collection[str | None]) -> bool:
    if isinstance(raw, list | tuple):
        return any(_has(item, values) for item in raw)
    return raw is not UNSET and not isinstance(raw, dict) and canonical(raw) in values
