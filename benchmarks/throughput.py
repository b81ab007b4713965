"""Events a second through Kafka, beside the peers and the clients' limits."""

import sys
from statistics import median

from benchmarks.contenders import Contender
from benchmarks.programs import Missing
from benchmarks.tables import print_table, spread
from benchmarks.targets import Target
from benchmarks.workloads import BINNED, GAUSSIAN, PASSENGERS, TEXT, WIDE

READY_MADE = Contender(PASSENGERS, "ready-made", "confluent", "")
COPY = Contender(PASSENGERS, "copy", "confluent", "")
DICTS = Contender(PASSENGERS, "score", "confluent", "Dicts")
TARGETS = {
    READY_MADE: Target("Passenger scorer ÷ the loop that writes a ready-made prediction", 0.7),
    COPY: Target("Passenger scorer ÷ the loop that copies events", 0.5),
    DICTS: Target("Passenger scorer ÷ the hand-written loop over dicts", 3),
}

RACES = {
    "scorer": [
        Contender(PASSENGERS, "score", "confluent"),
        READY_MADE,
        COPY,
        DICTS,
        Contender(PASSENGERS, "score", "streams", "java"),
        Contender(PASSENGERS, "score", "confluent", "vowpal"),
        Contender(PASSENGERS, "score", "confluent", "RiverMany"),
        Contender(PASSENGERS, "score", "confluent", "river"),
        Contender(PASSENGERS, "score", "quix", "river"),
    ],
    "kafka-python": [
        Contender(PASSENGERS, "score", "kafka_python"),
        Contender(PASSENGERS, "copy", "kafka_python", ""),
        Contender(PASSENGERS, "score", "kafka_python", "river"),
    ],
    "trainer": [
        Contender(PASSENGERS, "test-then-train", "confluent"),
        Contender(PASSENGERS, "test-then-train", "confluent", "river"),
        Contender(PASSENGERS, "test-then-train", "quix", "river"),
        Contender(PASSENGERS, "learn", "confluent", "river"),
    ],
    **{
        name: [Contender(workload, "score", "confluent", model) for model in ("stream-nb", "river")]
        for name, workload in {
            "binned": BINNED,
            "gaussian": GAUSSIAN,
            "wide": WIDE,
            "text": TEXT,
        }.items()
    },
}


def take_turns(bench, repeats, contenders):
    """Each one's rates. They take turns, so that a slow spell hits them alike."""
    contenders = [contender for contender in contenders if _checked(bench, contender)]
    rates = {contender: [] for contender in contenders}
    for turn in range(repeats):
        print(f"{contenders[0].workload.name}: turn {turn + 1} of {repeats}", file=sys.stderr)
        for contender in contenders:
            rates[contender].append(contender.rate(bench))
    return rates


def race(bench, repeats, contenders, targets=TARGETS):
    """The first contender is ours."""
    rates = take_turns(bench, repeats, contenders)
    ratios = {c: median(rates[contenders[0]]) / median(r) for c, r in rates.items()}
    bench.reached |= {targets[c]: ratio for c, ratio in ratios.items() if c in targets}
    print_table(
        ["Workload", "Task", "Who", "Client", "Events a second", "Ours ÷ this"],
        (
            [c.workload.name, c.task, c.who, c.client, spread(r), f"{ratios[c]:,.2f}"]
            for c, r in rates.items()
        ),
    )


def _checked(bench, contender):
    try:
        contender.check(bench)
    except Missing as why:
        print(f"Leaving out {contender.who} on {contender.client}: {why}.\n")
        return False
    return True
