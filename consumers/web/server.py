"""The HTTP server, on which idle connections cannot crowd out the others."""

import asyncio
import socket
from collections.abc import Iterable
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..runtime.listening import IDLE_SECONDS, refuse_new_connections

MOST_CONNECTIONS = 500
# Fewer connections are taken at a time, so each is read before newer ones can displace it.
_BACKLOG = 128


KEEP_ALIVE_SECONDS = 620
"""A proxy must be the one to close an idle connection. Most keep one for 60 s, and some for 600."""
_RETIRING_SECONDS = 2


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
        proxy_headers=False,
        backlog=_BACKLOG,
        limit_concurrency=MOST_CONNECTIONS + 1,  # reached only if none is idle
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=grace,
    )
    return _Server(config)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """It refuses new connections at once, which a proxy retries elsewhere.

        Open ones are each told with their next answer, since closing one could cut off a call.
        """
        for listener in sockets or []:
            refuse_new_connections(listener)
        await asyncio.sleep(0.05)  # Those that wait at the port are accepted meanwhile.
        for server in self.servers:
            server.close()
        await asyncio.sleep(0.05)  # Those that were just accepted are not listed yet.
        self.config.timeout_lame_duck = _RETIRING_SECONDS if self.server_state.connections else 0
        await super().shutdown(sockets)


class _Connection(H11Protocol):
    """A connection with a deadline. Uvicorn waits for ever for a first or unfinished request."""

    _deadline: asyncio.TimerHandle
    _is_between_requests = False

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
        self._is_between_requests = not self.conn.trailing_data[0]
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        if self._is_between_requests:
            self._is_between_requests = False
            self._deadline.cancel()
            self._start_waiting()
        super().data_received(data)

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
        if self._is_between_requests and not self.transport.get_write_buffer_size():
            return  # Uvicorn's own timer keeps it alive from here.
        if self._is_idle() and not is_downloading:
            self._drop()
        else:
            self._start_waiting()

    def _drop(self) -> None:
        self.connections.discard(self)  # at once, as the next connection may come before it is lost
        self.transport.abort()
