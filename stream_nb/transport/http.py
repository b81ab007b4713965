"""One bounded HTTP exchange, for the Schema Registry and for the OAuth token endpoint."""

import base64
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

from urllib3 import PoolManager, ProxyManager
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url


class Answer(NamedTuple):
    status: int
    body: Any
    """The parsed body, or None if it is not JSON or is too long."""

    def get(self, field: str) -> Any:
        return self.body.get(field) if isinstance(self.body, dict) else None

    @property
    def is_outage(self) -> bool:
        return self.status >= 500 or self.status in (408, 429)


class Http(NamedTuple):
    """An HTTP client. It follows no redirect, which would take the credentials elsewhere."""

    tls: ssl.SSLContext | None
    timeout: float
    max_bytes: int

    def ask(self, url: str, headers: Mapping[str, str], data: bytes | None = None) -> Answer:
        """Send a GET, or a POST of `data`, once. Raises `OSError` if no whole answer comes."""
        try:
            with self._pool(url) as pool:
                response = pool.request(
                    "GET" if data is None else "POST",
                    url,
                    body=data,
                    headers=headers,
                    timeout=self.timeout,
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
                text = bytearray()
                with closing(response):
                    for chunk in response.stream(decode_content=False):
                        text += chunk
                        if len(text) > self.max_bytes:
                            return Answer(response.status, None)
        except HTTPError as error:
            raise _cause(error) from None
        try:
            return Answer(response.status, json.loads(text))
        except (ValueError, RecursionError):
            return Answer(response.status, None)

    def _pool(self, url: str) -> PoolManager:
        """Connect directly, or through the proxy that the environment names for the URL."""
        target = parse_url(url)
        address = getproxies().get(target.scheme or "")
        if not address or proxy_bypass(target.netloc or ""):
            return PoolManager(ssl_context=self.tls)
        proxy = parse_url(address if "://" in address else f"http://{address}")
        login = {"Proxy-Authorization": basic(unquote(proxy.auth))} if proxy.auth else {}
        return ProxyManager(
            proxy._replace(auth=None).url, proxy_headers=login, ssl_context=self.tls
        )


def basic(login: str) -> str:
    """The value of the header that presents `NAME:PASSWORD`."""
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _cause(error: HTTPError) -> OSError:
    """The system's error behind urllib3's, or else only its kind: its text may quote a secret."""
    causes = (error.__cause__, *error.args)
    unknown = ConnectionError(type(error).__name__)
    return next((cause for cause in causes if isinstance(cause, OSError)), unknown)
