"""The services on embeddings, beside a loop that only decodes them and writes a prediction."""

import numpy as np

from benchmarks.contenders import Contender
from benchmarks.targets import Target
from benchmarks.throughput import race
from benchmarks.workloads import Workload

SIZE, CLASSES = 384, 77
_MEANS = np.random.default_rng(0).normal(0, 0.02, (CLASSES, SIZE))


def _draw(chance, number):
    label, noise = chance.randrange(CLASSES), np.random.default_rng(number).normal(0, 0.05, SIZE)
    return {"embedding": (_MEANS[label] + noise).round(5).tolist(), "y": f"intent_{label}"}


VECTORS = Workload(
    f"{SIZE} dimensions, {CLASSES} classes",
    {"embedding": {"kind": "vector", "size": SIZE}},
    _draw,
    training=5000,
    backlog=250_000,
    calibrate=True,
)


def vectors(bench, repeats):
    limit = Contender(VECTORS, "decode", "confluent", "")
    for who, task in (("Scorer", "score"), ("Trainer", "test-then-train")):
        targets = {limit: Target(f"{who} of vectors ÷ only decoding them", 0.7)}
        race(bench, repeats, [Contender(VECTORS, task, "confluent"), limit], targets)
