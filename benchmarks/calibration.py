"""What `calibrate = true` costs the services, the library and the model topic."""

import time
from dataclasses import replace
from itertools import islice
from statistics import median

import pandas as pd

from benchmarks.chosen import chosen_workloads
from benchmarks.contenders import Contender
from benchmarks.tables import print_table, spread
from benchmarks.throughput import take_turns
from benchmarks.workloads import BINNED, HISTOGRAM, PASSENGERS, TEXT
from consumers.trainer import Trainer
from stream_nb import NaiveBayes
from stream_nb.common.records import Output
from stream_nb.learning.refitting import fitted_weights
from stream_nb.service.settings import Settings
from tests.support.driver import Driver

WORKLOADS = (PASSENGERS, BINNED, HISTOGRAM, TEXT)
_MARKER_BYTES = 78
_TASKS = {"Scorer": "score", "Trainer": "test-then-train"}


def calibrated(bench, repeats):
    rows = []
    for workload in WORKLOADS:
        both = workload, replace(workload, calibrate=True)
        for service, task in _TASKS.items():
            contenders = [Contender(each, task, "confluent") for each in both]
            off, on = take_turns(bench, repeats, contenders).values()
            share = f"{median(on) / median(off):.2f}"
            rows.append([workload.name, service, spread(off), spread(on), share])
    print_table(["Workload", "Service", "Events a second", "Calibrated", "Share kept"], rows)


def weights(bench, repeats):
    """On adult, with the settings that `init` chooses."""
    for workload in chosen_workloads(bench, {"adult": ("income", 0)}):
        frame = pd.DataFrame(workload.events(workload.training, seed=1)).drop(columns="id")
        labels, rows = frame.pop("y"), []
        for calibrate in (False, True):
            seconds = []
            for _ in range(repeats):
                model = NaiveBayes(workload.attributes, calibrate=calibrate, **workload.settings)
                seconds.append(_timed(model.learn_many, frame, labels))
            rows.append([f"learn_many, calibrate = {calibrate}: seconds", f"{median(seconds):.2f}"])
        fit = _timed(lambda: fitted_weights(model._model.copy(), model._scoring()))  # noqa: B023
        rows.append(["One fit: seconds", f"{fit:.2f}"])
        rows.append(["Bytes of the model topic for each event", f"{_bytes_each(workload):,.0f}"])
        print_table(["Measure", "Result"], rows)


def _timed(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def _bytes_each(workload, commits=5000):
    """At 20 events a second, a commit has two. That is long enough for several snapshots."""
    driver = Driver(
        Settings(label="y", attributes=workload.attributes, calibrate=True, **workload.settings)
    )
    events = workload.events(None, seed=1)
    for turn in range(9):
        driver.run(Trainer, islice(events, 2000), turn % 3)
    before = len(driver.log)
    for turn in range(commits):
        driver.run(Trainer, islice(events, 2), turn % 3)
    # Kafka adds a batch header to each commit, and a marker after it.
    written = (Output("", r.key, r.value, r.headers).size() for r in driver.log[before:])
    return (sum(written) + _MARKER_BYTES * commits) / (2 * commits)
