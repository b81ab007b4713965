"""How to reach a Schema Registry: the [registry] table."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator

from stream_nb.transport.settings import WithCertificates

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.,-]+$")]


class RegistrySettings(WithCertificates):
    url: str | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: FilePath | None = None
    token: SecretStr | None = None
    token_file: FilePath | None = None
    """A file with the token. It is read for each request, so the token can be renewed."""
    logical_cluster: Name | None = None
    """The registry's id in Confluent Cloud, such as lsrc-123, which a bearer token needs there."""
    identity_pool_id: Name | None = None
    """The identity pool of a bearer token in Confluent Cloud, such as pool-456."""
    context: Name | None = None
    """The schema context that holds all schemas. By default a topic's subject decides."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if "@" in url:  # the URL appears in messages
            raise ValueError("must hold no credentials; use username and password_file")
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not all("!" <= letter <= "~" and letter not in "?#," for letter in url):
            raise ValueError("must be one URL, such as https://HOST:PORT or http://HOST:PORT/PATH")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        if not self.url and any(value for _, value in self):
            raise ValueError("url is missing")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError(
                "username goes with password_file or STREAM_NB_REGISTRY__PASSWORD; give both"
            )
        if self.username and (self.token or self.token_file):
            raise ValueError("give a username or a token, not both")
        if (self.ssl_cafile or self.ssl_certfile) and not self.uses_tls:
            raise ValueError("certificates need a url that starts with https://")
        if self.ssl_keyfile and not self.ssl_certfile:
            raise ValueError("ssl_keyfile needs ssl_certfile")
        return self

    @property
    def uses_tls(self) -> bool:
        return (self.url or "").lower().startswith("https:")
