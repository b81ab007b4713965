"""Opening a port for the page or the metrics."""

import os
import socket
from contextlib import suppress

from stream_nb.common.errors import StreamNBError

IDLE_SECONDS = 10.0
"""How long a client may take to send a whole request."""
_SO_BINDTOIFINDEX = 62  # Python names it from 3.12 on.
_NO_INTERFACE = 2**31 - 1


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise StreamNBError(
            f"Cannot listen on port {port} of {host} ({os.strerror(error.errno or 0)}). "
            f"Stop what is using it, or choose another with {flag}."
        ) from None
    # Connections inherit it. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def refuse_new_connections(listener: socket.socket) -> None:
    """Unlike closing the port, this does not reset the connections that wait to be accepted."""
    with suppress(OSError):  # It takes Linux 5.7. Elsewhere they come until the port is closed.
        listener.setsockopt(socket.SOL_SOCKET, _SO_BINDTOIFINDEX, _NO_INTERFACE)
