"""What a half-life costs the trainer."""

from dataclasses import replace
from statistics import median

from benchmarks.contenders import Contender
from benchmarks.tables import print_table, spread
from benchmarks.targets import Target
from benchmarks.throughput import take_turns
from benchmarks.workloads import PASSENGERS

_NEW_YEAR_2020 = 1_577_836_800


def _timed(chance, number):
    return PASSENGERS.draw(chance, number) | {"at": _NEW_YEAR_2020 + number}


def _fading(name, half_life, time, draw, partitions):
    """Each event is one unit of time after the last."""
    return replace(
        PASSENGERS,
        name=name,
        draw=draw,
        backlog=1_000_000,
        settings={"half_life": half_life, "time": time},
        partitions=partitions,
    )


FADING = (
    _fading("half-life of 30 events, one partition", 30, "@row", PASSENGERS.draw, 1),
    _fading("half-life of 30 s by `time`, three partitions", "30s", "at", _timed, 3),
)


def forgetting(bench, repeats):
    contenders = [Contender(each, "test-then-train", "confluent") for each in (PASSENGERS, *FADING)]
    plain, *others = take_turns(bench, repeats, contenders).values()
    rows = [["no half-life, three partitions", spread(plain), ""]]
    for workload, rates in zip(FADING, others):
        share = median(rates) / median(plain)
        bench.reached[Target(f"Trainer ÷ the plain trainer: {workload.name}", 1 / 3)] = share
        rows.append([workload.name, spread(rates), f"{share:.2f}"])
    print_table(["Trainer, on passengers", "Events a second", "Share kept"], rows)
