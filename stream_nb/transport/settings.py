"""How to reach Kafka: the [kafka] table."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from stream_nb.common.strict import Strict

Seconds = Annotated[float, Field(ge=1, le=600)]


class KafkaSettings(Strict):
    bootstrap_servers: str = "127.0.0.1:9092"
    client: Literal["auto", "kafka-python", "confluent"] = "auto"
    """`auto` is confluent-kafka (librdkafka) if it is installed."""
    partitions: Annotated[int, Field(ge=1)] = 3
    """Of the topics that stream-nb creates."""
    session_timeout: Seconds = 10
    transaction_timeout: Seconds = 10

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    ssl_cafile: FilePath | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: SecretStr | None = None
    ssl_password_file: FilePath | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = None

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
        if self.uses_sasl and not (self.sasl_username and self.secret("sasl_password")):
            raise ValueError(
                "SASL needs sasl_username, and sasl_password_file or STREAM_NB_KAFKA__SASL_PASSWORD"
            )
        # Credentials without their protocol would silently connect in the clear.
        if self.sasl_username and not self.uses_sasl:
            raise ValueError("sasl_username needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if (self.ssl_cafile or self.ssl_certfile) and "SSL" not in self.security_protocol:
            raise ValueError("certificates need security_protocol SSL or SASL_SSL")
        return self

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    def secret(self, name: Literal["ssl_password", "sasl_password"]) -> str | None:
        return reveal(getattr(self, name), getattr(self, f"{name}_file"))


def reveal(secret: SecretStr | None, file: Path | None) -> str | None:
    """A secret that was given directly, or else in a file."""
    if secret:
        return secret.get_secret_value()
    return file.read_text("utf-8").rstrip("\r\n") if file else None
