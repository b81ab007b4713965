"""Who may call a server, and how much they may send."""

import secrets
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException
from fastapi.security import HTTPBearer
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection

from stream_nb.formats.events.fields import MAX_EVENT_BYTES


def guarded_app(hosts: Sequence[str], **options: Any) -> FastAPI:
    """An app that refuses large bodies, and any Host header but one of `hosts`."""
    # FastAPI's pages for OpenAPI load their scripts from a CDN.
    app = FastAPI(
        title="stream-nb", version=version("stream-nb"), docs_url=None, redoc_url=None, **options
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_EVENT_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False)
    return app


class CallerCheck(HTTPBearer):
    """It refuses a request that lacks the token. With no token, it refuses other websites."""

    def __init__(self, token: str | None) -> None:
        super().__init__(scheme_name="HTTPBearer", auto_error=False)
        self._token = token

    async def __call__(self, request: HTTPConnection) -> None:
        if self._token:
            given = found.credentials if (found := await super().__call__(request)) else ""
            if not secrets.compare_digest(given.encode(), self._token.encode()):
                raise HTTPException(401, "This needs the token.", {"WWW-Authenticate": "Bearer"})
        elif _is_from_another_site(request):
            raise HTTPException(403, "A page of another website may not call this server.")


def _is_from_another_site(request: HTTPConnection) -> bool:
    """A browser lets any page post plain text to loopback, but names that page's origin."""
    origin = request.headers.get("origin")
    if origin is None or request.headers.get("sec-fetch-site") == "same-origin":
        return False  # The browser's own verdict also holds behind a proxy that changes the Host.
    return origin.partition("://")[2] != request.headers.get("host")
