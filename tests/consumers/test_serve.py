"""`serve` on a real broker."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import pytest

from consumers.serve import recorder
from stream_nb.broker.node import free_port
from stream_nb.formats.predictions.record import ModelVersion, Prediction, Source
from stream_nb.operations.verify import rescoring
from stream_nb.service.settings import Settings
from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.web import Server

RED = {"colour": "red"}


def serve(project, *flags):
    return Server(project, "serve", *flags, "--port")


def call(server, body, status=200, **options):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.request("/predict", "POST", content=content, timeout=60, **options)
    assert response.status_code == status, response.text
    return response.json() if status != 413 else response.text


def test_an_answer_is_a_prediction_like_any_other(colours):
    server = serve(colours)
    eventually(lambda: server.status("/healthz") == 200)
    eventually(lambda: "no model" in call(server, RED, 503)["detail"])
    assert server.status("/readyz") == 503
    colours.train(MODEL_F)
    answer = call(server.ready(), RED | {"id": "order-1"})
    assert answer.pop("recorded")
    assert answer["probabilities"]["A"] == pytest.approx(27 / 32)
    call(server, RED, 403, headers={"Origin": "https://example.com", "Content-Type": "text/plain"})
    assert colours.predictions() == [answer]
    assert colours.json("why", "order-1")["evidence"]["colour"]

    call(server, RED | {"id": "order-1"})  # The caller did not hear the answer, and tries again.
    colours.send("labels", [{"id": "order-1", "y": "B"}])
    colours.run("joiner", "--until-idle")
    colours.train()
    eventually(lambda: server.metrics()["model_events",] == 5)
    assert call(server, RED)["model"]["events"] == 5
    assert len(colours.score([RED])) == 4  # A first scorer does not take them for its own.
    assert "4 predictions recomputed" in colours.run("verify").stdout
    assert server.service.stop() == 0


@pytest.mark.slow
def test_a_list_is_answered_in_its_order_with_refusals_in_place(colours):
    colours.configure("abstain_below = 0.8\n" + COLOUR_SCHEMA)
    colours.train(MODEL_F)
    server = serve(colours).ready()
    events = [RED | {"id": 7}, {"size": 1}, 3, {"colour": "blue"}, RED | {"id": [1]}]
    red, unknown, number, blue, bad_id = call(server, events)
    assert (red["id"], red["prediction"], blue["prediction"]) == (7, "A", None)
    assert len(blue["id"]) == 32
    reasons = [refused["reason"] for refused in (unknown, number, bad_id)]
    assert reasons == ["no-attributes", "not-an-object", "bad-value"]
    assert call(server, []) == []
    assert call(server, b"{", 422)["reason"] == "not-json"
    assert call(server, {"size": 1}, 422)["reason"] == "no-attributes"
    assert "1,000" in call(server, [RED] * 1001, 413)
    call(server, {"colour": "x" * 600_000}, 413)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: call(server, [RED | {"id": n}] * 2), range(40)))
    assert [[answer["id"] for answer in both] for both in answers] == [[n, n] for n in range(40)]
    assert len(colours.predictions()) == 82
    metrics = server.metrics()
    assert (metrics["predictions_total", "A"], metrics["abstentions_total",]) == (81, 1)
    assert [metrics["serve_seconds_count", status] for status in ("200", "422")] == [42, 2]


@pytest.mark.slow
def test_it_has_the_guards_of_the_page_and_can_be_pinned(colours):
    colours.train(MODEL_F)
    colours.run("model", "--export", "good.json")
    colours.train([RED | {"y": "B"}] * 9)
    assert "token" in colours.run("serve", "--host", "0.0.0.0", status=2).stderr
    colours.env["STREAM_NB_DASHBOARD__TOKEN"] = "secret\n"
    server, token = serve(colours, "--model", "good.json").ready(), "Bearer secret"
    call(server, RED, 401)
    assert server.request("/healthz", headers={"Host": "example.com"}).status_code == 400
    answer = call(server, RED, headers={"Authorization": token})
    assert (answer["prediction"], answer["recorded"]) == ("A", True)
    assert "1 predictions recomputed" in colours.run("verify", "--model", "good.json").stdout

    colours.configure(COLOUR_SCHEMA.replace('"y"', '"z"'))
    mismatched = serve(colours).service
    assert mismatched.wait() == 1
    assert "another label" in mismatched.log


def test_sigterm_finishes_the_calls_under_way(colours):
    colours.write(
        "slow.py",
        "import os, time\n"
        "def wait(event):\n"
        "    if 'y' not in event:\n"
        "        open('began', 'w').close()\n"
        "        while not os.path.exists('go'):\n"
        "            time.sleep(0.01)\n"
        "    return event\n",
    )
    colours.configure(COLOUR_SCHEMA + '[input]\ntransform = "slow:wait"\n')
    colours.train(MODEL_F)
    server = serve(colours).ready()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(call, server, RED)
        eventually((colours.folder / "began").exists)
        server.service.process.terminate()
        eventually(lambda: server.status("/healthz") is None)
        colours.write("go", "")
        assert answer.result()["recorded"]
    assert server.service.wait() == 0
    assert len(colours.predictions()) == 1


@pytest.mark.slow
def test_it_answers_while_kafka_is_away_and_records_afterwards(colours, kafka_node):
    colours.train(MODEL_F)
    colours.set_kafka(transaction_timeout=1)
    server = serve(colours).ready()
    kafka_node[1].send_signal(signal.SIGSTOP)
    try:
        answers = [call(server, RED | {"id": 1})]
        server.service.wait_for("Predictions are not being recorded")
        eventually(lambda: server.metrics()["serve_following",] == 0)
        answers.append(call(server, RED | {"id": 2}))
        assert server.status("/readyz") == 200
    finally:
        kafka_node[1].send_signal(signal.SIGCONT)
    assert [(a["prediction"], a["recorded"]) for a in answers] == [("A", False)] * 2
    eventually(lambda: call(server, RED | {"id": 3})["recorded"])
    assert {prediction["id"] for prediction in colours.predictions()} == {1, 2, 3}
    assert server.metrics()["serve_dropped_total",] == 0


def test_what_waits_for_kafka_is_bounded(monkeypatch):
    monkeypatch.setattr(recorder, "MOST_BYTES", 30_000)
    dropped = []
    waiting = recorder.Recorder(Settings(label="y", attributes={"x": "text"}), dropped.append)
    settled = {}
    for number in range(5):
        waiting.record(recorder.Entry(b"1", b"x" * 5000, None, partial(settled.setdefault, number)))
    assert settled == {2: False, 3: False, 4: False}
    assert dropped == [1, 1, 1]


@pytest.mark.parametrize(("behind", "steps_back"), [(5, 0), (200, 19)])
def test_verify_seldom_steps_back_for_a_server_that_is_behind(monkeypatch, behind, steps_back):
    monkeypatch.setattr(rescoring, "_MOST_HELD", 50)
    versions = [version for n in range(200, 700) for version in (n, n - behind)]
    stream = (
        Prediction(n, None, {}, {}, [], 0, ModelVersion("", 1, 0, [version]), Source(-1, -1))
        for n, version in enumerate(versions)
    )
    batches = list(rescoring.in_order_of_version([stream]))
    assert sorted(prediction.id for batch in batches for prediction in batch) == list(range(1000))
    order = [batch[0].model.offsets for batch in batches]
    assert sum(later < earlier for earlier, later in pairwise(order)) <= steps_back


def test_it_gives_no_answer_before_it_has_reached_kafka(offline):
    offline.configure(COLOUR_SCHEMA + "[scorer]\nmin_events = 0")
    offline.env["STREAM_NB_BOOTSTRAP_SERVERS"] = f"127.0.0.1:{free_port()}"
    server = serve(offline)
    eventually(lambda: server.status("/healthz") == 200)
    eventually(lambda: "does not answer" in call(server, RED, 503)["detail"])
    assert server.status("/readyz") == 503
