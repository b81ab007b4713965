"""The classifier alone, one event at a time beside River's, and on data frames."""

import time
from statistics import median

import pandas as pd
from river.naive_bayes import CategoricalNB

from benchmarks.tables import print_table, spread
from benchmarks.workloads import PASSENGERS
from stream_nb import NaiveBayes


def library(_, repeats):
    one_at_a_time(repeats)
    data_frames(repeats)


def data_frames(repeats, size=500_000):
    """Rows for each second of CPU time, by the dtype of the columns."""
    frame = pd.DataFrame(PASSENGERS.events(size, seed=1))[[*PASSENGERS.attributes, "y"]]
    rows = []
    for dtype in ("str", "category", "object"):
        X = frame.astype(dtype)
        y = X.pop("y")
        arguments = {"learn_many": (X, y), "predict_proba_many": (X,), "predict_many": (X,)}
        rates = {method: [] for method in arguments}
        for _ in range(repeats):
            model = NaiveBayes(calibrate=False)
            for method, given in arguments.items():
                began = time.process_time()
                result = getattr(model, method)(*given)
                rates[method].append(size / (time.process_time() - began))
            assert model.class_counts == y.value_counts().to_dict()
            assert result[:500].tolist() == list(map(model.predict_one, X[:500].to_dict("records")))
        rows.append([f"`{dtype}`", *map(spread, rates.values())])
    print_table(["Columns", *(f"`{method}`, rows/s" for method in rates)], rows)


def one_at_a_time(repeats):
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
                began = time.process_time()
                results = list(map(getattr(model, method), *columns))
                micros[method, kind].append((time.process_time() - began) / len(xs) * 1e6)
            answers.append([result["yes"] for result in results])
        assert max(abs(ours - theirs) for ours, theirs in zip(*answers)) < 1e-9
    rows = []
    for method in arguments:
        ours, theirs = (micros[method, kind] for kind in kinds)
        ratio = median(theirs) / median(ours)
        rows.append([f"`{method}`", spread(ours, ".2f"), spread(theirs, ".2f"), f"{ratio:.2f}"])
    print_table(["Library", "stream-nb, µs", "River, µs", "River ÷ ours"], rows)
