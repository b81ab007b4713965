"""How long a user waits: after a crash, for `evaluate`, and for the demo."""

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
            file, began, peak = project.write("events.jsonl", "\n".join(lines)), time.monotonic(), 0
            process = project.start("evaluate", file).process
            while process.poll() is None:
                peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                time.sleep(0.05)
            assert process.returncode == 0
        rows.append([f"{size:,}", f"{time.monotonic() - began:.1f}", f"{peak / 1e6:.0f}"])
    print_table(["`evaluate`, rows", "Seconds", "Peak resident memory, MB"], rows)


def demo(bench, repeats):
    seconds = []
    for _ in range(repeats):
        with bench.project(PASSENGERS) as project:
            project.env, began = {}, time.monotonic()
            running = project.start("demo").wait_for("p1001\t")
            seconds.append(time.monotonic() - began)
            running.stop()
    print_table(
        ["Demo, with Kafka downloaded", "Seconds"],
        [["To its first prediction", spread(seconds, ".1f")]],
    )
