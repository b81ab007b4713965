"""The classifier alone, one event at a time, beside River's."""

import time
from statistics import median

from river.naive_bayes import CategoricalNB

from benchmarks.tables import print_table, spread
from benchmarks.workloads import PASSENGERS
from stream_nb import NaiveBayes


def library(_, repeats):
    events = list(PASSENGERS.events(20_000, seed=1))
    xs = [{name: event[name] for name in PASSENGERS.attributes} for event in events]
    arguments = {"learn_one": (xs, [event["y"] for event in events]), "predict_proba_one": (xs,)}
    kinds = (NaiveBayes, CategoricalNB)
    micros = {(method, kind): [] for method in arguments for kind in kinds}
    for _ in range(repeats):
        answers = []
        for kind in kinds:
            model = kind(alpha=1)
            for method, columns in arguments.items():
                began = time.perf_counter()
                results = list(map(getattr(model, method), *columns))
                micros[method, kind].append((time.perf_counter() - began) / len(xs) * 1e6)
            answers.append([result["yes"] for result in results])
        assert max(abs(ours - theirs) for ours, theirs in zip(*answers)) < 1e-9
    rows = []
    for method in arguments:
        ours, theirs = (micros[method, kind] for kind in kinds)
        ratio = median(theirs) / median(ours)
        rows.append([f"`{method}`", spread(ours, ".2f"), spread(theirs, ".2f"), f"{ratio:.2f}"])
    print_table(["Library", "stream-nb, µs", "River, µs", "River ÷ ours"], rows)
