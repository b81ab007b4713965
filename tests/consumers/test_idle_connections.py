"""Idle connections time out, and leave room for predictions and health checks."""

import socket
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest
from prometheus_client import CollectorRegistry

from consumers.runtime import health
from consumers.runtime.listening import listen
from consumers.web import server
from tests.support.page import serving, small_model

HEAD = b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\n"
UNFINISHED = [b"", b"GET /rea", HEAD, HEAD + b"Content-Length: 9\r\n\r\n{"]


def page():
    return serving(small_model())


@contextmanager
def metrics():
    class Progress:
        last_beat, ready = float("inf"), True

    listener = listen("127.0.0.1", 0, "--metrics-port")
    with health.serve_health(listener, CollectorRegistry(), Progress, patience=1) as running:
        try:
            yield listener.getsockname()[1]
        finally:
            running.shutdown()


def connect(stack, port, sent):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=8))
    connection.sendall(sent)
    return connection


def read_until_closed(connection):
    """Raises `TimeoutError` if the server keeps it open."""
    with suppress(ConnectionResetError):
        while connection.recv(4096):
            pass


@pytest.mark.parametrize(("start", "module"), [(page, server), (metrics, health)])
def test_they_make_way_for_requests(start, module, monkeypatch):
    monkeypatch.setattr(module, "IDLE_SECONDS", 600)
    monkeypatch.setattr(module, "MOST_CONNECTIONS", 20)
    with start() as port, ExitStack() as stack:
        idle = [connect(stack, port, sent) for sent in UNFINISHED * 65]
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            assert client.get("/readyz").status_code == 200
            if start is page:
                assert client.post("/predict", json={"x": 1}).json()["prediction"] == "a"
        for connection in idle[:200]:
            read_until_closed(connection)


@pytest.mark.parametrize(("start", "module"), [(page, server), (metrics, health)])
def test_they_time_out_quietly(start, module, monkeypatch, caplog, capsys):
    monkeypatch.setattr(module, "IDLE_SECONDS", 0.2)
    after_an_answer = b"GET /readyz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" + UNFINISHED[-1]
    with start() as port, ExitStack() as stack:
        for connection in [connect(stack, port, sent) for sent in [*UNFINISHED, after_an_answer]]:
            read_until_closed(connection)
    assert "Traceback" not in caplog.text + capsys.readouterr().err


def test_a_slow_answer_is_neither_timed_out_nor_displaced(monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.3)
    monkeypatch.setattr(server, "MOST_CONNECTIONS", 3)
    live = small_model()
    with serving(live) as port, ExitStack() as stack:
        with live.store():  # which the prediction waits for
            waiting = connect(stack, port, HEAD + b'Content-Length: 7\r\n\r\n{"x":1}')
            read_until_closed(connect(stack, port, b""))
            for connection in [connect(stack, port, b"") for _ in range(5)]:
                read_until_closed(connection)
        assert waiting.recv(4096).startswith(b"HTTP/1.1 200")


def test_connections_send_without_waiting_for_an_acknowledgement():
    with listen("127.0.0.1", 0, "--port") as listener, ExitStack() as stack:
        connect(stack, listener.getsockname()[1], b"")
        accepted = stack.enter_context(listener.accept()[0])
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_connection_that_a_proxy_keeps_is_not_closed_between_requests(monkeypatch):
    monkeypatch.setattr(server, "IDLE_SECONDS", 0.1)
    with page() as port, ExitStack() as stack:
        kept = connect(stack, port, request := b"GET /readyz HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        assert kept.recv(4096).startswith(b"HTTP/1.1 200")
        for _ in range(2):
            read_until_closed(connect(stack, port, b""))
        kept.sendall(request)
        assert kept.recv(4096).startswith(b"HTTP/1.1 200")
    assert server.create_server(None).config.timeout_keep_alive > 600
