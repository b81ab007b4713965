"""Connecting with kafka-python, and guards against its hangs and untranslated errors."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecordBatch

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.transport.deadline import by_deadline
from stream_nb.transport.interface import OutOfRange, refused
from stream_nb.transport.settings import KafkaSettings

T = TypeVar("T")
CONNECT_SECONDS = 5
_FINAL = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeoutError,
)


class _LastFailure(logging.Handler):
    """Why a connection failed is only logged, so the log is where we learn it."""

    cause: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            telling = not isinstance(argument, errors.KafkaTimeoutError | errors.Cancelled)
            if isinstance(argument, Exception) and telling and not isinstance(self.cause, _FINAL):
                self.cause = argument


_last_failure = _LastFailure()
logging.getLogger("kafka").addHandler(_last_failure)


def connect(client: Callable[..., T], settings: KafkaSettings, **options: Any) -> T:
    _last_failure.cause = None
    try:
        return client(**(_common_options(settings) | options))
    except errors.KafkaError as error:
        cause = _last_failure.cause or error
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


def _common_options(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.bootstrap_servers.split(","),
        "client_id": "stream-nb",
        "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
        "retry_backoff_ms": 10,
        "reconnect_backoff_max_ms": 1000,
        "security_protocol": settings.security_protocol,
        "ssl_context": _tls(settings) if "SSL" in settings.security_protocol else None,
        "sasl_mechanism": settings.sasl_mechanism if settings.uses_sasl else None,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.secret("sasl_password"),
    }


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_cafile)
        if settings.ssl_certfile:
            password = settings.secret("ssl_password") or ""  # None would prompt
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
    except OSError as error:
        raise StreamNBError(
            f"Cannot load the TLS certificates ({error}). They must be PEM files, and an "
            "encrypted key needs its password."
        ) from None
    return context


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except _FINAL as error:
        raise refused(error) from None
    except errors.OffsetOutOfRangeError as error:
        raise OutOfRange(f"The next record is no longer in the log ({error}).") from None
    except errors.KafkaError as error:
        raise KafkaTrouble(f"Kafka failed a request ({error}).") from error


def within(seconds: float, action: Callable[[], T]) -> T:
    with translated():
        return by_deadline(seconds, action)


def _contains_abort_marker(_: object, batch: Any) -> bool:
    """As the original, but a control batch that compaction has emptied is no marker."""
    marker = next(iter(batch), None) if batch.is_control_batch else None
    return bool(marker and marker.abort)


class _Lenient(bytearray):
    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _Lenient(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


def _read_msg(batch: Any, read: Any = DefaultRecordBatch._read_msg) -> Any:
    """As the original, but a header name that is not UTF-8 does not stop the partition."""
    try:
        return read(batch)
    except UnicodeDecodeError:
        batch._buffer = _Lenient(batch._buffer)
        return read(batch)


Fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
DefaultRecordBatch._read_msg = _read_msg
