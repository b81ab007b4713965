"""The adapter for confluent-kafka (librdkafka), which the `fast` extra installs."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed, Output, Partition, Record
from stream_nb.transport import interface
from stream_nb.transport.interface import Assignment, by_deadline, close_quietly
from stream_nb.transport.oauth import TokenSource, token_source
from stream_nb.transport.settings import KafkaSettings

_FINAL = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
}
_FENCED = {KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH}
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",  # any other policy skips lost records silently
    "check.crcs": True,
}
_PRODUCER: dict[str, Any] = {
    "enable.idempotence": True,
    # A broker that does not know a producer accepts any sequence number (KAFKA-15591). A second
    # write could so overtake a refused one, and librdkafka would report both as delivered.
    "max.in.flight": 1,
    "partitioner": "murmur2_random",  # as Java and kafka-python
    "queue.buffering.max.messages": 0,  # no limit: what we send is bounded
}
_ASK_AGAIN_SECONDS = 2
T = TypeVar("T")


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except SystemError as fatal:  # how a fatal error surfaces while a callback is due
        raise KafkaTrouble(f"The Kafka client failed ({fatal.__cause__}).") from fatal
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() in _FINAL:
            raise interface.refused(error.str()) from None
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise interface.OutOfRange("The next record is no longer in the log.") from None
        # A producer that has failed once repeats the cause only as text.
        is_fenced = error.code() in _FENCED or "fenced by a newer" in error.str()
        trouble = interface.Fenced if is_fenced else KafkaTrouble
        raise trouble(f"Kafka failed a request ({error.str()}).") from exception


def _is_record(message: Message) -> bool:
    error = message.error()
    # A reader needs no rights on the group that it has to name.
    if error and error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
        raise KafkaException(error)
    return not error


def _records(messages: list[Any], headers: Callable[[Any], Any]) -> list[Record]:
    return [
        Record(
            m.topic(), m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value(), headers(m)
        )
        for m in messages
    ]


def _readable_headers(message: Message) -> Any:
    """The message's headers, or None if a name is not UTF-8: the client then reads none."""
    with suppress(SystemError):
        return message.headers()
    return None


class Reader(interface.Reader):
    def __init__(self, settings: KafkaSettings, offsets: Mapping[Partition, int]) -> None:
        self._starts = dict(offsets)
        tuning = {
            "group.id": "stream-nb.reader",  # required, but never joined or committed to
            "fetch.wait.max.ms": 500,
            "fetch.queue.backoff.ms": 10,
            # A fetch is unpacked whole, and compressed events can grow tenfold.
            "max.partition.fetch.bytes": 256 * 1024,
            "queued.min.messages": 30_000,
            "queued.max.messages.kbytes": 16 * 1024,
        }
        with _translated():
            self._consumer = create(Consumer, settings, _CONSUMER | tuning)
            self._consumer.assign([TopicPartition(*p, offset) for p, offset in offsets.items()])

    def poll(self, timeout: float, limit: int) -> list[Record]:
        with _translated():
            # consume() would wait for a whole batch, so wait only for its first record.
            if (first := self._consumer.poll(timeout)) is None:
                return []
            messages: list[Any] = [first, *self._consumer.consume(limit - 1, 0)]
            if any(map(Message.error, messages)):
                messages = list(filter(_is_record, messages))
        try:
            return _records(messages, Message.headers)
        except SystemError:
            return _records(messages, _readable_headers)

    def positions(self) -> dict[Partition, int]:
        with _translated():
            found = self._consumer.position([TopicPartition(*p) for p in self._starts])
        return {p: max(start, at.offset) for (p, start), at in zip(self._starts.items(), found)}

    def close(self) -> None:
        close_quietly(self._consumer.close)


class Member(interface.Member):
    def __init__(self, settings: KafkaSettings, group: str, topics: Sequence[str]) -> None:
        self._timeout = 2 * settings.transaction_timeout + 5
        self._assignment: Assignment | None = None
        membership = {
            "group.id": group,
            "session.timeout.ms": int(settings.session_timeout * 1000),
            "heartbeat.interval.ms": int(settings.session_timeout * 100),
            "max.poll.interval.ms": settings.max_poll_interval_ms,
        }
        with _translated():
            self._consumer = create(Consumer, settings, _CONSUMER | membership)
            self._consumer.subscribe(
                list(topics),
                on_assign=self._assigned,
                on_revoke=self._revoked,
                on_lost=self._revoked,
            )

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        granted = tuple(sorted(Partition(p.topic, p.partition) for p in partitions))
        # Read the generation now. At commit time it could be a later one, which would not fence.
        self._assignment = Assignment(granted, consumer.consumer_group_metadata())
        consumer.assign([])

    def _revoked(self, *_: object) -> None:
        self._assignment = None

    def poll(self) -> Assignment | None:
        with _translated():
            message = self._consumer.poll(0 if self._assignment else 0.05)
            if message is not None and message.error():
                raise KafkaException(message.error())
        return self._assignment

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, Committed]:
        with _translated():
            found = self._consumer.committed(
                [TopicPartition(*p) for p in partitions], self._timeout
            )
            for error in filter(None, (at.error for at in found)):
                raise KafkaException(error)
        return {
            Partition(at.topic, at.partition): Committed(at.offset, at.metadata or "")
            for at in found
            if at.offset >= 0
        }

    def close(self) -> None:
        close_quietly(self._consumer.close)


class Writer(interface.Writer):
    def __init__(self, settings: KafkaSettings, max_bytes: int, transactional_id: str | None):
        self._timeout = settings.transaction_timeout + 5
        self._failures: list[KafkaError] = []
        options = _PRODUCER | {
            "batch.size": max_bytes,
            "linger.ms": 10,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: self._failures.append(error),
        }
        if transactional_id:
            options["transactional.id"] = transactional_id
            options["transaction.timeout.ms"] = int(settings.transaction_timeout * 1000)
            # Bootstrapping again after an outage leaves it waiting for a coordinator it dropped.
            options["metadata.recovery.strategy"] = "none"
        with _translated():
            self._producer = create(Producer, settings, options)
            if transactional_id:
                self._producer.init_transactions(self._timeout)

    def send(self, outputs: Sequence[Output]) -> None:
        produce: Any = self._producer.produce
        with _translated():
            for output in outputs:
                if output.headers or output.time:
                    more = {"headers": list(output.headers or ()), "timestamp": output.time}
                    produce(output.topic, output.value, output.key, output.partition, **more)
                else:
                    produce(output.topic, output.value, output.key, output.partition)

    def flush(self) -> None:
        with _translated():
            # With no reports of success to wake it, a flush would look only every 10 ms.
            deadline = time.monotonic() + self._timeout
            while self._producer.flush(0.001):
                if time.monotonic() > deadline:
                    raise KafkaTrouble(f"Kafka did not confirm a write within {self._timeout:g} s.")
            if self._failures:
                raise KafkaException(self._failures[0])

    def _begin(self) -> None:
        with _translated():
            self._producer.begin_transaction()

    def _send_offsets(self, offsets: Mapping[Partition, Committed], assignment: Assignment) -> None:
        consumed = [TopicPartition(*partition, *at) for partition, at in offsets.items()]
        send = self._producer.send_offsets_to_transaction
        with _translated():  # while it waits for a coordinator, it ignores its own timeout
            by_deadline(
                self._timeout + 1, lambda: send(consumed, assignment.generation, self._timeout)
            )

    def _end(self) -> None:
        with _translated():
            self._producer.commit_transaction(self._timeout)

    def close(self) -> None:
        if self.in_transaction:  # frees readers now, rather than at the transaction's timeout
            close_quietly(lambda: self._producer.abort_transaction(3))
        close_quietly(lambda: self._producer.purge(blocking=False))
        # Its own close() would try to abort once more, and warn.
        close_quietly(lambda: delattr(self, "_producer"))


class Publisher(interface.Publisher):
    def __init__(self, settings: KafkaSettings, topic: str, max_bytes: int) -> None:
        options = {"batch.size": max_bytes, "linger.ms": 0, "message.timeout.ms": 0}
        with _translated():
            self._producer = create(Producer, settings, _PRODUCER | options)
            self._producer.list_topics(topic, settings.transaction_timeout)  # It connects now.
        self._is_open = True
        threading.Thread(target=self._await_reports, daemon=True).start()

    def send(self, output: Output, report: interface.Report) -> None:
        try:
            self._producer.produce(
                output.topic, output.value, output.key, on_delivery=lambda error, _: report(error)
            )
        except (KafkaException, BufferError) as error:
            report(error)

    def close(self) -> None:
        """What is still under way is reported as failed."""
        close_quietly(self._producer.purge)
        self._is_open = False

    def _await_reports(self) -> None:
        while self._is_open or len(self._producer):
            try:
                self._producer.poll(0.5)
            except (KafkaException, SystemError):
                self.is_broken = True


def create(client: Callable[[Any], T], settings: KafkaSettings, options: dict[str, Any]) -> T:
    try:
        return client(_common_options(settings) | options | settings.properties)
    except KafkaException as exception:
        error = exception.args[0]
        if error.code() != KafkaError._INVALID_ARG:
            raise
        # No retry would end differently.
        raise StreamNBError(
            f"librdkafka refuses its settings: {error.str()}. Check [kafka] and [kafka.properties]."
        ) from None


def _common_options(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {
        "bootstrap.servers": settings.bootstrap_servers,
        "client.id": "stream-nb",
        "allow.auto.create.topics": False,  # a producer's default is true
        "logger": logging.getLogger("kafka.librdkafka"),
        "log_level": 2,
        "enable.metrics.push": False,
        "socket.nagle.disable": True,
        "retry.backoff.ms": 10,
        "reconnect.backoff.max.ms": 1000,
        "security.protocol": settings.security_protocol,
        "ssl.ca.location": settings.ssl_cafile and str(settings.ssl_cafile),
        "ssl.certificate.location": settings.ssl_certfile and str(settings.ssl_certfile),
        "ssl.key.location": (key := settings.ssl_keyfile or settings.ssl_certfile) and str(key),
        "ssl.key.password": settings.reveal("ssl_password"),
        "sasl.mechanism": settings.sasl_mechanism if settings.uses_sasl else None,
        "sasl.username": settings.sasl_username,
        "sasl.password": settings.reveal("sasl_password"),
    }
    if settings.uses_oauth:
        source = token_source(settings)
        source.token()  # here a failure can be raised with its cause
        options["oauth_cb"] = partial(_token, source, settings.oauth_extensions)
    return {name: value for name, value in options.items() if value is not None}


def _token(
    source: TokenSource, extensions: dict[str, str], _: str | None
) -> tuple[str, float, str, dict[str, str]]:
    """Give librdkafka a token. It calls on its own thread, where no one would see an error."""
    try:
        value, expires = source.token()
    except StreamNBError:  # the source has logged it
        value, expires = source.latest.value, 0
    return value, max(expires, time.time() + _ASK_AGAIN_SECONDS), "", extensions
