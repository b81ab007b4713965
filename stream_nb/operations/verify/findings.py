"""What an audit found."""

from collections import Counter
from dataclasses import dataclass, field

_EXAMPLES = 5


@dataclass
class Findings:
    checked: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    """The number of faults of each kind."""
    examples: list[str] = field(default_factory=list)
    unchecked: dict[str, None] = field(default_factory=dict)
    """What could not be checked and why, without repeats."""

    def fault(self, kind: str, detail: str) -> None:
        self.faults[kind] += 1
        if self.faults[kind] <= _EXAMPLES:
            self.examples.append(f"{kind}: {detail}")

    def skip(self, reason: str) -> None:
        self.unchecked[reason] = None
