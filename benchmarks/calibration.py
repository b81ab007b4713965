"""What `calibrate = true` costs the scorer and the trainer, on the same events and counts."""

from dataclasses import replace
from statistics import median

from benchmarks.contenders import Contender
from benchmarks.tables import print_table, spread
from benchmarks.throughput import take_turns
from benchmarks.workloads import BINNED, HISTOGRAM, PASSENGERS, TEXT

WORKLOADS = (PASSENGERS, BINNED, HISTOGRAM, TEXT)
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
