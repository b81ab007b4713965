"""The baseline of served predictions: the commonest class among their own labels."""

import math
from collections import Counter
from collections.abc import Iterable
from zlib import crc32

from stream_nb.quality.trend import Figures, Tally

MOST_CLASSES = 100  # these counts are stored with each commit


def checksum_of(label: str) -> str:
    return f"{crc32(label.encode(errors='replace')):x}"


def count_labels(labels: Iterable[str]) -> Counter[str]:
    """Count the labels under their checksums, since a label may be long."""
    counts = Counter[str]()
    for label, events in Counter(labels).items():
        counts[checksum_of(label)] += events
    return counts


class HindsightTally(Tally):
    """A tally whose baseline comes from the labels, since a prediction does not give its prior."""

    labels: dict[str, int] | None = None
    """The events of the commonest classes, or None if some joiner graded without counting them."""
    guessed: int = 0
    """With tenants: the events that the majority's sums are of. Each has its own tenant's."""

    def add(self, other: Tally) -> None:
        assert isinstance(other, HindsightTally)
        if any(part.labels is None and part.graded for part in (self, other)):
            self.labels = None
        else:
            counts = Counter(self.labels)
            counts.update(other.labels)
            self.labels = dict(counts.most_common(MOST_CLASSES))
        self.guessed += other.guessed
        super().add(other)

    def figures(self) -> Figures:
        if self.guessed:
            majority, loss = self.majority_correct / self.guessed, self.majority_loss / self.guessed
            return {**self.means(), "majority": majority, "majority_log_loss": loss}
        counts = [events for events in (self.labels or {}).values() if events > 0]
        if not (counts and self.graded > 0):
            return {**self.means(), "majority": None, "majority_log_loss": None}
        # Classes that were dropped are taken to be as common as the rarest that was kept.
        dropped = max(0, self.graded - sum(counts))
        loss = dropped * math.log(self.graded / min(counts))
        loss += sum(events * math.log(self.graded / events) for events in counts)
        majority = max(counts) / self.graded
        return {**self.means(), "majority": majority, "majority_log_loss": loss / self.graded}
