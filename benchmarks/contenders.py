"""Those who race: how each is started, and how its output is checked."""

import json
import math
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from benchmarks.bench import TIMED_SECONDS, WARM_UP_SECONDS
from benchmarks.programs import program
from benchmarks.workloads import GAUSSIAN, PARTITIONS, TEXT, WIDE, Workload
from stream_nb import NaiveBayes
from tests.support import ROOT, eventually

CHECKED_EVENTS = 100
_JAVA_WARM_UP_SECONDS = 6.0  # it compiles its hot code as it runs
_CLIENTS = {
    "confluent": "confluent-kafka",
    "kafka_python": "kafka-python",
    "quix": "Quix Streams",
    "streams": "Kafka Streams",
}
_MODELS = {
    "stream-nb": "**stream-nb**",
    "river": "River",
    "RiverMany": "River, `predict_proba_many`",
    "vowpal": "Vowpal Wabbit",
    "Dicts": "Plain dicts",
    "java": "The same model in Java",
    "": "The limit",
}


@dataclass(frozen=True)
class Contender:
    workload: Workload
    task: str
    """score, copy, ready-made, decode (ready-made, after decoding), test-then-train or learn."""
    loop: str
    model: str = "stream-nb"
    release: str | None = None
    """A git revision of stream-nb, to run in place of today's code."""
    seconds: float = TIMED_SECONDS

    @property
    def who(self):
        return f"stream-nb at {self.release}" if self.release else _MODELS[self.model]

    @property
    def client(self):
        return _CLIENTS[self.loop]

    @contextmanager
    def started(self, bench, size):
        """Yields its process, its group and its project."""
        topic, ours = bench.filled(self.workload, size), self.model == "stream-nb"
        topics = {"labeled": topic}
        if self.task == "score":
            topics = {"unlabeled": topic, "model": bench.trained(self.workload, self.release)}
        client = self.loop.replace("_", "-")
        with bench.project(self.workload, client, self.release, **topics) as project:
            if not ours:
                yield self._start_peer(bench, project, topic), project.name, project
            elif self.task == "score":
                yield project.start("scorer"), project.topic("scorer"), project
            else:
                yield project.start("trainer"), project.topic("model.trainer"), project

    def rate(self, bench):
        warm_up = _JAVA_WARM_UP_SECONDS if self.model == "java" else WARM_UP_SECONDS
        warm_up = self.workload.warm_up or warm_up
        with self.started(bench, self.workload.backlog) as (service, group, _):
            return bench.rate(service, group, self.workload.backlog, warm_up, self.seconds)

    def check(self, bench):
        """Raises `Missing` if this machine cannot run it."""
        if self.release:
            return  # Its own benchmark checked it.
        events = {event["id"]: event for event in self.workload.events(CHECKED_EVENTS, seed=2)}
        with self._finished(bench) as project:
            outputs = project.predictions()
            if self.task in ("test-then-train", "learn"):
                learned = outputs[-1] if outputs else project.json("model")
                assert learned["classes"] == Counter(event["y"] for event in events.values())
            elif self.task in ("ready-made", "decode"):
                assert outputs == [json.loads(_ready_made(bench, self.workload))] * len(events)
            else:
                assert sorted(output["id"] for output in outputs) == sorted(events)
            if self.task == "score":
                answers = [(events[output["id"]], output["probabilities"]) for output in outputs]
                self._check_answers(project, answers)

    @contextmanager
    def _finished(self, bench):
        """Yields its project, once it has read a few events."""
        with self.started(bench, CHECKED_EVENTS) as (service, group, project):
            process = service.process
            eventually(lambda: process.poll() or bench.committed(group) == CHECKED_EVENTS, 180)
            assert process.poll() is None, service.log
            service.stop()
            yield project

    def _check_answers(self, project, answers):
        if self.model == "vowpal":  # another model, so it only has to beat the classes' shares
            labels = Counter(e["y"] for e in self.workload.events(self.workload.training, seed=1))
            lifts = (found[e["y"]] * labels.total() / labels[e["y"]] for e, found in answers)
            assert sum(map(math.log, lifts)) > 0, self
            return
        reference = _calibrated(project) if self.workload.calibrate else _plain(self.workload)
        # River smooths no variance and skips no unseen word, so there it only comes close.
        tolerance = 0.05 if self.model == "river" and self.workload in (GAUSSIAN, TEXT) else 1e-9
        for event, found in answers:
            answer = reference.predict_proba_one(_x(event))
            if len(answer) == 1 and not found:
                continue  # The service gives no answer for a tenant with one class.
            for label, expected in answer.items():
                assert abs(found[label] - expected) < tolerance, (self, event, found)

    def _start_peer(self, bench, project, topic):
        command = program(self.loop, self.model)
        project.kafka.create(project.topic("predictions"), PARTITIONS)
        job = {
            "address": project.address,
            "group": project.name,
            "input": topic,
            "output": project.topic("predictions"),
            "training": bench.training_file(self.workload),
            "attributes": self.workload.attributes,
            "batch": 10 if self.workload is WIDE else 5000,
            **{name: getattr(self, name) for name in ("task", "loop", "model")},
        }
        if self.model in ("river", "vowpal"):  # so that a batch does not outlast a transaction
            job["batch"] = min(job["batch"], 500)
        if self.task in ("ready-made", "decode"):
            job["prediction"] = _ready_made(bench, self.workload)
        project.env["PYTHONPATH"] = str(ROOT)
        return project.start(json.dumps(job), program=command)


@cache
def _ready_made(bench, workload):
    """The scorer's own prediction of median size, with an id and an offset from the backlog."""
    with Contender(workload, "score", "confluent")._finished(bench) as project:
        predictions = sorted(project.predictions(), key=lambda each: len(json.dumps(each)))
    prediction, number = predictions[len(predictions) // 2], workload.backlog // 6
    prediction["id"], prediction["source"]["offset"] = f"e2-{number}", number // PARTITIONS
    return json.dumps(prediction, separators=(",", ":"))


def _x(event):
    return {name: value for name, value in event.items() if name not in ("id", "y")}


def _calibrated(project):
    """Weights depend on the order of learning, so the reference takes the service's own."""
    project.run("model", "--export", str(file := project.folder / f"{project.name}.json"))
    model = NaiveBayes.load(file)
    assert model.calibrate
    return model


@cache
def _plain(workload):
    model = NaiveBayes(workload.attributes, calibrate=False, **workload.settings)
    for event in workload.events(workload.training, seed=1):
        model.learn_one(_x(event), event["y"])
    return model
