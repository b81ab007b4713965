"""What an adapter provides. Its methods raise `KafkaTrouble` for anything that may pass."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed, Output, Partition, Record

MAX_POLL_INTERVAL_MS = 120_000


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions of one generation of the group. Commits are fenced by that generation."""

    partitions: tuple[Partition, ...]
    generation: Any


class OutOfRange(KafkaTrouble):
    """The next record to read is no longer in the log."""


def refused(error: object) -> StreamNBError:
    return StreamNBError(
        f"Kafka refused the request: {error}. Check the credentials, the ACLs and the timeouts "
        "that the cluster allows (docs/operations.md)."
    )


class Closable(ABC):
    @abstractmethod
    def close(self) -> None:
        """Never raises, and never waits long."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Reader(Closable):
    """Reads committed records from given offsets, in no group."""

    @abstractmethod
    def poll(self, timeout: float, limit: int) -> list[Record]:
        """Up to `limit` records, as soon as there are any."""

    @abstractmethod
    def positions(self) -> dict[Partition, int]:
        """The next offset of each partition, past markers and aborted records too."""


class Member(Closable):
    """A seat in a consumer group. It reads nothing, so a rebalance can move no position."""

    @abstractmethod
    def poll(self) -> Assignment | None:
        """The assignment, the same object until a rebalance; None while joining."""

    @abstractmethod
    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        """The group's offsets, once no open transaction can change them."""


class Writer(Closable):
    """A producer. After any error it must be closed, not used again."""

    in_transaction = False

    @abstractmethod
    def send(self, outputs: Sequence[Output]) -> None: ...

    @abstractmethod
    def flush(self) -> None:
        """Wait until the broker has everything sent, and raise if it refused any."""

    def begin(self) -> None:
        """What is sent from here to `commit` is one transaction."""
        if self.in_transaction:  # offsets that were rejected would ride on the next commit
            raise KafkaTrouble("This producer has failed and cannot be used again.")
        self.in_transaction = True
        self._begin()

    def commit(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        """After an error, the transaction may or may not have been committed."""
        # First the outputs, so that the next owner finds them below the end of the log.
        self.flush()
        self._send_offsets(offsets, assignment)
        self._end()
        self.in_transaction = False

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _send_offsets(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        """Fails if the assignment's generation has passed."""

    @abstractmethod
    def _end(self) -> None: ...
