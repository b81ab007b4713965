"""What `--metrics-port` serves: /metrics, /healthz for liveness and /readyz for readiness."""

import socket
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from .listening import IDLE_SECONDS
from .progress import Progress

MOST_CONNECTIONS = 100  # each has a thread, and a file descriptor that Kafka's clients may need


def serve_health(
    listener: socket.socket, registry: CollectorRegistry, progress: Progress, patience: float
) -> ThreadingHTTPServer:
    """Start the server. The loop is stuck after `patience` seconds without a beat or a retry."""

    class Handler(MetricsHandler):
        def do_GET(self) -> None:
            alive = time.monotonic() - progress.last_beat < patience
            state = "stuck" if not alive else "ok" if progress.ready else "restoring"
            match self.path.partition("?")[0]:
                case "/metrics":
                    super().do_GET()
                case "/healthz":
                    _respond(self, 200 if alive else 503, state)
                case "/readyz":
                    _respond(self, 200 if state == "ok" else 503, state)
                case _:
                    _respond(self, 404, "Try /metrics, /healthz or /readyz.")

    Handler.registry = registry
    server = _Server(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class _Server(ThreadingHTTPServer):
    """Serves one request a connection, and drops the oldest when time or room runs out."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deadlines: dict[socket.socket, float] = {}
        """When each open connection will be cut off, oldest first."""
        self._lock = threading.Lock()

    def process_request(self, request: Any, client_address: Any) -> None:
        with self._lock:
            self._deadlines[request] = time.monotonic() + IDLE_SECONDS
        super().process_request(request, client_address)

    def service_actions(self) -> None:
        """Cut off overdue or surplus connections. Runs after each new one, and twice a second."""
        with self._lock:
            for connection, deadline in list(self._deadlines.items()):
                if len(self._deadlines) <= MOST_CONNECTIONS and time.monotonic() < deadline:
                    break
                del self._deadlines[connection]
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)  # wakes its thread, which closes it

    def shutdown_request(self, request: Any) -> None:
        with self._lock:
            self._deadlines.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


def _respond(handler: BaseHTTPRequestHandler, status: int, text: str) -> None:
    handler.send_response(status)
    handler.send_header("Content-Type", "text/plain")
    handler.end_headers()
    handler.wfile.write(f"{text}\n".encode())
