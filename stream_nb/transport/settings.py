"""How to reach Kafka: the [kafka] table."""

import ssl
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from stream_nb.common.errors import StreamNBError
from stream_nb.common.functions import FunctionName
from stream_nb.common.strict import Strict
from stream_nb.common.times import Duration
from stream_nb.transport.properties import OIDC_SETTINGS, Properties, flattened, require_allowed

Seconds = Annotated[float, Field(ge=1, le=600)]
# What RFC 7628 allows in an extension.
ExtensionName = Annotated[str, Field(pattern=r"^[A-Za-z]+$")]
ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]


class WithSecrets(Strict):
    def reveal(self, name: str) -> str | None:
        """A secret that was given directly or else in its `_file`, without a newline at its end."""
        secret, file = getattr(self, name), getattr(self, f"{name}_file")
        text = secret.get_secret_value() if secret else file.read_text("utf-8") if file else None
        return text and text.rstrip("\r\n")


class WithCertificates(WithSecrets):
    ssl_cafile: FilePath | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: SecretStr | None = None
    ssl_password_file: FilePath | None = None

    def tls_context(self, table: str) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ssl_cafile)
            if self.ssl_certfile:
                password = self.reveal("ssl_password") or ""  # With None, OpenSSL would prompt.
                context.load_cert_chain(self.ssl_certfile, self.ssl_keyfile, password)
        except OSError as error:
            raise StreamNBError(
                f"Cannot load the TLS certificates of {table} ({error}). They must be PEM files, "
                "and an encrypted key needs ssl_password_file."
            ) from None
        return context


class KafkaSettings(WithCertificates):
    bootstrap_servers: str = "127.0.0.1:9092"
    client: Literal["auto", "kafka-python", "confluent"] = "auto"
    """`auto` is confluent-kafka (librdkafka) if it is installed."""
    partitions: Annotated[int, Field(ge=1)] = 3
    """The number of partitions of each topic that stream-nb creates."""
    replication_factor: Annotated[int, Field(ge=1, le=32767)] | None = None
    """The number of replicas of each topic that stream-nb creates. The default is the cluster's."""
    retention: Duration | None = None
    """How long the topics that stream-nb creates keep events to score, labels, predictions and dead
    letters. By default the longest of 30 days, the joiner's window and the cluster's default."""
    session_timeout: Seconds = 10
    transaction_timeout: Seconds = 10

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = None
    oauth_token_url: Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/[!-~]*)?$")] | None = None
    oauth_client_id: str | None = None
    oauth_client_secret: SecretStr | None = None
    oauth_client_secret_file: FilePath | None = None
    oauth_scope: str | None = None
    oauth_cafile: FilePath | None = None
    """The authority of the token endpoint's certificate, if the system does not know it."""
    oauth_token_function: FunctionName | None = None
    """A function that returns a token and its expiry. It replaces a token endpoint."""
    oauth_extensions: dict[ExtensionName, ExtensionValue] = {}

    properties: Annotated[Properties, Field(repr=False)] = {}
    """Further properties for the Kafka client, under librdkafka's names."""

    def __hash__(self) -> int:
        return hash(self.bootstrap_servers)  # Pydantic's own would fail on the tables

    @model_validator(mode="before")
    @classmethod
    def _read_properties(cls, given: Any) -> Any:
        """librdkafka's OIDC properties become our settings, so that both clients obey them."""
        if not (isinstance(given, dict) and isinstance(given.get("properties"), Mapping)):
            return given
        properties = dict(flattened(given["properties"]))
        if str(properties.get("sasl.oauthbearer.method")).lower() == "oidc":
            del properties["sasl.oauthbearer.method"]
        oidc = {ours: properties.pop(n) for n, ours in OIDC_SETTINGS.items() if n in properties}
        if isinstance(listed := oidc.get("oauth_extensions"), str):
            pairs = (pair.strip().partition("=") for pair in listed.split(","))
            oidc["oauth_extensions"] = {name: value for name, _, value in pairs}
        return oidc | given | {"properties": properties}

    @field_validator("properties")
    @classmethod
    def _check_properties(cls, properties: Properties) -> Properties:
        for name in properties:
            require_allowed(name)
        return properties

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_addresses(cls, servers: str) -> str:
        addresses = [address.strip() for address in servers.split(",")]
        for address in addresses:
            host, _, port = address.rpartition(":")
            if not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 65536):
                raise ValueError("must be HOST:PORT, or several with commas between")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if self.uses_oauth:
            self._check_oauth()
        elif any(value for name, value in self if name.startswith("oauth_")):
            raise ValueError('the oauth_ settings need sasl_mechanism = "OAUTHBEARER"')
        elif self.uses_sasl and not (self.sasl_username and self.reveal("sasl_password")):
            raise ValueError(
                "SASL needs sasl_username, and sasl_password_file or STREAM_NB_KAFKA__SASL_PASSWORD"
            )
        # Credentials without their protocol would silently connect in the clear.
        if self.sasl_username and not self.uses_sasl:
            raise ValueError("sasl_username needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.ssl_cafile or self.ssl_certfile) and "SSL" not in self.security_protocol:
            raise ValueError("certificates need security_protocol SSL or SASL_SSL")
        return self

    def _check_oauth(self) -> None:
        if not self.uses_sasl:
            raise ValueError("OAUTHBEARER needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if bool(self.oauth_token_url) == bool(self.oauth_token_function):
            raise ValueError("OAUTHBEARER needs either oauth_token_url or oauth_token_function")
        if self.oauth_token_url and not (
            self.oauth_client_id and self.reveal("oauth_client_secret")
        ):
            raise ValueError(
                "oauth_token_url needs oauth_client_id, and oauth_client_secret_file or "
                "STREAM_NB_KAFKA__OAUTH_CLIENT_SECRET"
            )

    @property
    def max_poll_interval_ms(self) -> int:
        """The longest gap between polls. librdkafka refuses one below the session timeout."""
        return int(max(120, self.session_timeout) * 1000)

    @property
    def uses_oauth(self) -> bool:
        return self.sasl_mechanism == "OAUTHBEARER"

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")
