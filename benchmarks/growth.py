"""What must not grow: time with the model's width, memory with events, restarts with age."""

import sys
import time
from itertools import islice
from statistics import median

import psutil

from benchmarks.tables import print_table, spread
from benchmarks.workloads import NARROW, PASSENGERS, WIDE
from tests.support import eventually

# A trainer that commits as often as it can, to age a model topic quickly.
_HASTY = (
    "from stream_nb_consumers import trainer; from stream_nb_consumers.cli.main import main; "
    "trainer.Trainer.pace = 0; main()"
)


def width(bench, repeats):
    micros = {NARROW: [], WIDE: []}
    for _ in range(repeats):
        for workload, samples in micros.items():
            bench.send(labeled := bench.new_topic(), workload.events(workload.training, seed=1))
            topics = {"labeled": labeled, "unlabeled": bench.filled(workload, workload.backlog)}
            with bench.project(workload, **topics) as project:
                project.start("trainer")
                eventually(lambda: bench.committed(project.topic("model.trainer")) == 100_000)
                with bench.feeding(labeled, workload.events(None, seed=3)):
                    rate = bench.rate(
                        project.start("scorer"), project.topic("scorer"), workload.backlog
                    )
                samples.append(1e6 / rate)
    print_table(
        ["Scoring while the trainer learns 1,000 a second", "µs an event", "Ratio"],
        (
            [w.name, spread(s, ".1f"), f"{median(s) / median(micros[NARROW]):.2f}"]
            for w, s in micros.items()
        ),
    )


def memory(bench, _):
    topic, rows = bench.new_topic(compression_type="lz4"), []
    bench.send(topic, PASSENGERS.events(10_000_000, seed=2))
    with bench.project(PASSENGERS, labeled=topic, unlabeled=bench.new_topic()) as project:
        rows.append(
            ["Trainer", *_peaks(bench, project.start("trainer"), project.topic("model.trainer"))]
        )
    with bench.project(PASSENGERS, unlabeled=topic, model=bench.trained(PASSENGERS)) as project:
        rows.append(["Scorer", *_peaks(bench, project.start("scorer"), project.topic("scorer"))])
    print_table(["Peak resident memory, MB", "To 1 million events", "To 10 million"], rows)


def _peaks(bench, service, group):
    process, peak = psutil.Process(service.process.pid), 0
    for events in (1_000_000, 10_000_000):
        while bench.committed(group) < events:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        yield round(peak / 1e6)


def restart(bench, repeats):
    labeled, rows = bench.new_topic(), []
    events, commits = NARROW.events(None, seed=1), 0
    with bench.project(NARROW, labeled=labeled) as project:
        model, group = project.topic("model"), project.topic("model.trainer")
        for wanted in (300, 3000):
            trainer = project.start("trainer", program=(sys.executable, "-c", _HASTY))
            while commits < wanted:
                commits += 1
                bench.send(labeled, islice(events, 30))
                eventually(lambda n=30 * commits: bench.committed(group) == n, pause=0.002)
            trainer.stop()
            eventually(lambda: sum(len(r.value()) for r in bench.kafka.read(model)) < 1.2 * 2**20)
            seconds = [_seconds_to_ready(project) for _ in range(repeats)]
            rows.append(
                [f"{commits:,}", f"{len(bench.kafka.read(model)):,}", spread(seconds, ".2f")]
            )
    print_table(["Restart after commits", "Records in the model topic", "Seconds to ready"], rows)


def _seconds_to_ready(project):
    began = time.monotonic()
    trainer = project.start("trainer").wait_for("Reading")
    seconds = time.monotonic() - began
    trainer.stop()
    return seconds
