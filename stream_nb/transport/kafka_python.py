"""The adapter for kafka-python. Its transactions need the checks here to be exactly-once."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaProducer
from kafka.structs import MemberState, OffsetAndMetadata, TopicPartition
from kafka.util import Timer

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed, Output, Partition, Record
from stream_nb.transport import interface
from stream_nb.transport.interface import Assignment, close_quietly
from stream_nb.transport.kafka_python_guards import connect, connect_consumer, translated, within
from stream_nb.transport.settings import KafkaSettings

_CONSUMER = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "auto_offset_reset": "none",  # any other policy skips lost records silently
    "metrics_enabled": False,
}


def to_committed(found: OffsetAndMetadata) -> Committed:
    return Committed(found.offset, (found.metadata or "").rstrip("\0"))


class Reader(interface.Reader):
    def __init__(self, settings: KafkaSettings, offsets: Mapping[Partition, int]) -> None:
        self._consumer = connect_consumer(settings, fetch_max_wait_ms=500, **_CONSUMER)
        self._partitions = {partition: TopicPartition(*partition) for partition in offsets}
        self._consumer.assign(list(self._partitions.values()))
        for partition, offset in offsets.items():
            self._consumer.seek(self._partitions[partition], offset)

    def poll(self, timeout: float, limit: int) -> list[Record]:
        # The public poll() hides progress over markers until its timeout has run out.
        try:
            with translated():
                polled = self._consumer._poll_once(Timer(timeout * 1000), limit)
        except StreamNBError:
            raise
        except Exception as error:  # each codec has its own; after any, the next poll would hang
            raise KafkaTrouble(f"Cannot decode a batch of records ({error!r}).") from error
        return [
            Record(r.topic, r.partition, r.offset, r.timestamp, r.key, r.value, r.headers or None)
            for records in polled.values()
            for r in records
        ]

    def positions(self) -> dict[Partition, int]:
        # The public position() can wait on the network.
        states = self._consumer._subscription.assignment
        return {ours: states[theirs].position.offset for ours, theirs in self._partitions.items()}

    def close(self) -> None:
        close_quietly(lambda: self._consumer.close(autocommit=False, timeout_ms=1000))


class Member(interface.Member, ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings, group: str, topics: Sequence[str]) -> None:
        self._timeout = 2 * settings.transaction_timeout + 5
        self._granted: tuple[Partition, ...] | None = None
        self._assignment: Assignment | None = None
        self._consumer = connect_consumer(
            settings,
            group_id=group,
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=int(settings.session_timeout * 100),
            max_poll_interval_ms=settings.max_poll_interval_ms,
            **_CONSUMER,
        )
        self._consumer.subscribe(list(topics), listener=self)
        # The client joins without waiting for metadata, and would then assign no partitions.
        try:
            within(self._timeout, lambda: list(map(self._consumer.partitions_for_topic, topics)))
        except BaseException:
            self.close()
            raise

    # The listener runs on the client's IO thread, so it only records the change.
    def on_partitions_revoked(self, revoked: Any) -> None:
        self._granted = self._assignment = None

    def on_partitions_assigned(self, assigned: Any) -> None:
        for partition in assigned:
            self._consumer.pause(partition)
            self._consumer.seek(partition, 0)  # so that it does not look for a position
        self._granted, self._assignment = tuple(sorted(Partition(*p) for p in assigned)), None

    def poll(self) -> Assignment | None:
        with translated():
            self._consumer.poll(0 if self._granted is not None else 100)
            if self._granted is None:
                # A join that completes between two polls is thrown away, so leave no gap.
                self._consumer.poll(100)
            generation = self._consumer.group_metadata()
        # An evicted member reports generation -1, which the broker would not fence.
        if generation.state is not MemberState.STABLE or generation.generation_id <= 0:
            return None
        if self._assignment is None and self._granted is not None:
            self._assignment = Assignment(self._granted, generation)
        return self._assignment

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        def fetch() -> dict[Partition, Any]:
            return {p: self._consumer.committed(TopicPartition(*p), True) for p in partitions}

        found = within(self._timeout, fetch)
        return {p: to_committed(c) for p, c in found.items() if c}

    def close(self) -> None:
        close_quietly(lambda: self._consumer.close(autocommit=False, timeout_ms=2000))


def _connect_producer(settings: KafkaSettings, max_bytes: int, **options: Any) -> Any:
    options |= {"enable_idempotence": True, "metrics_enabled": False}
    return connect(KafkaProducer, settings, batch_size=min(max_bytes, 512 * 1024), **options)


def _close_producer(producer: Any) -> None:
    close_quietly(lambda: producer.close(timeout=0.5))
    close_quietly(producer._sender.force_close)  # close() gives up early if its flush times out.


class Writer(interface.Writer):
    def __init__(self, settings: KafkaSettings, max_bytes: int, transactional_id: str | None):
        self._timeout = settings.transaction_timeout + 5
        self._sent: list[Any] = []
        self._producer = _connect_producer(
            settings,
            max_bytes,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(settings.transaction_timeout * 1000),
            linger_ms=100 if transactional_id else 5,  # a commit flushes, so it never lingers
            max_block_ms=int(self._timeout * 1000),
        )
        if transactional_id:
            try:
                within(self._timeout, self._producer.init_transactions)
            except BaseException:
                self.close()
                raise

    def send(self, outputs: Sequence[Output]) -> None:
        send = self._producer.send
        with translated():
            self._sent += [
                send(
                    output.topic,
                    output.value,
                    output.key,
                    # This client cannot send a header without a value.
                    output.headers and [(name, value or b"") for name, value in output.headers],
                    None if output.partition < 0 else output.partition,
                    output.time or None,
                )
                for output in outputs
            ]

    def flush(self) -> None:
        sent, self._sent = self._sent, []
        with translated():
            self._producer.flush(self._timeout)
            # Neither flush() nor commit_transaction() reports a record that was not written.
            for future in sent:
                if not future.succeeded():
                    future.get(self._timeout)

    def _begin(self) -> None:
        with translated():
            self._producer.begin_transaction()

    def _send_offsets(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        consumed = {
            # confluent-kafka ends metadata with a NUL, and reads past the end of any without one.
            TopicPartition(*partition): OffsetAndMetadata(offset, metadata and metadata + "\0", -1)
            for partition, (offset, metadata) in offsets.items()
        }
        send = self._producer.send_offsets_to_transaction
        within(self._timeout, lambda: send(consumed, assignment.generation))

    def _end(self) -> None:
        within(self._timeout, self._producer.commit_transaction)

    def close(self) -> None:
        if self.in_transaction:  # frees readers now, rather than at the transaction's timeout
            close_quietly(self._producer.abort_transaction)
        _close_producer(self._producer)


class Publisher(interface.Publisher):
    def __init__(self, settings: KafkaSettings, topic: str, max_bytes: int) -> None:
        self._producer = _connect_producer(
            settings,
            max_bytes,
            linger_ms=0,
            delivery_timeout_ms=2**31 - 1,
            max_block_ms=int(settings.transaction_timeout * 1000),
        )
        self._sending = ThreadPoolExecutor(1)  # The client blocks while it lacks metadata.

    def send(self, output: Output, report: interface.Report) -> None:
        def fail(error: Exception) -> None:
            self.is_broken = True  # It does not tell which errors it recovers from.
            report(error)

        def send() -> None:
            try:
                sent = self._producer.send(output.topic, output.value, output.key)
                sent.add_callback(lambda _: report(None)).add_errback(fail)
            except Exception as error:
                fail(error)

        self._sending.submit(send)

    def close(self) -> None:
        self._sending.shutdown(wait=False)
        _close_producer(self._producer)
