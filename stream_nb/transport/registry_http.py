"""Requests to a Schema Registry, and what each kind of failure means for the caller."""

import base64
import json
import ssl
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.transport.registry_settings import RegistrySettings

_TIMEOUT = 5.0
_MAX_ANSWER_BYTES = 16 * 1024 * 1024
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


class RegistryTrouble(KafkaTrouble):
    """An outage of the registry, which the services wait out as they do Kafka's."""


class Answer(NamedTuple):
    status: int
    body: Any
    """None unless it is JSON."""

    def get(self, field: str) -> Any:
        return self.body.get(field) if isinstance(self.body, dict) else None


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the credentials to wherever it points."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Connection:
    def __init__(self, settings: RegistrySettings) -> None:
        self.name = f"The Schema Registry at {settings.url}"
        self._settings = settings
        tls = [HTTPSHandler(context=_tls(settings))] if settings.uses_tls else []
        self._opener = build_opener(_NoRedirects, *tls)

    def ask(self, path: str, body: object = None) -> Answer:
        """A GET, or a POST of `body`. Raises for an outage, and if access is refused."""
        try:
            answer = self._exchange(path, body)
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise StreamNBError(
                    f"{self.name} has a certificate that is not trusted ({cause.verify_message}). "
                    "Check registry.url and registry.ssl_cafile."
                ) from None
            why = type(cause).__name__ if isinstance(cause, HTTPException) else cause
            raise RegistryTrouble(f"{self.name} cannot be reached ({why}).") from None
        if answer.status >= 500 or answer.status in (408, 429):
            raise RegistryTrouble(f"{self.name} is not available (HTTP {answer.status}).")
        if answer.status in (401, 403):
            raise StreamNBError(
                f"{self.name} refused access to {path} (HTTP {answer.status}). Check the username "
                "and password or the token in [registry], and what they are allowed to do."
            )
        return answer

    def _exchange(self, path: str, body: object) -> Answer:
        headers = {"Accept": f"{_MEDIA_TYPE}, application/json", "Content-Type": _MEDIA_TYPE}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self._settings.url}{path}", data, headers | self._authorization())
        try:
            response = self._opener.open(request, timeout=_TIMEOUT)
        except HTTPError as error:
            response = error
        with response:
            text = response.read(_MAX_ANSWER_BYTES)
            if response.length and len(text) < _MAX_ANSWER_BYTES:
                raise ConnectionError("its answer was cut short")
        try:
            return Answer(response.status, json.loads(text))
        except (ValueError, RecursionError):
            return Answer(response.status, None)

    def _authorization(self) -> dict[str, str]:
        settings = self._settings
        try:
            password, token = settings.secret("password"), settings.secret("token")
        except UnicodeError:
            raise StreamNBError("The file with the secret of [registry] is not UTF-8.") from None
        if settings.username:
            pair = f"{settings.username}:{password}".encode()
            return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}
        if token and not (token.isascii() and token.isprintable()):
            raise StreamNBError("The token of [registry] must be one line of ASCII.")
        return {"Authorization": f"Bearer {token}"} if token else {}


def _tls(settings: RegistrySettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_cafile)
        if settings.ssl_certfile:
            password = settings.secret("ssl_password") or ""  # with None, OpenSSL would prompt
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password)
    except OSError as error:
        raise StreamNBError(
            f"Cannot load the certificates of [registry] ({error}). They must be PEM files, and "
            "an encrypted key needs ssl_password_file."
        ) from None
    return context
