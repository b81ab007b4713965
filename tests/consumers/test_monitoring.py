"""Metrics, health checks and JSON logs."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from consumers.runtime.health import serve_health
from consumers.runtime.listening import listen
from consumers.runtime.loop import CommitLoop
from consumers.runtime.metrics import LoopMetrics
from consumers.runtime.session import Options
from consumers.trainer import Trainer
from stream_nb.service.configuration import load_settings
from tests.support import eventually
from tests.support.project import MODEL_F
from tests.support.web import Server


def test_metrics_and_json_logs(colours):
    colours.send("unlabeled", [{"colour": "red"}, {"colour": "green"}, {"colour": None}, b"?"])
    scorer = Server(colours, "scorer", "--log-format", "json", "--metrics-port").ready()
    eventually(lambda: scorer.metrics()["lag",] == 4)  # it waits for a model
    colours.send("labeled", MODEL_F, partition=0)
    trainer = Server(colours, "trainer", "--metrics-port").ready()
    for server in (trainer, scorer):
        eventually(lambda s=server: s.metrics().get(("model_events",)) == 4)
        eventually(lambda s=server: s.metrics()["lag",] == 0)
        metrics = server.metrics()
        assert metrics["events_total",] == 4
        assert metrics["recent_accuracy",] == 2 / 3
        assert metrics["commit_seconds_count",] > 0
        assert metrics["model_age_seconds",] >= 0
    assert metrics["dead_letters_total", "not-json"] == 1
    assert metrics["missing_values_total", "colour"] == 1
    assert metrics["unseen_values_total", "colour"] == 1
    assert (metrics["predictions_total", "A"], metrics["abstentions_total",]) == (3, 0)
    assert [metrics["confidence_bucket", le] for le in ("0.7", "0.8", "0.9")] == [0, 2, 3]
    assert metrics["process_info", colours.name, "scorer"] == 1
    assert scorer.service.stop() == 0
    entries = list(map(json.loads, scorer.service.log.splitlines()))
    assert {"info", "warning"} <= {entry["level"] for entry in entries}


def test_a_lag_that_is_not_measured_is_not_a_number(monkeypatch):
    figures = LoopMetrics("churn", "trainer")
    assert math.isnan(figures.registry.get_sample_value("stream_nb_lag"))
    figures.set_lag(3)
    assert figures.registry.get_sample_value("stream_nb_lag") == 3
    monkeypatch.setattr("consumers.runtime.metrics._LAG_KEEPS_SECONDS", 0)
    figures.set_lag(3)
    assert math.isnan(figures.registry.get_sample_value("stream_nb_lag"))


@pytest.mark.slow
def test_a_restoring_loop_is_not_ready_and_a_stuck_one_is_not_alive(project):
    restored, unstuck = threading.Event(), threading.Event()

    class Halting(Trainer):
        def restore(self, session, partitions):
            while not restored.is_set():
                session.wait(0.05)
            return super().restore(session, partitions)

        def process(self, records, positions, now):
            if records:
                unstuck.wait()
            return super().process(records, positions, now)

    options = Options(with_gauges=True)
    loop = CommitLoop(
        Halting, load_settings(name=project.name, bootstrap_servers=project.address), options
    )
    listener = listen("127.0.0.1", 0, "")
    server = serve_health(listener, loop.metrics.registry, loop.progress, patience=1.5)

    def becomes(*statuses):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        paths = ("/healthz", "/readyz")
        eventually(
            lambda: (
                tuple(httpx.get(url + p, trust_env=False).status_code for p in paths) == statuses
            )
        )

    with ThreadPoolExecutor() as pool:
        running = pool.submit(loop.run)
        try:
            becomes(200, 503)
            eventually(lambda: project.kafka.ends(project.topic("labeled")))
            for lag in (1, 2):
                project.send("labeled", [None])
                eventually(
                    lambda n=lag: loop.metrics.registry.get_sample_value("stream_nb_lag") == n
                )
            restored.set()
            becomes(200, 200)
            project.send("labeled", [{"sex": "man", "survived": "no"}])
            becomes(503, 503)
            unstuck.set()
            becomes(200, 200)
        finally:
            for event in (options.stop, restored, unstuck):
                event.set()
            server.shutdown()
    assert running.exception() is None
