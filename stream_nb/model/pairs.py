"""Two attributes whose values are counted together."""

import json
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Pair:
    first: str
    second: str

    @cached_property
    def name(self) -> str:
        """The name of its table."""
        return json.dumps([self.first, self.second], ensure_ascii=False)
