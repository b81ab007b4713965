"""A relay to a broker, which has it refuse the first write as it would during an election."""

import socket
import struct
import threading
import time
from contextlib import suppress

from stream_nb.broker.node import HOST
from stream_nb.transport.interface import Closable

_PRODUCE = struct.pack(">h", 0)
_HOLD_SECONDS = 0.5


class RefusingRelay(Closable):
    """It misspells the topic in the first write, and holds that while a second could follow."""

    def __init__(self, broker, topic):
        self._broker_port = int(broker.rpartition(":")[2])
        self._topic, self._misspelt = topic.encode(), topic.upper().encode()
        self._server = socket.create_server((HOST, 0))
        self._port = self._server.getsockname()[1]
        self.address = f"{HOST}:{self._port}"
        self.is_holding = threading.Event()
        self.has_refused = False
        _start(self._accept)

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                broker = socket.create_connection((HOST, self._broker_port))
                _start(_forward, client, broker, self._edit_request)
                _start(_forward, broker, client, self._edit_response)

    def _edit_request(self, request):
        if not request.startswith(_PRODUCE) or self.is_holding.is_set():
            return request
        self.is_holding.set()
        time.sleep(_HOLD_SECONDS)
        before, _, after = request.rpartition(self._topic)
        return before + self._misspelt + after

    def _edit_response(self, response):
        self.has_refused |= self._misspelt in response
        response = response.replace(_advertised(self._broker_port), _advertised(self._port))
        return response.replace(self._misspelt, self._topic)


def _advertised(port):
    return HOST.encode() + struct.pack(">i", port)


def _start(action, *arguments):
    threading.Thread(target=action, args=arguments, daemon=True).start()


def _forward(source, target, edit):
    with suppress(OSError), source, source.makefile("rb") as frames:
        while size := frames.read(4):
            target.sendall(size + edit(frames.read(int.from_bytes(size))))
        target.shutdown(socket.SHUT_WR)
