"""A step is what a consumer does inside the commit loop: records and time in, records out."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from stream_nb.common.arrays import Flags
from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Output, Partition, Record
from stream_nb.formats.events.parser import Parsed
from stream_nb.model.batch import Batch
from stream_nb.service.erasure.rules import Erasures
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.settings import Settings
from stream_nb.transport.time_order import TimesOf

from .answers import Answers
from .session import Connection, Session

Offsets = Mapping[Partition, int]
Readings = Mapping[str, float | Mapping[str, float] | None]
"""A gauge has one value, or one for each attribute."""

MOST_NUMBERS = 500_000
"""The most values and scores that one batch may hold. This bounds its memory."""


@dataclass
class Outcome:
    outputs: list[Output] = field(default_factory=list)
    rejected: list[tuple[Record, BadEvent]] = field(default_factory=list)
    gaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many values were "missing" or "unseen", for each attribute."""
    answers: Answers | None = None
    skipped: int = 0
    """How many records an erasure, the envelope or the transform left out."""
    internal: int = 0
    """How many records came from the step's own queue, and so do not count as events."""

    def count_gaps(self, batch: Batch, used: Mapping[str, Flags]) -> None:
        for name, column in batch.columns.items():
            skipped = batch.size - int(np.count_nonzero(used[name])) if name in used else None
            missing = 0 if skipped == 0 else column.count(None)
            self.gaps["missing", name] += missing
            if skipped is not None:
                self.gaps["unseen", name] += skipped - missing

    def take(self, parsed: Parsed) -> None:
        """Note the records that gave no event."""
        self.rejected += parsed.bad
        self.skipped += parsed.skipped


class Step(ABC):
    role: ClassVar[str]
    reads: ClassVar[tuple[str, ...]]
    """The topics, by role, whose partitions the consumer group assigns."""
    writes: ClassVar[tuple[str, ...]]
    follows: ClassVar[tuple[str, ...]] = ()
    """The topics that every instance reads in full, outside the group."""
    holds_events_in: ClassVar[tuple[str, ...]] = ()
    """The topics of its own from which an erasure must remove data."""
    pace: ClassVar[float]
    """The least time between commits, in seconds, unless there is a backlog."""

    largest_batch = 1000
    """Larger batches fall out of the processor's cache, so a transaction takes several instead."""
    times_of: TimesOf | None = None
    """Gives the records' times, if a backlog in several partitions must come in their order."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.group = settings, settings.group(self.role)
        self.sieve = Sieve(settings, Erasures())
        """The loop keeps its erasures up to date."""

    @abstractmethod
    def connect(self, connection: Connection) -> None:
        """Open what it follows, and settle which `group` to join."""

    @abstractmethod
    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        """Load the state of newly assigned partitions, and say where each resumes."""

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        """Read from Kafka what `process` will need. On False, the loop waits and asks again."""
        return True

    def most_events(self) -> int:
        """How many records a batch may have, given the memory that each may take."""
        return MOST_NUMBERS

    def must_commit(self) -> bool:
        """Whether the transaction should end now, although more records are waiting."""
        return False

    def has_work(self) -> bool:
        """Whether `process` has something to do even without records."""
        return False

    def is_erasing(self) -> bool:
        """Whether its state has yet to be freed of something that an erasure covers."""
        return False

    def is_done(self, session: Session) -> bool:
        """With --until-idle, whether to exit now that its own partitions are read."""
        return True

    @abstractmethod
    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        """Turn records into outputs, without Kafka. `positions` are the offsets to be committed."""

    @abstractmethod
    def readings(self) -> Readings:
        """The values of this step's gauges, by name."""

    def offset_metadata(self, partition: Partition) -> str:
        """What to store beside the partition's group offset."""
        return ""
