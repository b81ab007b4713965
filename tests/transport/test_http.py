"""The bounds and guards of the HTTP client."""

import socket
import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress

import pytest
from requests import Session

from stream_nb.transport.http import Bounded


def ask(url):
    with Bounded(None, seconds=0.5, max_bytes=10).guard(Session()) as session:
        response = session.get(url)
    return response.status_code, response.content


@contextmanager
def answering(reply, pause=0):
    """Yield the URL of a server that gives one reply, and a list that receives the request."""
    heard = []

    def serve():
        with server.accept()[0] as connection, suppress(OSError):
            heard.append(connection.recv(9999).decode())
            for byte in reply:
                connection.sendall(bytes([byte]))
                time.sleep(pause)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}", heard


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_redirect_is_not_followed(registry):
    with answering(f"HTTP/1.1 307 X\r\nLocation: {registry.url}\r\n\r\n".encode()) as (url, _):
        assert ask(url)[0] == 307
    assert not registry.requests


def test_a_long_answer_is_dropped():
    with answering(b"HTTP/1.1 200 OK\r\n\r\n[1, 2, 3, 4, 5]") as (url, _):
        assert ask(url) == (200, b"")


@pytest.mark.parametrize(
    "reply", [b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n1", b"hunter2\r\n"]
)
def test_a_broken_answer_is_an_error_that_does_not_quote_it(reply):
    with answering(reply) as (url, _), pytest.raises(OSError) as caught:
        ask(url)
    assert "hunter2" not in str(caught.value)


def test_silence_ends():
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(TimeoutError):
        ask(f"http://127.0.0.1:{server.getsockname()[1]}")


def test_a_slow_answer_ends_too():
    with answering(b"HTTP/1.1 200 OK\r\n\r\n7", pause=0.1) as (url, _), pytest.raises(TimeoutError):
        ask(url)


def test_the_environments_proxy_is_used(registry, monkeypatch):
    with answering(b"HTTP/1.1 200 OK\r\n\r\n7") as (proxy, heard):
        monkeypatch.setenv("http_proxy", proxy.replace("//", "//me:a%40b@"))
        for bypassed in ("127.0.0.1", "example.com,127.0.0.0/8"):
            monkeypatch.setenv("no_proxy", bypassed)
            assert ask(registry.url)[0] == 404
        monkeypatch.setenv("no_proxy", "")
        assert ask(registry.url) == (200, b"7")
    assert b64encode(b"me:a@b").decode() in heard[0]
