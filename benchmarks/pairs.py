"""Test-then-train with pairs of attributes, beside River's adaptive forest. No broker is used."""

import json
import time
from collections import deque
from statistics import geometric_mean, quantiles

from river.forest import ARFClassifier

from benchmarks.accuracy.columns import Columns
from benchmarks.accuracy.streams import streams
from benchmarks.tables import print_table
from benchmarks.targets import Target
from consumers.trainer import Trainer
from stream_nb import NaiveBayes
from stream_nb.service.settings import Settings
from tests.support.driver import Driver

WORST, MEAN = (
    Target(f"Trainer with pairs ÷ River's forest, on the {which} stream", bound)
    for which, bound in (("worst", 1), ("mean", 5))
)


def pairs(bench, _):
    rows, ratios = [], []
    for stream in streams(bench.data, more=[], only=None):
        if (columns := Columns(stream)).texts:
            continue
        xs, ys = list(map(columns.values, stream.rows)), stream.labels
        kinds = dict.fromkeys(columns.categories, "category")
        kinds |= {name: _binned(name, xs[: stream.quarter]) for name in columns.numbers}
        forest = _one_by_one(ARFClassifier(nominal_attributes=columns.categories, seed=1), xs, ys)
        library = _one_by_one(NaiveBayes(attributes=kinds, model="aode", calibrate=False), xs, ys)
        ratios.append((forest / _trainer(kinds, xs, ys), forest / library))
        rows.append([stream.name, len(kinds), f"{len(xs) / forest:,.0f}", *_shown(ratios[-1])])
    rows.append(["Geometric mean", "", "", *_shown(map(geometric_mean, zip(*ratios)))])
    ours = [trainer for trainer, _ in ratios]
    bench.reached |= {WORST: min(ours), MEAN: geometric_mean(ours)}
    print_table(
        ["Stream", "Attributes", "Forest, events a second", "Trainer ÷ this", "Python ÷ this"], rows
    )


def _binned(name, xs):
    edges = quantiles((x[name] for x in xs if name in x), n=8)
    return {"kind": "number", "bins": sorted(set(edges))}


def _one_by_one(model, xs, ys):
    began = time.process_time()
    for x, y in zip(xs, ys):
        model.predict_proba_one(x)
        model.learn_one(x, y)
    return time.process_time() - began


def _trainer(kinds, xs, ys):
    """From the events' bytes to those of the model topic."""
    events = [json.dumps(x | {"y": y}).encode() for x, y in zip(xs, ys)]
    driver = Driver(Settings(label="y", attributes=kinds, model="aode", calibrate=False))
    began = time.process_time()
    deque(driver.drain(driver.step(Trainer), events), maxlen=0)
    seconds = time.process_time() - began
    assert driver.store().model.counts.events == len(events)
    return seconds


def _shown(ratios):
    return [f"{ratio:.1f}" for ratio in ratios]
