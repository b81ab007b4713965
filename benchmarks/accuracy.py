"""The accuracy benchmark: `./run accuracy [--data DIR]`. Run nothing else meanwhile.

Bins and settings are chosen on a prefix, as `init` and `evaluate --compare` would. Everyone
then goes test-then-train through the whole stream, and is graded on what follows the prefix.
"""

import argparse
import math
import sys
import timeit
from collections import Counter
from pathlib import Path
from statistics import mean

from river import dummy, forest, naive_bayes, tree
from stream_nb.offline.trial.comparison import compare

from benchmarks.streams import streams
from benchmarks.tables import print_table
from stream_nb import NaiveBayes
from stream_nb.formats.parser import BatchParser
from stream_nb.formats.reader import EventReader
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.proposal import propose
from stream_nb.offline.trial.sample import take_sample
from stream_nb.quality.grader import SMALLEST_PROBABILITY

PREFIX_SHARE, LONGEST_PREFIX = 4, 5000  # a quarter of the stream, up to so many events
BATCH = 1000  # as in the scorer
CHOSEN, TREE, FOREST = "**Chosen**", "Hoeffding tree", "Forest"


class LastLabel:
    last = None

    def learn_one(self, _, y):
        self.last = y

    def predict_proba_one(self, _):
        return {} if self.last is None else {self.last: 1.0}


class RiverBayes:
    """River has no Naive Bayes for mixed attributes, so it gets our bins as categories."""

    def __init__(self, schema):
        self._reader, self._model = EventReader(schema), naive_bayes.CategoricalNB(1)

    def learn_one(self, x, y):
        self._model.learn_one(self._read(x), y)

    def predict_proba_one(self, x):
        return self._model.predict_proba_one(self._read(x))

    def _read(self, x):
        return {name: v for name, v in self._reader.values(x).items() if v is not None}


def contenders(prefix):
    """The chosen schema, and everyone by name."""
    sample = take_sample(((n, event, event["y"]) for n, event in enumerate(prefix, 1)), "y")
    proposed = Schema(label="y", attributes=propose(sample).attributes)
    ranked = sorted(compare(proposed, Scoring(), prefix), key=lambda trial: trial.loss)
    plain = [trial for trial in ranked if not trial.schema.half_life]
    binned = max(plain, key=lambda trial: trial.rebinned).schema

    def ours(trials, model=None):
        schema = next((t for t in trials if model in (None, t.schema.model)), trials[0]).schema
        return NaiveBayes._around(Model(schema), Scoring())

    words = [name for event in prefix for name, raw in event.items() if isinstance(raw, str)]
    nominal = sorted(set(words) - {"y"})
    return ranked[0], {
        CHOSEN: ours(ranked),
        "Plain": ours(plain, "naive-bayes"),
        "Pairs": ours(plain, "aode"),
        "River NB": RiverBayes(binned),
        TREE: tree.HoeffdingTreeClassifier(nominal_attributes=nominal),
        FOREST: forest.ARFClassifier(nominal_attributes=nominal, seed=1),
        "Majority": dummy.PriorClassifier(),
        "Last label": LastLabel(),
    }


def test_then_train(model, examples, ungraded):
    sums, began = Counter(), timeit.default_timer()
    for number, (x, y) in enumerate(examples):
        answer = model.predict_proba_one(x)
        model.learn_one(x, y)
        if number >= ungraded:
            sums["accuracy"] += 100 * (max(sorted(answer), key=answer.get, default=None) == y)
            sums["log loss"] -= math.log(max(answer.get(y, 0), SMALLEST_PROBABILITY))
    means = {name: total / (len(examples) - ungraded) for name, total in sums.items()}
    return means | {"speed": len(examples) / (timeit.default_timer() - began)}


def scoring_speeds(schema, models, xs):
    """Events a second, without learning: our batch path with its parsing, and the forest."""
    reader, model = BatchParser(schema), models[CHOSEN]._model
    scores = model.score(reader.batch(xs), 1.0).probabilities[:, 0]
    singly = [next(iter(models[CHOSEN].predict_proba_one(x).values())) for x in xs]
    assert max(abs(scores - singly)) < 1e-9
    runs = (
        lambda: model.score(reader.batch(xs), 1.0),
        lambda: list(map(models[FOREST].predict_proba_one, xs)),
    )
    return [len(xs) / sorted(timeit.repeat(run, repeat=5, number=1))[2] for run in runs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="see docs/performance.md")
    parser.add_argument("more", nargs="*", metavar="FILE:LABEL", help="further CSV files")
    args, results, choices = parser.parse_args(), {}, []
    for name, events in streams(args.data, args.more):
        print(f"{name}: {len(events):,} events", file=sys.stderr)
        prefix = min(LONGEST_PREFIX, len(events) // PREFIX_SHARE)
        best, models = contenders(events[:prefix])
        examples = [({k: v for k, v in e.items() if k != "y"}, e["y"]) for e in events]
        results[name] = {who: test_then_train(m, examples, prefix) for who, m in models.items()}
        ours, theirs = scoring_speeds(best.schema, models, [x for x, _ in examples[-BATCH:]])
        half_life = f", half-life {best.schema.half_life:g}" if best.schema.half_life else ""
        ratios = (ours / theirs, ours / results[name][FOREST]["speed"])
        speeds = (f"{ours:,.0f}", f"{theirs:,.0f}", *(f"{ratio:.1f}" for ratio in ratios))
        choices.append([name, f"{len(events):,}", best.schema.model + half_life, *speeds])

    for title, figure, form in (
        ("Accuracy, %", "accuracy", ".1f"),
        ("Log loss", "log loss", ".3f"),
        ("Test-then-train, events a second", "speed", ",.0f"),
    ):
        rows = {name: [r[figure] for r in found.values()] for name, found in results.items()}
        rows["mean"] = list(map(mean, zip(*rows.values())))
        cells = ([name, *(f"{x:{form}}" for x in row)] for name, row in rows.items())
        print_table([title, *models], cells)
    heads = ["Our batches", FOREST, "Ours ÷ forest", "Ours ÷ forest that also learns"]
    print_table(["Scored a second", "Events", "Chosen", *heads], choices)
    wins = sum(r[CHOSEN]["accuracy"] > r[TREE]["accuracy"] for r in results.values())
    print(f"Ahead of the Hoeffding tree on {wins} of {len(results)} streams.")


if __name__ == "__main__":
    main()
