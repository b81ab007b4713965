"""How soon an event has its prediction, and how soon a label shows in one."""

import time

import msgspec
import numpy as np
from confluent_kafka import Consumer, TopicPartition

from benchmarks.tables import print_table, spread
from benchmarks.targets import Target
from benchmarks.workloads import PARTITIONS, PASSENGERS

_SECONDS, _WARM_UP_EVENTS = 12, 3000
_TARGET = Target("Event to prediction at 1,000 a second: p99, ms", 50, is_ceiling=True)


def latency(bench, repeats):
    for _ in range(2):  # Java compiles the broker's code for transactions only after thousands
        _delays(bench)
    runs = [_delays(bench) for _ in range(repeats)]
    bench.reached[_TARGET] = np.median([np.percentile(events, 99) for events, _ in runs])
    rows = [
        [name, *(spread([np.percentile(run[at], share) for run in runs]) for share in (50, 99))]
        for at, name in enumerate(
            ["Event to committed prediction", "Label to first prediction that reflects it"]
        )
    ]
    print_table(["At 1,000 events and 1,000 labels a second", "Median, ms", "p99, ms"], rows)


def _delays(bench):
    labeled, unlabeled = bench.new_topic(), bench.new_topic()
    with bench.project(PASSENGERS, labeled=labeled, unlabeled=unlabeled) as project:
        for service in [project.start("trainer"), project.start("scorer")]:
            service.wait_for("Reading")
        reader = Consumer(bench.kafka.options | {"group.id": "unused", "enable.auto.commit": False})
        reader.assign(
            [TopicPartition(project.topic("predictions"), p, 0) for p in range(PARTITIONS)]
        )
        seen, end = [], time.time() + _SECONDS
        with (
            bench.feeding(labeled, PASSENGERS.events(None, seed=1)) as labels_sent,
            bench.feeding(unlabeled, PASSENGERS.events(None, seed=2)) as events_sent,
        ):
            while time.time() < end:
                if message := reader.poll(0.1):
                    seen.append((time.time(), message.value()))
        reader.close()
        labels = bench.kafka.read(labeled)

    times = np.array([at for at, _ in seen])
    predictions = [msgspec.json.decode(value) for _, value in seen]
    numbers = np.array([_number(prediction["id"]) for prediction in predictions])
    of_events = (times - np.array(events_sent)[numbers])[numbers >= _WARM_UP_EVENTS]
    versions = np.maximum.accumulate(
        [prediction["model"]["offsets"] for prediction in predictions]
    ).T.copy()
    of_labels = []
    for label in labels:
        first = np.searchsorted(versions[label.partition()], label.offset(), "right")
        if (number := _number(label.key().decode())) >= _WARM_UP_EVENTS and first < len(times):
            of_labels.append(times[first] - labels_sent[number])
    assert min(len(of_events), len(of_labels)) > 0.8 * (_SECONDS * 1000 - _WARM_UP_EVENTS)
    return of_events * 1000, np.array(of_labels) * 1000


def _number(event_id):
    return int(event_id.partition("-")[2])
