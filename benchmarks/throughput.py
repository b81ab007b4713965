"""Events a second through Kafka, beside the peers and the clients' limits."""

import sys
from statistics import median

from benchmarks.contenders import Contender
from benchmarks.tables import print_table, spread
from benchmarks.workloads import BINNED, GAUSSIAN, PASSENGERS, TEXT, WIDE

_LOOPS = {"confluent": "confluent-kafka", "kafka_python": "kafka-python", "quix": "Quix Streams"}
_MODELS = {"stream-nb": "**stream-nb**", "river": "River", "Dicts": "Plain dicts", "": "The limit"}

RACES = {
    "scorer": [
        Contender(PASSENGERS, "score", "confluent"),
        Contender(PASSENGERS, "copy", "confluent", ""),
        Contender(PASSENGERS, "score", "confluent", "river"),
        Contender(PASSENGERS, "score", "quix", "river"),
        Contender(PASSENGERS, "score", "confluent", "Dicts"),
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
    for contender in contenders:
        contender.check(bench)
    rates = {contender: [] for contender in contenders}
    for turn in range(repeats):
        print(f"{contenders[0].workload.name}: turn {turn + 1} of {repeats}", file=sys.stderr)
        for contender in contenders:
            rates[contender].append(contender.rate(bench))
    return rates


def race(bench, repeats, contenders):
    """The first contender is ours."""
    rates = take_turns(bench, repeats, contenders)
    ours = median(rates[contenders[0]])
    print_table(
        ["Workload", "Task", "Who", "Client", "Events a second", "Ours ÷ this"],
        (
            [
                c.workload.name,
                c.task,
                _MODELS[c.model],
                _LOOPS[c.loop],
                spread(r),
                f"{ours / median(r):,.2f}",
            ]
            for c, r in rates.items()
        ),
    )
