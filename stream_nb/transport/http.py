"""The bounds on HTTP exchanges, for the Schema Registry and for the OAuth token endpoint."""

import ssl
import time
from functools import partial
from io import BytesIO
from typing import Any

from requests import PreparedRequest, RequestException, Response, Session
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from stream_nb.common.errors import KafkaTrouble
from stream_nb.transport.interface import by_deadline


def is_outage(status: int) -> bool:
    return status >= 500 or status in (408, 429)


class Bounded(HTTPAdapter):
    """An exchange ends within `seconds` with a whole answer, or else raises `OSError`.

    An answer that is too long comes back empty. No redirect is followed, as that would take the
    credentials elsewhere.
    """

    def __init__(self, tls: ssl.SSLContext | None, seconds: float, max_bytes: int) -> None:
        super().__init__()
        self._tls, self._seconds, self._max_bytes = tls, seconds, max_bytes

    def guard(self, session: Session) -> Session:
        session.mount("http://", self)
        session.mount("https://", self)
        session.headers["Accept-Encoding"] = "identity"
        return session

    def send(self, request: PreparedRequest, *_: Any, **options: Any) -> Response:
        exchange = partial(self._exchange, request, options.get("proxies"))
        try:
            return by_deadline(self._seconds, exchange)
        except KafkaTrouble:
            raise TimeoutError(f"no whole answer came in {self._seconds:g} s") from None
        except (RequestException, HTTPError) as error:
            raise _cause(error) from None

    def build_connection_pool_key_attributes(self, request: Any, *_: Any, **__: Any) -> Any:
        host = super().build_connection_pool_key_attributes(request, verify=True)[0]
        return host, {"ssl_context": self._tls}

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Only our own context says whom to trust. This would add certifi's authorities to it."""

    def _exchange(self, request: PreparedRequest, proxies: Any) -> Response:
        deadline, body = time.monotonic() + self._seconds, bytearray()
        with super().send(request, True, self._seconds, proxies=proxies) as response:
            while len(body) <= self._max_bytes and (chunk := response.raw.read1(2**16)):
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
        response.raw = BytesIO(body if len(body) <= self._max_bytes else b"")
        response.headers.pop("Location", None)
        return response


def _cause(error: BaseException) -> OSError:
    """The system's error behind the library's, whose text may quote a secret."""
    behind: BaseException | None = error
    while behind and (isinstance(behind, RequestException) or not isinstance(behind, OSError)):
        behind = behind.__cause__ or behind.__context__
    return behind if isinstance(behind, OSError) else ConnectionError(type(error).__name__)
