"""The services on the settings that `init` chooses for real data, beside Vowpal Wabbit."""

import csv
import json
import tomllib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.accuracy.ours import command
from benchmarks.contenders import Contender
from benchmarks.targets import Target
from benchmarks.throughput import race
from benchmarks.workloads import PARTITIONS, Workload
from stream_nb.common.times import ROW_NUMBER
from stream_nb.common.values import canonical

SCORED = {"telco": ("churn", 400_000), "banking": ("category", 150_000)}
LEARNED = {
    "adult": ("income", 600_000),
    "banking": ("category", 400_000),
    "electricity": ("class", 900_000),
}
"""Each file's label, and a backlog that outlasts the timing."""
_COUNTER = "counter"
"""A field that numbers the events. Unlike `@row`, it means the same to every release."""
_NOT_COUNTING = ("half_life", "time", "trees")


def chosen(bench, repeats):
    for workload in chosen_workloads(bench, SCORED):
        peer = Contender(workload, "score", "confluent", "vowpal")
        targets = {peer: Target(f"Scorer ÷ Vowpal Wabbit: {workload.name}", 1)}
        race(bench, repeats, [Contender(workload, "score", "confluent"), peer], targets)


def learning(bench, repeats):
    """The trainer, beside Vowpal Wabbit when it only learns, and beside its own bare counts."""
    for workload in chosen_workloads(bench, LEARNED):
        workload = replace(workload, warm_up=5.0)  # A new model is fitted often at first.
        counting = {k: v for k, v in workload.settings.items() if k not in _NOT_COUNTING}
        bare = replace(workload, name="its bare counts", calibrate=False, settings=counting)
        ours, plain = (Contender(each, "test-then-train", "confluent") for each in (workload, bare))
        peer = Contender(workload, "learn", "confluent", "vowpal")
        share = 0.5 if "half_life" in workload.settings else 1
        targets = {
            peer: Target(f"Trainer ÷ Vowpal Wabbit: {workload.name}", share),
            plain: Target(f"Trainer ÷ its bare counts: {workload.name}", 1 / 3),
        }
        race(bench, repeats, [ours, peer, plain], targets)


def chosen_workloads(bench, files):
    for name, (label, backlog) in files.items():
        if path := data_file(bench, name):
            printed = command(bench.folder, "init", path.resolve(), "--label", label)
            yield workload_of(path, tomllib.loads(printed), backlog)


def fixed_workloads(bench, **backlogs):
    """On the settings in `settings/`, which spare the wait for `init`."""
    for name, backlog in backlogs.items():
        if path := data_file(bench, name):
            config = Path(__file__).with_name("settings") / f"{name}.toml"
            yield workload_of(path, tomllib.loads(config.read_text()), backlog)


def data_file(bench, name):
    if bench.data and (path := bench.data / f"{name}.csv").exists():
        return path
    print(f"Leaving out {name}: --data has no {name}.csv.\n")
    return None


def workload_of(path, config, backlog):
    """It learns each row of the file once. The backlog is the same rows, over and over."""
    label, attributes = config["label"], config["attributes"]
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            {name: _typed(row[name]) for name in attributes} | {"y": canonical(row[label])}
            for row in csv.DictReader(file)
        ]
    numbered = config.get("time") == _COUNTER
    own = ("name", "label", "label_spellings", "id", "attributes", "calibrate")
    return Workload(
        path.stem,
        attributes,
        lambda _, number: rows[number % len(rows)] | ({_COUNTER: number + 1} if numbered else {}),
        len(rows),
        backlog,
        config.get("calibrate", True),
        settings={name: value for name, value in config.items() if name not in own},
        # An event's offset is its row only in a topic of one partition.
        partitions=1 if config.get("time") == ROW_NUMBER else PARTITIONS,
    )


def _typed(cell):
    """As a program would send it: a number as a number, and an empty cell as null."""
    with suppress(ValueError):
        if isinstance(number := json.loads(cell), int | float):
            return number
    return cell if cell.strip() not in ("", "NA") else None
