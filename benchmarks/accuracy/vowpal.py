"""Vowpal Wabbit's logistic regression, with the best of a grid of settings on the first quarter.

It is told the classes in advance, which it needs for one-against-all.
"""

import re
from bisect import bisect_right
from itertools import product
from typing import NamedTuple

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.accuracy.columns import Columns
from benchmarks.accuracy.grading import Run, grade

_RATES = (0.03, 0.1, 0.3, 1, 3, 10, 30)
_NUMBERS = ("scaled", "binned", "scaled and binned")
_BINS = 16
_FARTHEST = 5  # standard deviations: one outlier would else shrink every later step
_BITS = 22  # the default of 18 is crowded by word pairs for each of many classes


class Settings(NamedTuple):
    numbers: str | None
    quadratic: bool
    ngrams: int
    rate: float

    def __str__(self):
        parts = [f"rate {self.rate:g}", self.numbers and f"numbers {self.numbers}"]
        parts += [self.quadratic and "quadratic", self.ngrams > 1 and "word pairs"]
        return ", ".join(filter(None, parts))


def vowpal_wabbit(stream):
    if stream.has_embeddings:  # `Columns` would take their numbers for words.
        return None
    columns, classes = Columns(stream), sorted(set(stream.labels))
    xs = list(map(columns.values, stream.rows))
    first, labels = xs[: stream.quarter], stream.labels[: stream.quarter]
    writer, ways = LineWriter(columns, first), _NUMBERS if columns.numbers else [None]
    lines = {way: [writer.line(x, way) for x in first] for way in ways}

    def loss(settings):
        answers = _test_then_train(settings, lines[settings.numbers], stream, classes)
        return grade(answers, labels).log_loss

    quadratic = (False, True) if columns.numbers or columns.categories else [False]
    grid = product(ways, quadratic, (1, 2) if columns.texts else [1], _RATES)
    best = min(map(Settings._make, grid), key=loss)
    every_line = [writer.line(x, best.numbers) for x in xs]
    return Run(_test_then_train(best, every_line, stream, classes), str(best))


class LineWriter:
    """Writes events in its text format: a table's values in namespace `a`, and words in `t`."""

    def __init__(self, columns, first):
        self._columns, self._scales, self._edges, self._codes = columns, {}, {}, {}
        for name in columns.numbers:
            values = np.array([x[name] for x in first if name in x])
            self._scales[name] = values.mean(), values.std() or 1.0
            self._edges[name] = sorted(set(np.quantile(values, np.arange(1, _BINS) / _BINS)))

    def line(self, x, numbers):
        table = [self._code(name, x.get(name)) for name in self._columns.categories]
        for name in self._columns.numbers:
            if name not in x:
                table.append(self._code(name, None))
                continue
            if "scaled" in numbers:
                mean, deviation = self._scales[name]
                scaled = max(-_FARTHEST, min(_FARTHEST, (x[name] - mean) / deviation))
                table.append(f"{self._code(name)}:{scaled:.5f}")
            if "binned" in numbers:
                table.append(self._code(name, bisect_right(self._edges[name], x[name])))
        text = " ".join(x.get(name, "") for name in self._columns.texts)
        words = [self._code(None, word) for word in re.findall(r"\w+", text.lower())]
        return f"|a {' '.join(table)} |t {' '.join(words)}"

    def _code(self, *feature):
        """Spaces, colons and bars mean something in the format, so features get plain names."""
        return self._codes.setdefault(feature, f"f{len(self._codes)}")


def _test_then_train(settings, lines, stream, classes):
    two = len(classes) == 2
    options = [
        f"--quiet --loss_function logistic -b {_BITS} --learning_rate {settings.rate}",
        "--link logistic" if two else f"--oaa {len(classes)} --probabilities",
        "--quadratic aa" if settings.quadratic else "",
        f"--ngram t{settings.ngrams}" if settings.ngrams > 1 else "",
    ]
    targets = dict(zip(classes, (-1, 1) if two else range(1, len(classes) + 1)))
    model, answers = Workspace(arg_list=" ".join(options).split()), []
    for row, arrived in stream.turns(len(lines)):
        for earlier in arrived:
            model.learn(f"{targets[stream.labels[earlier]]} {lines[earlier]}")
        answer = model.predict(lines[row])
        answers.append(dict(zip(classes, (1 - answer, answer) if two else answer)))
    model.finish()
    return answers
