"""The [kafka.properties] table: client properties under librdkafka's names."""

from collections.abc import Iterator, Mapping
from typing import Any

from stream_nb.common.errors import StreamNBError

Properties = dict[str, str | bool | int | float]

# The properties that users may not set, with their aliases, by the guarantee that needs them.
_RESERVED = {
    "offsets are committed only with their outputs": (
        "enable.auto.commit auto.commit.enable enable.auto.offset.store offset.store.method"
    ),
    "every committed record is read, and no other": (
        "isolation.level auto.offset.reset check.crcs enable.partition.eof"
    ),
    "every output is written once, to its partition": (
        "enable.idempotence enable.gapless.guarantee transactional.id acks request.required.acks "
        "retries message.send.max.retries max.in.flight max.in.flight.requests.per.connection "
        "partitioner delivery.report.only.error queue.buffering.max.messages batch.size "
        "message.max.bytes"
    ),
    "the group fences a process that has lost its partitions": (
        "group.id group.instance.id group.protocol group.protocol.type group.remote.assignor "
        "partition.assignment.strategy max.poll.interval.ms"
    ),
    "topics are created with the settings that they need": "allow.auto.create.topics",
    "the client is set up and logs as the services expect": "default.topic.config logger",
}
_SETTINGS = {
    "bootstrap.servers": "bootstrap_servers",
    "metadata.broker.list": "bootstrap_servers",
    "session.timeout.ms": "session_timeout",
    "transaction.timeout.ms": "transaction_timeout",
    "security.protocol": "security_protocol",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
    "sasl.mechanism": "sasl_mechanism",
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_username",
    "sasl.password": "sasl_password",
}
OIDC_SETTINGS = {
    "sasl.oauthbearer.token.endpoint.url": "oauth_token_url",
    "sasl.oauthbearer.client.id": "oauth_client_id",
    "sasl.oauthbearer.client.secret": "oauth_client_secret",
    "sasl.oauthbearer.scope": "oauth_scope",
    "sasl.oauthbearer.extensions": "oauth_extensions",
}
_KAFKA_PYTHON: dict[str, tuple[str, type]] = {
    "client.id": ("client_id", str),
    "client.rack": ("client_rack", str),
    "client.dns.lookup": ("client_dns_lookup", str),
    "compression.type": ("compression_type", str),
    "compression.codec": ("compression_type", str),
    "connections.max.idle.ms": ("connections_max_idle_ms", int),
    "fetch.max.bytes": ("fetch_max_bytes", int),
    "fetch.min.bytes": ("fetch_min_bytes", int),
    "fetch.wait.max.ms": ("fetch_max_wait_ms", int),
    "linger.ms": ("linger_ms", float),
    "max.partition.fetch.bytes": ("max_partition_fetch_bytes", int),
    "metadata.max.age.ms": ("metadata_max_age_ms", int),
    "reconnect.backoff.max.ms": ("reconnect_backoff_max_ms", int),
    "reconnect.backoff.ms": ("reconnect_backoff_ms", int),
    "request.timeout.ms": ("request_timeout_ms", int),
    "retry.backoff.ms": ("retry_backoff_ms", int),
}


def flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Give each property its dotted name, whether TOML nested it or a variable used `_` for dots.

    >>> dict(flattened({"client": {"rack": "a"}, "linger_ms": 5}))
    {'client.rack': 'a', 'linger.ms': 5}
    """
    for key, value in table.items():
        name = prefix + (key if key == "log_level" else str(key).replace("_", "."))
        if isinstance(value, Mapping):
            yield from flattened(value, f"{name}.")
        else:
            yield name, value


def require_allowed(name: str) -> None:
    bare = name.removeprefix("topic.")  # librdkafka takes topic properties with this prefix too
    for guarantee, names in _RESERVED.items():
        if bare in names.split() or any(bare.startswith(f"{n}.") for n in names.split()):
            raise ValueError(f"{name} cannot be set: stream-nb sets it so that {guarantee}")
    if bare in _SETTINGS:
        raise ValueError(f"{name} cannot be set here: use kafka.{_SETTINGS[bare]}")
    if bare.startswith(("ssl.", "sasl.", "enable.ssl.", "enable.sasl.")):
        raise ValueError(
            f"{name} cannot be set here, because admin requests would connect without it: "
            "use the ssl_, sasl_ and oauth_ settings of [kafka]"
        )


def require_known_to_kafka_python(properties: Properties) -> None:
    if unknown := sorted(properties.keys() - _KAFKA_PYTHON.keys()):
        raise StreamNBError(
            f"kafka.properties: kafka-python does not take {', '.join(unknown)}. Use the confluent "
            f"client (the `fast` extra), or only these: {', '.join(_KAFKA_PYTHON)}."
        )


def kafka_python_options(properties: Properties) -> dict[str, Any]:
    """The properties that kafka-python supports, under its own names for them."""
    options = {}
    for name in properties.keys() & _KAFKA_PYTHON.keys():
        option, kind = _KAFKA_PYTHON[name]
        try:
            options[option] = kind(properties[name])
        except ValueError:
            raise StreamNBError(f"kafka.properties: {name} must be a number.") from None
    # These mean "off" to librdkafka, and something else to kafka-python.
    if options.get("compression_type") == "none":
        del options["compression_type"]
    if options.get("connections_max_idle_ms") == 0:
        options["connections_max_idle_ms"] = float("inf")
    return options
