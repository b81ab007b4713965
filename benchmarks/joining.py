"""The joiner with a million events waiting: its memory, its restart and its speed.

`./run benchmark joiner` runs it. For a shorter run, set JOINER_WAITING to fewer events.
"""

import os
import random
import time

import psutil

from benchmarks.tables import print_table, spread
from benchmarks.workloads import PASSENGERS
from tests.faults.rig import backlog, drained

WAITING = int(os.environ.get("JOINER_WAITING", "1000000"))


def joiner(bench, repeats):
    topics = {
        "unlabeled": bench.filled(PASSENGERS, WAITING),
        "model": bench.trained(PASSENGERS),
    }
    labels = [{"id": e["id"], "y": e["y"]} for e in PASSENGERS.events(WAITING, seed=2)]
    random.Random(0).shuffle(labels)
    with bench.project(PASSENGERS, **topics) as project:
        project.run("scorer", "--until-idle")
        service = project.start("joiner").wait_for("Reading")
        seconds, peak = _until_drained(project, service)
        rows = [["Predictions taken in a second", f"{WAITING / seconds:,.0f}"]]
        service.stop()

        began = time.monotonic()
        service = project.start("joiner").wait_for("Reading")
        rows.append(["Seconds to rebuild its store", f"{time.monotonic() - began:.1f}"])
        producer = bench.kafka.producer(transactional_id="labels", queue_buffering_max_messages=0)
        producer.init_transactions(60)
        rates, costs, size = [], [], WAITING // max(5, repeats)
        for turn in range(repeats):
            producer.begin_transaction()  # so that the labels all appear at once
            bench.kafka.send(project.topic("labels"), labels[turn * size :][:size], producer)
            producer.commit_transaction(60)
            before = _cpu_seconds(service)
            seconds, memory = _until_drained(project, service)
            costs.append(1e6 * (_cpu_seconds(service) - before) / size)
            rates.append(size / seconds)
            peak = max(peak, memory)
        drained(project, "joiner")
        served = project.json("status")["served"]
        assert (served["predictions"], served["labelled"]) == (WAITING, repeats * size)
        assert len(bench.kafka.read(project.topic("labeled"))) == repeats * size
    rows.append(["Labels joined a second", spread(rates)])
    rows.append(["Its processor time for a label, µs", spread(costs)])
    rows.append(["Peak resident memory, MB", f"{peak:.0f}"])
    print_table([f"Joiner, {WAITING:,} events waiting", ""], rows)


def _cpu_seconds(service):
    times = psutil.Process(service.process.pid).cpu_times()
    return times.user + times.system


def _until_drained(project, service):
    process, began, peak = psutil.Process(service.process.pid), time.monotonic(), 0
    while backlog(project, "joiner") != 0:
        assert service.process.poll() is None, service.log
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.1)
    return time.monotonic() - began, peak / 1e6
