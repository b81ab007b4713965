"""The scorer on the settings that `init` chooses for real data, beside Vowpal Wabbit."""

import csv
import json
import tomllib
from contextlib import suppress

from benchmarks.contenders import Contender
from benchmarks.targets import Target
from benchmarks.throughput import race
from benchmarks.workloads import Workload
from stream_nb.common.values import canonical
from tests.support.project import Project

FILES = {"telco": ("churn", 400_000), "banking": ("category", 150_000)}
"""Each one's label, and a backlog that outlasts the timing."""


def chosen(bench, repeats):
    for name, (label, backlog) in FILES.items():
        if not (bench.data and (path := bench.data / f"{name}.csv").exists()):
            print(f"Leaving out {name}: --data has no {name}.csv.\n")
            continue
        printed = Project(bench.folder, None).run("init", path.resolve(), "--label", label).stdout
        workload = workload_of(path, tomllib.loads(printed), backlog)
        peer = Contender(workload, "score", "confluent", "vowpal")
        targets = {peer: Target(f"Scorer ÷ Vowpal Wabbit: {name}", 1)}
        race(bench, repeats, [Contender(workload, "score", "confluent"), peer], targets)


def workload_of(path, config, backlog):
    """It learns each row of the file once. The backlog is the same rows, over and over."""
    label, attributes = config["label"], config["attributes"]
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            {name: _typed(row[name]) for name in attributes} | {"y": canonical(row[label])}
            for row in csv.DictReader(file)
        ]
    own = ("name", "label", "id", "attributes", "calibrate")
    return Workload(
        path.stem,
        attributes,
        lambda _, number: rows[number % len(rows)],
        len(rows),
        backlog,
        config.get("calibrate", False),
        settings={name: value for name, value in config.items() if name not in own},
    )


def _typed(cell):
    """As a program would send it: a number as a number, and an empty cell as null."""
    with suppress(ValueError):
        if isinstance(number := json.loads(cell), int | float):
            return number
    return cell if cell.strip() not in ("", "NA") else None
