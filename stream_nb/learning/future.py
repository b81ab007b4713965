"""Events from the future, which a trainer refuses because they would make the model forget.

Only the trainer's clock can show that a producer's is ahead, and that clock is not in the log. So
the trainer notes what it refused, and `verify` and `retract` leave out the same events.
"""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    """Between these two offsets, all events from this time on were refused, and no others."""

    first: int
    last: int
    time: float


class FutureEvents:
    """The refused events of one partition. A clock that stays ahead needs only a few spans."""

    def __init__(self) -> None:
        self.spans: list[Span] = []

    def refuse(self, offset: int, time: float, latest_allowed: float) -> None:
        if self.spans and latest_allowed < (last := self.spans[-1]).time:
            self.spans[-1] = Span(last.first, offset, min(time, last.time))
        else:
            self.spans.append(Span(offset, offset, time))

    def was_refused(self, offset: int, time: float) -> bool:
        after = bisect_right(self.spans, offset, key=lambda span: span.first)
        return after > 0 and offset <= (span := self.spans[after - 1]).last and time >= span.time

    def since(self, offset: int) -> list[Span]:
        """The spans that have begun or grown from this offset on."""
        return self.spans[bisect_right(self.spans, offset - 1, key=lambda span: span.last) :]

    def apply(self, spans: Iterable[Span]) -> None:
        for span in spans:
            if self.spans and self.spans[-1].first == span.first:
                self.spans.pop()
            self.spans.append(span)
