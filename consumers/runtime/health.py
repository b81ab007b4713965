"""What `--metrics-port` serves: /metrics, /healthz for liveness and /readyz for readiness."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from .progress import Progress


def serve_health(
    listener: socket.socket, registry: CollectorRegistry, progress: Progress, patience: float
) -> ThreadingHTTPServer:
    """The loop is stuck after `patience` seconds without a heartbeat. Retries count as beats."""

    class Handler(MetricsHandler):
        timeout = 10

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
    server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def _respond(handler: BaseHTTPRequestHandler, status: int, text: str) -> None:
    handler.send_response(status)
    handler.send_header("Content-Type", "text/plain")
    handler.end_headers()
    handler.wfile.write(f"{text}\n".encode())
