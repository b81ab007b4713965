"""Opening a port for the page or the metrics."""

import os
import socket

from stream_nb.common.errors import StreamNBError


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise StreamNBError(
            f"Cannot listen on port {port} of {host} ({os.strerror(error.errno or 0)}). "
            f"Stop what is using it, or choose another with {flag}."
        ) from None
