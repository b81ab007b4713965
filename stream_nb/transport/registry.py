"""A client of Confluent's Schema Registry API, which Apicurio, Karapace and Redpanda serve too."""

import base64
import json
import ssl
import threading
import time
from http.client import HTTPException
from typing import Any, Literal, NamedTuple
from urllib.error import HTTPError, URLError
from urllib.parse import quote
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

from stream_nb.common.errors import BadEvent, KafkaTrouble, StreamNBError, quoted
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events.codecs.base import RegisteredSchema, SchemaId, SchemaText
from stream_nb.transport.registry_settings import RegistrySettings
from stream_nb.transport.settings import tls_context

_TIMEOUT = 5.0
_MAX_ANSWER_BYTES = 16 * 1024 * 1024
_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_NOT_FOUND = (40401, 40402, 40403)  # the subject, the version, the schema
_MAX_REFERENCES = 500
_MAX_MISSES = 100_000
_MISSES_A_SECOND, _MISSES_AT_ONCE = 50, 100
_TRUSTED_SECONDS, _TRUSTED_SECONDS_FOR_EARLIER = 5.0, 600.0


class RegistryTrouble(KafkaTrouble):
    """An outage of the registry, which the services wait out as they do Kafka's."""


class Answer(NamedTuple):
    status: int
    body: Any
    """The parsed body, or None if it is not JSON."""

    def get(self, field: str) -> Any:
        return self.body.get(field) if isinstance(self.body, dict) else None


class _NoRedirects(HTTPRedirectHandler):
    """Refuses redirects, which would take the credentials to wherever they point."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Connection:
    def __init__(self, settings: RegistrySettings) -> None:
        self.name = f"The Schema Registry at {settings.url}"
        self._settings = settings
        tls = [HTTPSHandler(context=_tls(settings))] if settings.uses_tls else []
        self._opener = build_opener(_NoRedirects, *tls)

    def ask(self, path: str, body: object = None) -> Answer:
        """Send a GET, or a POST of `body`. An outage or refused access raises an error."""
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
        return tls_context(settings)
    except OSError as error:
        raise StreamNBError(
            f"Cannot load the certificates of [registry] ({error}). They must be PEM files, and "
            "an encrypted key needs ssl_password_file."
        ) from None


class _Miss(NamedTuple):
    """The registry's answer that it lacks a schema."""

    detail: str
    at: float
    covers: int
    """Records up to this timestamp have no schema, as one is registered before it is used."""

    def holds_for(self, written: int) -> bool:
        trusted = _TRUSTED_SECONDS_FOR_EARLIER if written <= self.covers else _TRUSTED_SECONDS
        return time.monotonic() - self.at < trusted


class Registry:
    """A thread-safe registry client. It raises `BadEvent` only for a schema that is missing."""

    def __init__(self, settings: RegistrySettings) -> None:
        self._connection = Connection(settings)
        self._lock = threading.Lock()
        self._registered: dict[tuple[str, str, str], int] = {}
        self._misses: dict[SchemaId, _Miss] = {}
        self._paced_until = 0.0

    def register(self, subject: str, schema_text: str, kind: Literal["AVRO", "JSON"]) -> int:
        """Register a schema and return its id. A subject that has it gains no new version."""
        if (key := (subject, schema_text, kind)) not in self._registered:
            path = f"/subjects/{quote(subject, safe='')}/versions"
            answer = self._connection.ask(path, {"schema": schema_text, "schemaType": kind})
            if answer.status in (409, 422):
                raise StreamNBError(
                    f"{self._connection.name} refused the schema for the subject {subject} "
                    f"(HTTP {answer.status}: {str(answer.get('message'))[:500]!r}). "
                    "Check the subject's compatibility setting and its mode."
                )
            self._registered[key] = self._field(answer, "id", int, path)
        return self._registered[key]

    def schema(self, schema_id: SchemaId, written: int) -> RegisteredSchema:
        """Fetch the schema of a record with the timestamp `written`. The caller caches it."""
        if (miss := self._misses.get(schema_id)) and miss.holds_for(written):
            raise BadEvent("unknown-schema", miss.detail)
        time.sleep(max(0.0, self._paced_until - time.monotonic()))
        asked = now_in_ms()
        try:
            return self._fetch(schema_id)
        except BadEvent as error:
            self._remember(schema_id, _Miss(str(error), time.monotonic(), max(asked, written)))
            raise

    def _remember(self, schema_id: SchemaId, miss: _Miss) -> None:
        """Cache a miss and delay later requests, so that new ids cannot flood the registry."""
        with self._lock:
            if len(self._misses) >= _MAX_MISSES:
                self._misses = dict(list(self._misses.items())[_MAX_MISSES // 2 :])
            self._misses[schema_id] = miss
            rested = miss.at - _MISSES_AT_ONCE / _MISSES_A_SECOND
            self._paced_until = max(self._paced_until, rested) + 1 / _MISSES_A_SECOND

    def _fetch(self, schema_id: SchemaId) -> RegisteredSchema:
        path = f"/schemas/{'ids' if isinstance(schema_id, int) else 'guids'}/{schema_id}"
        what = f"schema {schema_id}"
        answer = self._find(path, what)
        kind, query = answer.get("schemaType") or "AVRO", ""
        if kind == "PROTOBUF":  # as a descriptor, if the registry can, which needs no compiling
            answer, query = self._find(f"{path}?format=serialized", what), "&format=serialized"
        references: dict[str, SchemaText] = {}
        if kind != "JSON":  # which is read without its schema
            self._gather(answer, query, set(), references)
        return RegisteredSchema(str(kind), answer.get("schema"), tuple(references.values()))

    def _gather(
        self, answer: Answer, query: str, seen: set[str], found: dict[str, SchemaText]
    ) -> None:
        for reference in answer.get("references") or ():
            name, subject, version = (str(reference.get(k)) for k in ("name", "subject", "version"))
            if name in seen:
                continue
            seen.add(name)
            if len(seen) > _MAX_REFERENCES:
                raise BadEvent("unknown-schema", f"over {_MAX_REFERENCES} schemas are referred to")
            path = f"/subjects/{quote(subject, safe='')}/versions/{quote(version, safe='')}"
            what = f"version {version} of {quoted(subject)}, which the record's schema refers to"
            referred = self._find(f"{path}?deleted=true{query}", what)
            self._gather(referred, query, seen, found)
            found[name] = SchemaText(name, referred.get("schema"))

    def _find(self, path: str, what: str) -> Answer:
        answer = self._connection.ask(path)
        if answer.status == 404 and answer.get("error_code") in _NOT_FOUND:
            raise BadEvent("unknown-schema", f"the registry has no {what}")
        if answer.status == 404 and path.startswith("/schemas/guids/") and self._is_registry():
            raise BadEvent("unknown-schema", f"the registry knows no GUIDs, so it has no {what}")
        self._field(answer, "schema", str, path)
        return answer

    def _is_registry(self) -> bool:
        answer = self._connection.ask("/schemas/types")
        return answer.status == 200 and isinstance(answer.body, list)

    def _field(self, answer: Answer, name: str, kind: type, path: str) -> Any:
        if answer.status != 200 or not isinstance(answer.get(name), kind):
            raise StreamNBError(
                f"{self._connection.name} did not answer {path} as a registry does (HTTP "
                f"{answer.status}). Check registry.url; Apicurio's ends in /apis/ccompat/v6 or v7."
            )
        return answer.get(name)
