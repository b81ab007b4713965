"""Connecting with kafka-python, and guards against its bugs, hangs and untranslated errors.

The guards are set on our own client objects, never on kafka-python's classes or loggers, which
the program that imports us may be using too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import KafkaConsumer, errors
from kafka.admin import ConfigResource
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.memory_records import MemoryRecords

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.transport.interface import Fenced, OutOfRange, by_deadline, refused
from stream_nb.transport.oauth import token_source
from stream_nb.transport.properties import kafka_python_options
from stream_nb.transport.settings import KafkaSettings

T = TypeVar("T")
CONNECT_SECONDS = 5
_FINAL = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeoutError,
)
_FENCED = (errors.ProducerFencedError, errors.InvalidProducerEpochError)


class _ConnectionWatch:
    """Finds out why a new client cannot connect. kafka-python itself raises only a timeout."""

    def __init__(self) -> None:
        self.cause: BaseException | None = None
        self._manager: Any = None

    def net_client(self, **config: Any) -> Any:
        """Build the usual network layer and watch its connections. Pass it as `kafka_client`."""
        client = KafkaNetClient(**config)
        # The clients take this option too, but never pass it on to their metadata requests.
        client.cluster.config["allow_auto_create_topics"] = False
        self._manager = client._manager
        get_connection = self._manager.get_connection

        def watched(*args: Any, **options: Any) -> Any:
            connection = get_connection(*args, **options)
            connection.init_future.add_errback(self._note)
            connection.close_future.add_errback(self._note)
            return connection

        self._manager.get_connection = watched
        return client

    def stop(self) -> None:
        """Stop watching. Every request asks for its connection, so callbacks would pile up."""
        if self._manager is not None:
            del self._manager.get_connection

    def _note(self, error: BaseException) -> None:
        vague = isinstance(error, errors.KafkaTimeoutError | errors.Cancelled)
        if not vague and not isinstance(self.cause, _FINAL):
            self.cause = error


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._source, self._extensions = token_source(settings), settings.oauth_extensions
        self._source.token()  # here a failure can be raised with its cause

    def token(self) -> str:
        try:
            return self._source.token().value
        except StreamNBError as error:  # the client retries only after errors of its own
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions


def connect(client: Any, settings: KafkaSettings, **options: Any) -> Any:
    theirs = kafka_python_options(settings.properties)
    options |= {name: value for name, value in theirs.items() if name in client.DEFAULT_CONFIG}
    watch = _ConnectionWatch()
    try:
        return client(kafka_client=watch.net_client, **(_common_options(settings) | options))
    except (errors.KafkaConfigurationError, AssertionError, ValueError) as error:
        raise StreamNBError(
            f"kafka-python refuses its settings: {error}. Check [kafka] and [kafka.properties]."
        ) from None
    except errors.KafkaError as error:
        cause = watch.cause or error
        if isinstance(cause, _FINAL):
            raise refused(cause) from None
        # A broker that refuses a login hangs up, and the client may notice only that.
        remedy = (
            "Check the credentials, the address and the security settings."
            if settings.uses_sasl
            else "Check the address and the security settings, or run `stream-nb broker`."
        )
        raise KafkaTrouble(
            f"Cannot reach Kafka at {settings.bootstrap_servers} ({cause}). {remedy}"
        ) from None
    finally:
        watch.stop()


def connect_consumer(settings: KafkaSettings, **options: Any) -> Any:
    consumer = connect(KafkaConsumer, settings, **options)
    consumer._fetcher.PartitionRecords = GuardedRecords
    return consumer


def _common_options(settings: KafkaSettings) -> dict[str, Any]:
    uses_tls = "SSL" in settings.security_protocol
    return {
        "bootstrap_servers": settings.bootstrap_servers.split(","),
        "client_id": "stream-nb",
        "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
        "retry_backoff_ms": 10,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": settings.tls_context("[kafka]") if uses_tls else None,
        "sasl_mechanism": settings.sasl_mechanism if settings.uses_sasl else None,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.reveal("sasl_password"),
        "sasl_oauth_token_provider": _TokenProvider(settings) if settings.uses_oauth else None,
    }


@contextmanager
def translated() -> Iterator[None]:
    """Turn kafka-python's errors into ours."""
    try:
        yield
    except _FINAL as error:
        raise refused(error) from None
    except errors.OffsetOutOfRangeError as error:
        raise OutOfRange(f"The next record is no longer in the log ({error}).") from None
    except errors.KafkaError as error:
        # A producer that has failed once repeats the cause only as text.
        is_fenced = any(kind.__name__ in str(error) for kind in _FENCED)
        trouble = Fenced if is_fenced else KafkaTrouble
        raise trouble(f"Kafka failed a request ({error}).") from error


def within(seconds: float, action: Callable[[], T]) -> T:
    with translated():
        return by_deadline(seconds, action)


def describe_config(admin: Any, topic: str) -> dict[str, str]:
    """Fetch a topic's settings. On an error, `describe_configs()` would just return none."""
    request = admin._describe_configs_request([ConfigResource("TOPIC", topic)], False)

    async def send() -> Any:
        return await admin._manager.send(request)

    (result,) = admin._manager.run(send).results
    error = errors.for_code(result.error_code)
    if error is errors.TopicAuthorizationFailedError:
        raise StreamNBError(
            f"Kafka does not show the settings of {topic}. Grant DescribeConfigs on it."
        )
    if error is not errors.NoError:
        raise error(f"reading the settings of {topic}: {result.error_message or 'no reason given'}")
    return {entry.name: entry.value for entry in result.configs if entry.value is not None}


class GuardedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's fetched records. It copes with empty control batches and bad headers."""

    def __init__(self, offset: int, partition: Any, records: Any, **options: Any) -> None:
        super().__init__(offset, partition, _LenientBatches(records), **options)

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction can leave a control batch empty, where the original expects a marker."""
        marker = next(iter(batch), None) if batch.is_control_batch else None
        return bool(marker and marker.abort)


class _LenientBatches:
    def __init__(self, records: MemoryRecords) -> None:
        self._records = records

    def next_batch(self) -> Any:
        batch = self._records.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _LenientBatch  # it has slots, so a method cannot be set on it
        return batch


class _LenientBatch(DefaultRecordBatch):  # type: ignore[misc]
    """Reads a header name that is not UTF-8, which would otherwise block its partition."""

    __slots__ = ()
    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _LenientBytes(self._buffer)  # type: ignore[misc]  # inherited slot
            return super()._read_msg()


class _LenientBytes(bytearray):
    """Bytes whose slices decode with replacement characters, and so never raise."""

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _LenientBytes(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
