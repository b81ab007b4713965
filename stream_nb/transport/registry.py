"""A client of Confluent's Schema Registry API, which Apicurio, Karapace and Redpanda serve too."""

import json
import logging
import re
import ssl
import threading
import time
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from requests import PreparedRequest, Session
from requests.auth import HTTPBasicAuth

from stream_nb.common.errors import BadEvent, KafkaTrouble, StreamNBError, quoted
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events.codecs.base import RegisteredSchema, SchemaId, SchemaText
from stream_nb.transport.http import Bounded, is_outage
from stream_nb.transport.registry_settings import RegistrySettings

log = logging.getLogger(__name__)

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
    body: Any = None
    """The parsed body, if it is JSON."""

    def get(self, field: str) -> Any:
        return self.body.get(field) if isinstance(self.body, dict) else None


class Connection:
    def __init__(self, settings: RegistrySettings) -> None:
        self.name = f"The Schema Registry at {settings.url}"
        self._settings = settings
        self._tls = settings.tls_context("[registry]") if settings.uses_tls else None
        headers = {
            "Accept": f"{_MEDIA_TYPE}, application/json",
            "Content-Type": _MEDIA_TYPE,
            "target-sr-cluster": settings.logical_cluster,
            "Confluent-Identity-Pool-Id": settings.identity_pool_id,
        }
        self._headers = {name: value for name, value in headers.items() if value}

    def ask(self, path: str, body: dict[str, str] | None = None) -> Answer:
        """Send a GET, or a POST of `body`. An outage or refused access raises an error."""
        method, url = "GET" if body is None else "POST", f"{self._settings.url}{path}"
        try:
            with Bounded(self._tls, _TIMEOUT, _MAX_ANSWER_BYTES).guard(Session()) as session:
                response = session.request(
                    method, url, json=body, headers=self._headers, auth=self._log_in
                )
        except ssl.SSLCertVerificationError as error:
            raise StreamNBError(
                f"{self.name} has a certificate that is not trusted ({error.verify_message}). "
                "Check registry.url and registry.ssl_cafile."
            ) from None
        except OSError as error:
            raise RegistryTrouble(f"{self.name} cannot be reached ({error}).") from None
        answer = Answer(response.status_code)
        if is_outage(answer.status):
            raise RegistryTrouble(f"{self.name} is not available (HTTP {answer.status}).")
        if answer.status in (401, 403):
            raise StreamNBError(
                f"{self.name} refused access to {path} (HTTP {answer.status}). Check the username "
                "and password or the token in [registry], and what they are allowed to do."
            )
        with suppress(ValueError, RecursionError):
            return Answer(answer.status, json.loads(response.content))
        return answer

    @property
    def has_credentials(self) -> bool:
        return bool(self._settings.username or self._settings.token or self._settings.token_file)

    def _log_in(self, request: PreparedRequest) -> PreparedRequest:
        settings = self._settings
        try:
            password, token = settings.reveal("password"), settings.reveal("token")
        except UnicodeError:
            raise StreamNBError("The file with the secret of [registry] is not UTF-8.") from None
        if settings.username:
            HTTPBasicAuth(settings.username.encode(), (password or "").encode())(request)
        if token and not (token.isascii() and token.isprintable()):
            raise StreamNBError("The token of [registry] must be one line of ASCII.")
        if token:
            request.headers["Authorization"] = f"Bearer {token}"
        return request


def _context_of(subject: str) -> str:
    """The prefix, such as `:.sales:`, with which a subject names its context, or else nothing."""
    return found[0] if (found := re.match(r":\.[^:]*:", subject)) else ""


def _versions(subject: str, context: str) -> str:
    qualified = subject if _context_of(subject) else context + subject
    return f"/subjects/{quote(qualified, safe='')}/versions"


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
        name = (settings.context or "").removeprefix(".")
        self._context = f":.{name}:" if settings.context else ""
        self._lock = threading.Lock()
        self._warned: set[str] = set()
        self._registered: dict[tuple[str, str, str], int] = {}
        self._misses: dict[tuple[SchemaId, str], _Miss] = {}
        self._paced_until = 0.0

    def register(self, subject: str, schema_text: str, kind: Literal["AVRO", "JSON"]) -> int:
        """Register a schema and return its id. A subject that has it gains no new version."""
        if (key := (subject, schema_text, kind)) not in self._registered:
            path = _versions(subject, self._context)
            answer = self._connection.ask(path, {"schema": schema_text, "schemaType": kind})
            if answer.status in (409, 422):
                raise StreamNBError(
                    f"{self._connection.name} refused the schema for the subject {subject} "
                    f"(HTTP {answer.status}: {str(answer.get('message'))[:500]!r}). "
                    "Check the subject's compatibility setting and its mode."
                )
            self._registered[key] = self._field(answer, "id", int, path)
        return self._registered[key]

    def latest(self, subject: str) -> tuple[int, str] | None:
        """The id and the text of a subject's latest schema, if it has one that may be read."""
        answer = self._peek(f"{_versions(subject, self._context)}/latest")
        schema_id, text = answer.get("id"), answer.get("schema")
        return (schema_id, text) if isinstance(schema_id, int) and isinstance(text, str) else None

    def schema(self, schema_id: SchemaId, written: int, subject: str = "") -> RegisteredSchema:
        """Fetch the schema of a record with the timestamp `written`. The caller caches it."""
        key = schema_id, subject
        if (miss := self._misses.get(key)) and miss.holds_for(written):
            raise BadEvent("unknown-schema", miss.detail)
        time.sleep(max(0.0, self._paced_until - time.monotonic()))
        asked = now_in_ms()
        try:
            return self._fetch(schema_id, subject)
        except BadEvent as error:
            self._check_permission(subject, error)
            self._remember(key, _Miss(str(error), time.monotonic(), max(asked, written)))
            raise

    def serialized(self, schema_id: SchemaId, subject: str) -> RegisteredSchema | None:
        """Fetch a Protobuf schema as descriptors. Some registries fail at that, giving None."""
        with suppress(StreamNBError):
            return self._fetch(schema_id, subject, "format=serialized")
        self._fetch(schema_id, subject)  # in an outage this raises, so the schema is not blamed
        return None

    def _check_permission(self, subject: str, missing: BadEvent) -> None:
        """Look behind a subject's first miss, as Karapace calls a forbidden schema missing."""
        if not subject or subject in self._warned:
            return
        if self._connection.has_credentials:
            self._connection.ask(_versions(subject, self._context))  # a refusal raises
            if self._peek("/subjects?deleted=true").body == []:
                raise StreamNBError(
                    f"{self._connection.name} shows these credentials no subjects, so a record of "
                    f"{subject} cannot be read. Check registry.url and their permission to read."
                )
        self._warned.add(subject)
        log.warning(
            "A record of the subject %s cannot be read: %s. If the schema exists, check "
            "registry.url, registry.context and the permission to read its subject.",
            subject,
            missing,
        )

    def _remember(self, key: tuple[SchemaId, str], miss: _Miss) -> None:
        """Cache a miss and delay later requests, so that new ids cannot flood the registry."""
        with self._lock:
            if len(self._misses) >= _MAX_MISSES:
                self._misses = dict(list(self._misses.items())[_MAX_MISSES // 2 :])
            self._misses[key] = miss
            rested = miss.at - _MISSES_AT_ONCE / _MISSES_A_SECOND
            self._paced_until = max(self._paced_until, rested) + 1 / _MISSES_A_SECOND

    def _fetch(self, schema_id: SchemaId, subject: str, *query: str) -> RegisteredSchema:
        path = f"/schemas/{'ids' if isinstance(schema_id, int) else 'guids'}/{schema_id}"
        what, answer = f"schema {schema_id}", None
        if isinstance(schema_id, int):  # an id is unique only in its context, unlike a GUID
            if self._context:
                answer = self._find(path, what, f"subject={quote(self._context)}", *query)
            elif subject:
                with suppress(BadEvent):  # the producer may name its subjects in another way
                    answer = self._find(path, what, f"subject={quote(subject, safe='')}", *query)
        answer = answer or self._find(path, what, *query)
        kind = answer.get("schemaType") or "AVRO"
        references: dict[str, SchemaText] = {}
        if kind != "JSON":  # which is read without its schema
            self._gather(answer, self._context, query, set(), references)
        return RegisteredSchema(str(kind), answer.get("schema"), tuple(references.values()))

    def _gather(
        self,
        answer: Answer,
        context: str,
        query: tuple[str, ...],
        seen: set[str],
        found: dict[str, SchemaText],
    ) -> None:
        """Collect a schema's references. One that names no context is in that of the schema."""
        context = _context_of(str(answer.get("subject"))) or context
        for reference in answer.get("references") or ():
            name, subject, version = (str(reference.get(k)) for k in ("name", "subject", "version"))
            if name in seen:
                continue
            seen.add(name)
            if len(seen) > _MAX_REFERENCES:
                raise BadEvent("unknown-schema", f"over {_MAX_REFERENCES} schemas are referred to")
            path = f"{_versions(subject, context)}/{quote(version, safe='')}"
            what = f"version {version} of {quoted(subject)}, which the record's schema refers to"
            referred = self._find(path, what, "deleted=true", *query)
            self._gather(referred, _context_of(subject) or context, query, seen, found)
            found[name] = SchemaText(name, referred.get("schema"))

    def _find(self, path: str, what: str, *query: str) -> Answer:
        answer = self._connection.ask(f"{path}?{'&'.join(query)}" if query else path)
        if answer.status == 404 and answer.get("error_code") in _NOT_FOUND:
            raise BadEvent("unknown-schema", f"the registry has no {what}")
        if answer.status == 404 and path.startswith("/schemas/guids/") and self._is_registry():
            raise BadEvent("unknown-schema", f"the registry knows no GUIDs, so it has no {what}")
        self._field(answer, "schema", str, path)
        return answer

    def _peek(self, path: str) -> Answer:
        """Ask for something that the credentials need not allow. A refusal is an empty answer."""
        try:
            return self._connection.ask(path)
        except RegistryTrouble:
            raise
        except StreamNBError:
            return Answer(403)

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
