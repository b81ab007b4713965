"""The HTTP server, on which idle connections cannot crowd out the others."""

import asyncio
from collections.abc import Iterable
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..runtime.listening import IDLE_SECONDS

MOST_CONNECTIONS = 500
# Fewer connections are taken at a time, so each is read before newer ones can displace it.
_BACKLOG = 128


def create_server(
    app: Any, headers: Iterable[tuple[str, str]] = (), grace: int = 2
) -> uvicorn.Server:
    """After a signal, the calls that are under way have `grace` seconds to finish."""
    config = uvicorn.Config(
        app,
        http=_Connection,
        ws="none",
        headers=list(headers),
        log_config=None,
        access_log=False,
        backlog=_BACKLOG,
        limit_concurrency=MOST_CONNECTIONS + 1,  # reached only if none is idle
        timeout_graceful_shutdown=grace,
    )
    return uvicorn.Server(config)


class _Connection(H11Protocol):
    """A connection with a deadline. Uvicorn waits for ever for a first or unfinished request."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        if len(self.connections) >= MOST_CONNECTIONS:
            idle = [c for c in self.connections if isinstance(c, _Connection) and c._is_idle()]
            if idle:
                min(idle, key=lambda connection: connection._deadline.when())._drop()
        super().connection_made(transport)
        self._start_waiting()

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._start_waiting()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _is_idle(self) -> bool:
        """Whether it is the client's turn: to send a whole request, or to read its answer."""
        cycle = self.cycle
        return not cycle or cycle.more_body or cycle.response_complete or self.flow.write_paused

    def _start_waiting(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        self._deadline = self.loop.call_later(IDLE_SECONDS, self._time_out, unsent)

    def _time_out(self, unsent: int) -> None:
        is_downloading = 0 < self.transport.get_write_buffer_size() < unsent
        if self._is_idle() and not is_downloading:
            self._drop()
        else:
            self._start_waiting()

    def _drop(self) -> None:
        self.connections.discard(self)  # at once, as the next connection may come before it is lost
        self.transport.abort()
