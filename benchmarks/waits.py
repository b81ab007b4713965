"""How long a user waits: after a crash, for `evaluate` and `seed`, and for the demo."""

import json
import time

import psutil

from benchmarks.tables import print_table, spread
from benchmarks.workloads import PASSENGERS
from tests.faults.rig import backlog, drained


def takeover(bench, repeats):
    rows = []
    for client in ("confluent", "kafka-python"):
        with bench.project(PASSENGERS, client) as project:
            project.send("labeled", PASSENGERS.events(100, seed=1))
            victim, seconds = project.start("trainer").wait_for("Reading"), []
            for _ in range(repeats):
                heir = project.start("trainer").wait_for("Reading")
                with bench.feeding(project.topic("labeled"), PASSENGERS.events(None, seed=3)):
                    time.sleep(2)
                    victim.process.kill()
                    began = time.monotonic()
                    time.sleep(1)
                assert backlog(project, "trainer") > 0
                drained(project, "trainer")
                seconds.append(time.monotonic() - began)
                victim = heir
        rows.append([client, spread(seconds, ".1f")])
    print_table(["From `kill -9` until the other trainer has caught up", "Seconds"], rows)


def evaluate(bench, _):
    rows = []
    for size in (100_000, 1_000_000):
        with bench.project(PASSENGERS) as project:
            lines = map(json.dumps, PASSENGERS.events(size, seed=1))
            file, began = project.write("events.jsonl", "\n".join(lines)), time.monotonic()
            peak = _peak_memory(project.start("evaluate", file).process)
        rows.append([f"{size:,}", f"{time.monotonic() - began:.1f}", f"{peak / 1e6:.0f}"])
    print_table(["`evaluate`, rows", "Seconds", "Peak resident memory, MB"], rows)


def seed(bench, _):
    rows = []
    for size in (100_000, 1_000_000):
        with bench.project(PASSENGERS) as project:
            header = "id,class,age,sex,y"
            lines = [",".join(event.values()) for event in PASSENGERS.events(size, seed=1)]
            file = project.write("history.csv", "\n".join([header, *lines]))
            project.start("trainer").wait_for("Reading")
            began = time.monotonic()
            peak = _peak_memory(project.start("seed", file).process)
            drained(project, "trainer")
            seconds = time.monotonic() - began
            overlap = project.write("overlap.csv", "\n".join([header, *lines[-1000:]]))
            overlap_peak = _peak_memory(project.start("seed", overlap).process)
            drained(project, "trainer")
            assert project.json("model")["events"] == size
        megabytes = [f"{each / 1e6:.0f}" for each in (peak, overlap_peak)]
        rows.append([f"{size:,}", f"{seconds:.1f}", *megabytes])
    headings = ["Seconds until learned", "Peak resident MB", "Peak to skip 1,000 of them again"]
    print_table(["`seed`, rows", *headings], rows)


def _peak_memory(process):
    peak = 0
    while process.poll() is None:
        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.05)
    assert process.returncode == 0
    return peak


def demo(bench, repeats):
    seconds = []
    for _ in range(repeats):
        with bench.project(PASSENGERS) as project:
            project.env, began = {}, time.monotonic()
            running = project.start("demo").wait_for("\tclass=")
            seconds.append(time.monotonic() - began)
            running.stop()
    print_table(
        ["Demo, with Kafka downloaded", "Seconds"],
        [["To its first prediction", spread(seconds, ".1f")]],
    )
