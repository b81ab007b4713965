"""The interface of a Kafka adapter, and deadlines for client calls that lack their own.

An adapter's methods raise `KafkaTrouble` for errors that are worth a retry.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed, Output, Partition, Record

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions of one generation of the group. Commits are fenced by that generation."""

    partitions: tuple[Partition, ...]
    generation: Any


class OutOfRange(KafkaTrouble):
    """The next record to read is no longer in the log."""


class Fenced(KafkaTrouble):
    """A later writer has taken this one's transactional id, or its transaction has timed out."""


def refused(error: object) -> StreamNBError:
    return StreamNBError(
        f"Kafka refused the request: {error}. Check the credentials, the ACLs and the timeouts "
        "that the cluster allows (docs/operations.md)."
    )


class Closable(ABC):
    @abstractmethod
    def close(self) -> None:
        """Release the connection. This never raises, and never waits long."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Reader(Closable):
    """Reads committed records from given offsets, without joining a consumer group."""

    @abstractmethod
    def poll(self, timeout: float, limit: int) -> list[Record]:
        """Up to `limit` records, as soon as there are any."""

    @abstractmethod
    def positions(self) -> dict[Partition, int]:
        """The next offset of each partition, past transaction markers and aborted records."""


class Member(Closable):
    """Membership of a consumer group. A `Reader` reads the records, so no rebalance can move it."""

    @abstractmethod
    def poll(self) -> Assignment | None:
        """The current assignment, or None while joining. Only a rebalance makes a new object."""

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
        """Start a transaction, which holds everything that is sent until `commit`."""
        if self.in_transaction:  # the next commit would include the failed one's offsets
            raise KafkaTrouble("This producer has failed and cannot be used again.")
        self.in_transaction = True
        self._begin()

    def commit(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        """Commit the outputs with these offsets. After an error, the outcome is unknown."""
        # Flush first: if the offsets are accepted, the outputs were in the log before any
        # rebalance, so the next owner's restore waits for them.
        self.flush()
        self._send_offsets(offsets, assignment)
        self._end()
        self.in_transaction = False

    def write_atomically(
        self, outputs: Sequence[Output], last: Callable[[], Sequence[Output]] | None = None
    ) -> None:
        """Write one transaction without offsets. Only a later writer of the same id fences it.

        `last` gives more outputs. It is called when readers are already held up by the others.
        """
        self.begin()
        self.send(outputs)
        self.flush()
        if last:
            self.send(last())
            self.flush()
        self._end()
        self.in_transaction = False

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _send_offsets(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        """Add the offsets to the transaction. This fails if the group has rebalanced since."""

    @abstractmethod
    def _end(self) -> None: ...


Report = Callable[[object], None]
"""It is called in any thread: with None once Kafka has a record, or else with the cause."""


class Publisher(Closable):
    """A producer that settles each record by itself. It retries without making duplicates."""

    is_broken = False
    """Whether it has failed for good, so that it must be replaced."""

    @abstractmethod
    def send(self, output: Output, report: Report) -> None:
        """Sends at once, and never blocks."""


def in_background(action: Callable[[], T]) -> Future[T]:
    """Run `action` in a thread that, unlike an executor's, does not keep the process alive."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(action())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def by_deadline(seconds: float, action: Callable[[], T], who: str = "Kafka") -> T:
    """Run `action` with a time limit. After a timeout it may still run, so drop its client."""
    try:
        return in_background(action).result(seconds)
    except TimeoutError:
        raise KafkaTrouble(f"{who} did not answer within {seconds:g} s.") from None


def close_quietly(close: Callable[[], object]) -> None:
    with suppress(Exception):  # the client may be dropped because it is broken
        by_deadline(3, close)
