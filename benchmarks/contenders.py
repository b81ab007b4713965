"""Those who race: how each is started, and how its output is checked."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.bench import PARTITIONS
from benchmarks.workloads import GAUSSIAN, TEXT, WIDE, Workload
from stream_nb import NaiveBayes
from tests.support import ROOT, eventually

QUIX = ("quixstreams==3.28.1", "river==0.27.0", "msgspec")
CHECKED_EVENTS = 100


@dataclass(frozen=True)
class Contender:
    workload: Workload
    task: str
    """score, copy, test-then-train or learn."""
    loop: str
    model: str = "stream-nb"

    @contextmanager
    def started(self, bench, size):
        """Yields its process, its group and its project."""
        topic, ours = bench.filled(self.workload, size), self.model == "stream-nb"
        file, model = bench.training(self.workload)
        topics = (
            {"unlabeled": topic, "model": model} if self.task == "score" else {"labeled": topic}
        )
        with bench.project(self.workload, self.loop.replace("_", "-"), **topics) as project:
            if not ours:
                yield self._start_peer(project, topic, file), project.name, project
            elif self.task == "score":
                yield project.start("scorer"), project.topic("scorer"), project
            else:
                yield project.start("trainer"), project.topic("model.trainer"), project

    def rate(self, bench):
        with self.started(bench, self.workload.backlog) as (service, group, _):
            return bench.rate(service, group, self.workload.backlog)

    def check(self, bench):
        events = {event["id"]: event for event in self.workload.events(CHECKED_EVENTS, seed=2)}
        with self.started(bench, CHECKED_EVENTS) as (service, group, project):
            eventually(lambda: service.process.poll() or bench.committed(group) == len(events), 180)
            assert service.process.poll() is None, service.log
            service.stop()
            outputs = project.predictions()
            if self.task in ("test-then-train", "learn"):
                learned = outputs[-1] if outputs else project.json("model")
                assert learned["classes"] == Counter(event["y"] for event in events.values())
                return
            reference = _calibrated(project) if self.workload.calibrate else _plain(self.workload)
        assert sorted(output["id"] for output in outputs) == sorted(events)
        for output in outputs if self.task == "score" else ():
            # River smooths no variance and skips no unseen word, so there it only comes close.
            tolerance = (
                0.05 if self.model == "river" and self.workload in (GAUSSIAN, TEXT) else 1e-9
            )
            expected = reference.predict_proba_one(_x(events[output["id"]]))
            assert abs(output["probabilities"]["yes"] - expected["yes"]) < tolerance, (self, output)

    def _start_peer(self, project, topic, file):
        project.kafka.create(project.topic("predictions"), PARTITIONS)
        job = {
            "address": project.address,
            "group": project.name,
            "input": topic,
            "output": project.topic("predictions"),
            "training": file,
            "attributes": self.workload.attributes,
            "batch": 10 if self.workload is WIDE else 500 if self.model == "river" else 5000,
            **{name: getattr(self, name) for name in ("task", "loop", "model")},
        }
        project.env["PYTHONPATH"] = str(ROOT)
        python = _python_with_quix() if self.loop == "quix" else sys.executable
        return project.start(json.dumps(job), program=(python, "-m", "benchmarks.peers"))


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
    model = NaiveBayes(workload.attributes)
    for event in workload.events(workload.training, seed=1):
        model.learn_one(_x(event), event["y"])
    return model


@cache
def _python_with_quix():
    """Quix Streams pins other versions than ours, so it gets an environment of its own."""
    python = Path(sys.prefix, "quix", "bin", "python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", *QUIX]
    subprocess.run([python, *install], check=True)
    return str(python)
