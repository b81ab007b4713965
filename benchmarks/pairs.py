"""Test-then-train with pairs of attributes, beside River's adaptive forest. No broker is used."""

import time
from statistics import geometric_mean, median, quantiles

from river.forest import ARFClassifier

from benchmarks.accuracy.columns import Columns
from benchmarks.accuracy.streams import streams
from benchmarks.tables import print_table
from stream_nb import NaiveBayes

EVENTS = 2000  # the forest slows as its trees grow, so the start of a stream favours it


def pairs(data, repeats):
    rows, ratios = [], []
    for stream in streams(data, more=[], only=None):
        if (columns := Columns(stream)).texts:
            continue
        xs = list(map(columns.values, stream.rows[:EVENTS]))
        kinds = dict.fromkeys(columns.categories, "category")
        kinds |= {name: _binned(name, xs) for name in columns.numbers}
        ours, theirs = [], []
        for _ in range(repeats):
            ours.append(_rate(NaiveBayes(attributes=kinds, model="aode"), xs, stream.labels))
            forest = ARFClassifier(nominal_attributes=columns.categories, seed=1)
            theirs.append(_rate(forest, xs, stream.labels))
        ratios.append(median(ours) / median(theirs))
        rates = (f"{median(rates):,.0f}" for rates in (ours, theirs))
        rows.append([stream.name, len(kinds), *rates, f"{ratios[-1]:.1f}"])
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(ratios):.1f}"])
    print_table(["Stream", "Attributes", "Pairs, events a second", "Forest", "Ratio"], rows)


def _binned(name, xs):
    edges = quantiles((x[name] for x in xs if name in x), n=8)
    return {"kind": "number", "bins": sorted(set(edges))}


def _rate(model, xs, labels):
    began = time.process_time()
    for x, label in zip(xs, labels):
        model.predict_proba_one(x)
        model.learn_one(x, label)
    return len(xs) / (time.process_time() - began)
