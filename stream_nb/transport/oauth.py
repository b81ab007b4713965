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
from functools import cache, partial
from typing import Any, NamedTuple

from stream_nb.common.errors import KafkaTrouble, StreamNBError, quoted
from stream_nb.common.functions import load_function
from stream_nb.transport.interface import by_deadline
from stream_nb.transport.settings import KafkaSettings

log = logging.getLogger(__name__)

_FETCH_SECONDS = 10
_RETRY_SECONDS = 1
_MAX_ANSWER_BYTES = 2**20
_YEAR_5138 = 1e11  # in seconds, so a larger time is in milliseconds
_BEARER_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)  # RFC 6750
_ERROR_CODE = re.compile(r'"error"\s*:\s*"(\w+)"')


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


@cache
def token_source(settings: KafkaSettings) -> TokenSource:
    """The source for these settings. A process's clients share it, and so share its token."""
    fetch: Callable[[], Token]
    if name := settings.oauth_token_function:
        fetch = partial(_call, load_function(name, "kafka.oauth_token_function"), name)
    else:
        fetch = partial(_ask_endpoint, settings)
    return TokenSource(partial(by_deadline, _FETCH_SECONDS, fetch, "The source of OAuth tokens"))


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


def _ask_endpoint(settings: KafkaSettings) -> Token:
    """Asks by the client credentials grant of RFC 6749."""
    # These are slow to load, and most processes never need them.
    from authlib.common.errors import AuthlibBaseError
    from authlib.integrations.requests_client import OAuth2Session

    from stream_nb.transport.http import Bounded, is_outage

    url, secret = settings.oauth_token_url, settings.reveal("oauth_client_secret")

    def accepted(response: Any) -> Any:
        said = f"The token endpoint {url} answered {response.status_code}"
        if is_outage(response.status_code):
            raise KafkaTrouble(f"{said}.")
        if response.status_code >= 300:
            # Only the code is shown, as the rest may repeat the credentials.
            code = _ERROR_CODE.search(response.text)
            raise StreamNBError(
                f"{said}{f' ({quoted(code[1])})' if code else ''}. Check kafka.oauth_token_url, "
                "oauth_client_id, oauth_client_secret and oauth_scope."
            )
        return response

    session = OAuth2Session(
        settings.oauth_client_id, secret, scope=settings.oauth_scope, encode_client_credentials=True
    )
    session.register_compliance_hook("access_token_response", accepted)
    try:
        tls = ssl.create_default_context(cafile=settings.oauth_cafile)
        with Bounded(tls, _FETCH_SECONDS, _MAX_ANSWER_BYTES).guard(session):
            token = session.fetch_token(url, grant_type="client_credentials")
        value = token["access_token"]
        return _checked(value, token.get("expires_at") or _expiry_claim(value))
    except (ValueError, LookupError, TypeError, AttributeError, AuthlibBaseError):
        raise KafkaTrouble(
            f"The token endpoint {url} did not answer with an access_token and its expiry."
        ) from None
    except OSError as error:
        raise KafkaTrouble(f"Cannot reach the token endpoint {url} ({error}).") from None


def _expiry_claim(jwt: str) -> float:
    return float(json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))["exp"])


def _checked(value: str, expires: float) -> Token:
    if not (_BEARER_TOKEN.fullmatch(value) and math.isfinite(expires)):
        raise ValueError
    return Token(value, float(expires))
