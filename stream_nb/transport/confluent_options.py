"""Creating librdkafka's clients from the settings."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException

from stream_nb.common.errors import StreamNBError
from stream_nb.transport.oauth import TokenSource, token_source
from stream_nb.transport.settings import KafkaSettings

T = TypeVar("T")

_ASK_AGAIN_SECONDS = 2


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
        "ssl.key.password": settings.secret("ssl_password"),
        "sasl.mechanism": settings.sasl_mechanism if settings.uses_sasl else None,
        "sasl.username": settings.sasl_username,
        "sasl.password": settings.secret("sasl_password"),
    }
    if settings.uses_oauth:
        source = token_source(settings)
        source.token()  # here a failure can be raised with its cause
        options["oauth_cb"] = partial(_token, source, settings.oauth_extensions)
    return {name: value for name, value in options.items() if value is not None}


def _token(
    source: TokenSource, extensions: dict[str, str], _: str | None
) -> tuple[str, float, str, dict[str, str]]:
    """Called on a thread of the client's, where an exception would reach nobody."""
    try:
        value, expires = source.token()
    except StreamNBError:  # the source has logged it
        value, expires = source.latest.value, 0
    return value, max(expires, time.time() + _ASK_AGAIN_SECONDS), "", extensions
