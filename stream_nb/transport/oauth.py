"""Tokens for OAUTHBEARER, from an OIDC endpoint or from a function of the user's."""

import base64
import json
import logging
import math
import re
import ssl
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from stream_nb.common.errors import KafkaTrouble, StreamNBError, quoted
from stream_nb.common.functions import load_function
from stream_nb.transport.http import Answer, Http, basic
from stream_nb.transport.interface import by_deadline
from stream_nb.transport.settings import KafkaSettings

log = logging.getLogger(__name__)

_FETCH_SECONDS = 10
_RETRY_SECONDS = 1
_MAX_ANSWER_BYTES = 2**20
_YEAR_5138 = 1e11  # in seconds, so a larger time is in milliseconds
_BEARER_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)  # RFC 6750


class Token(NamedTuple):
    value: str
    expires: float
    """When the token expires, in seconds since the epoch."""


class TokenSource:
    """Caches a token and renews it at half its life. If that fails, the old one stays in use."""

    def __init__(self, fetch: Callable[[], Token], clock: Callable[[], float] = time.time) -> None:
        self._fetch, self._clock = fetch, clock
        self._lock = threading.Lock()
        self._renew_at = 0.0
        self._failure: StreamNBError | None = None
        self.latest = Token("", 0.0)

    def token(self) -> Token:
        with self._lock:
            if self._clock() >= self._renew_at:
                self._renew()
            if self._failure:
                raise self._failure.with_traceback(None)
            return self.latest

    def _renew(self) -> None:
        self._failure = None
        try:
            token = self._fetch()
            if token.expires <= self._clock():
                raise StreamNBError(
                    "The new OAuth token has expired already. Its expiry must be a time since "
                    "the epoch, and this machine's clock must be right."
                )
        except StreamNBError as error:
            left = self.latest.expires - self._clock()
            if left > _RETRY_SECONDS:
                log.warning("%s The current token lasts another %.0f s.", error, left)
                self._renew_at = self._clock() + left / 4
                return
            if self.latest.value:  # the clients' threads ask, and would keep it to themselves
                log.warning("%s There is no valid token.", error)
            # Remembered, or every connection would ask in a tight loop.
            self._failure, self._renew_at = error, self._clock() + _RETRY_SECONDS
        else:
            self.latest, self._renew_at = token, (self._clock() + token.expires) / 2


_sources: list[tuple[KafkaSettings, TokenSource]] = []


def token_source(settings: KafkaSettings) -> TokenSource:
    """The source for these settings. A process's clients share it, and so share its token."""
    for known, source in _sources:
        if known == settings:
            return source
    fetch: Callable[[], Token]
    if name := settings.oauth_token_function:
        fetch = partial(_call, load_function(name, "kafka.oauth_token_function"), name)
    else:
        fetch = _Endpoint(settings).token
    source = TokenSource(partial(by_deadline, _FETCH_SECONDS, fetch, "The source of OAuth tokens"))
    _sources.append((settings, source))
    return source


def _call(function: Callable[[], Any], name: str) -> Token:
    try:
        result = function()
    except Exception as error:  # it may pass, as when a service of the cloud is slow
        raise KafkaTrouble(
            f"The token function {name} failed ({type(error).__name__}: {error})."
        ) from None
    try:
        value, expires = result
        return _checked(value, expires / 1000 if expires > _YEAR_5138 else expires)
    except (TypeError, ValueError):
        raise StreamNBError(
            f"The token function {name} must return a pair: the token as text, without "
            '"Bearer", and its expiry in seconds or milliseconds since the epoch.'
        ) from None


class _Endpoint:
    """A token endpoint, which is asked by the client credentials grant of RFC 6749."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._url = settings, str(settings.oauth_token_url)
        self._wants_raw = False

    def token(self) -> Token:
        began, answer = time.time(), self._log_in()
        said = f"The token endpoint {self._url} answered {answer.status}"
        if answer.is_outage:
            raise KafkaTrouble(f"{said}.")
        if answer.status >= 300:  # only the code is shown, as the rest may repeat the credentials
            code = f" ({quoted(answer.get('error'))})" if answer.get("error") else ""
            raise StreamNBError(
                f"{said}{code}. Check kafka.oauth_token_url, oauth_client_id, "
                "oauth_client_secret and oauth_scope."
            )
        try:
            value, life = answer.get("access_token"), answer.get("expires_in")
            return _checked(value, began + float(life) if life else _expiry_claim(value))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise KafkaTrouble(
                f"The token endpoint {self._url} did not answer with an access_token and its "
                "expiry."
            ) from None

    def _log_in(self) -> Answer:
        """Present the credentials form-encoded, as the RFC asks, or raw if that is refused."""
        pair = (
            str(self._settings.oauth_client_id),
            str(self._settings.secret("oauth_client_secret")),
        )
        raw, encoded = ":".join(pair), ":".join(quote(part, safe="") for part in pair)
        for login in dict.fromkeys((raw, encoded) if self._wants_raw else (encoded, raw)):
            answer = self._post(login)
            if answer.status < 300:
                self._wants_raw = login == raw
            if answer.status < 400 or answer.is_outage:
                break
        return answer

    def _post(self, login: str) -> Answer:
        form = {"grant_type": "client_credentials", "scope": self._settings.oauth_scope}
        body = urlencode({name: value for name, value in form.items() if value}).encode()
        headers = {
            "Accept": "application/json",
            "Authorization": basic(login),
            "Content-Type": "application/x-www-form-urlencoded",
        }
        try:
            tls = ssl.create_default_context(cafile=self._settings.oauth_cafile)
            return Http(tls, _FETCH_SECONDS, _MAX_ANSWER_BYTES).ask(self._url, headers, body)
        except OSError as error:
            raise KafkaTrouble(f"Cannot reach the token endpoint {self._url} ({error}).") from None


def _expiry_claim(jwt: str) -> float:
    return float(json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))["exp"])


def _checked(value: str, expires: float) -> Token:
    if not (_BEARER_TOKEN.fullmatch(value) and math.isfinite(expires)):
        raise ValueError
    return Token(value, float(expires))
