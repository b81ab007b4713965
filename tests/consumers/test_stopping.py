"""Transforms that exit or hang, and signals during start-up, with real processes."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_nb.broker.node import free_port
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.web import Server

CONFIGURATION = COLOUR_SCHEMA + '[input]\ntransform = "features:prepare"\n'
FEATURES = """
import re, sys, threading

def prepare(event):
    if event["colour"] == "exit":
        sys.exit(3)
    if event["colour"] == "wait":
        print("hanging", flush=True)
        threading.Event().wait()
    if event["colour"] == "spin":
        print("hanging", flush=True)
        re.match("(a+)+b", "a" * 99)
    return event
"""


@pytest.fixture
def trained(project):
    project.configure(CONFIGURATION)
    project.write("features.py", FEATURES)
    project.train(MODEL_F)
    return project


def test_a_transform_that_exits_gives_a_dead_letter(trained):
    assert len(trained.score([{"colour": "exit"}, {"colour": "red"}])) == 1
    (letter,) = trained.dead_letters()
    assert dict(letter.headers())["detail"] == b"the transform raised SystemExit: 3"


@pytest.mark.parametrize(("colour", "sign"), [("wait", "has spent"), ("spin", "hanging")])
@pytest.mark.slow
def test_a_transform_that_hangs_is_named_and_can_be_stopped(trained, colour, sign):
    trained.kafka.create(topic := trained.topic("unlabeled"), 1)
    trained.send("unlabeled", [{"colour": "red"}, {"colour": colour}])
    scorer = trained.start("scorer").wait_for(sign)
    assert scorer.stop() == 1
    assert f"topic {topic}, partition 0, offset 1" in scorer.log


@pytest.mark.slow
def test_a_transform_that_hangs_holds_up_no_other_caller(trained):
    server = Server(trained, "dashboard", "--port").ready()

    def predict(colour):
        return server.request("/predict", "POST", json={"colour": colour}, timeout=60).status_code

    with ThreadPoolExecutor() as pool:
        hanging = pool.submit(predict, "wait")
        server.service.wait_for("hanging")
        assert (predict("red"), predict("exit"), hanging.done()) == (200, 422, False)
        assert server.service.stop() == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", ["trainer", "scorer", "joiner", "dashboard"])
def test_a_signal_during_the_imports_ends_a_server_quietly(offline, installed, command):
    offline.write("rich.py", "import signal\nprint('importing', flush=True)\nsignal.pause()")
    offline.env["PYTHONPATH"] = f"{offline.folder}{os.pathsep}{os.getenv('PYTHONPATH', '')}"
    flags = ["--port", free_port()] if command == "dashboard" else []
    assert offline.start(command, *flags).wait_for("importing").stop() == 0


def test_a_signal_before_kafka_answers_ends_a_service_quietly(offline):
    offline.configure(COLOUR_SCHEMA)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        offline.env["STREAM_NB_BOOTSTRAP_SERVERS"] = f"127.0.0.1:{silent.getsockname()[1]}"
        trainer = offline.start("trainer")
        with silent.accept()[0]:
            assert trainer.stop() == 0
