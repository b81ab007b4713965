"""A call that meets a stopping server is answered or refused. A proxy cannot retry a reset one."""

import asyncio
from contextlib import closing
from http.client import HTTPConnection

import pytest

from consumers.web import server
from tests.support.page import serving, small_model


def outcome_of_a_call_just_before(owner, step, monkeypatch):
    """The call is made from the server's own thread, so it waits in the port's queue."""
    take_step, refusals = getattr(owner, step), []

    def call_first(*arguments, **options):
        monkeypatch.setattr(owner, step, take_step)
        try:
            caller.request("POST", "/predict", b'{"x": 1}')
        except ConnectionRefusedError:
            refusals.append(step)
        return take_step(*arguments, **options)

    with serving(small_model()) as port:
        caller = HTTPConnection("127.0.0.1", port, timeout=8)
        monkeypatch.setattr(owner, step, call_first)
    with closing(caller):
        return "refused" if refusals else caller.getresponse().status


@pytest.fixture(autouse=True)
def short_retirement(monkeypatch):
    monkeypatch.setattr(server, "_RETIRING_SECONDS", 1)


def test_a_call_that_is_queued_at_the_signal_is_answered(monkeypatch):
    assert outcome_of_a_call_just_before(server._Server, "shutdown", monkeypatch) == 200


def test_a_call_in_the_last_moment_of_the_port_is_refused(monkeypatch):
    assert outcome_of_a_call_just_before(asyncio.Server, "close", monkeypatch) == "refused"
