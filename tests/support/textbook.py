"""Naive Bayes and AODE over categories, as in the papers. It imports nothing of the product."""

import json
from collections import Counter, defaultdict
from itertools import combinations, permutations
from math import exp, prod


class Textbook:
    def __init__(self, pairs=False, half_life=None, alpha=1):
        self.pairs, self.half_life, self.alpha = pairs, half_life, alpha
        self.n, self.events, self.values, self.now = Counter(), Counter(), defaultdict(Counter), 0

    def learn(self, x, y, time=0, sign=1):
        """`x` leaves out what is missing."""
        weight, self.now = sign * self._weight(time), max(self.now, time)
        self.events[y] += sign
        self.n[y,] += weight
        for name, value in x.items():
            self.values[name][value] += sign
            if not self.values[name][value]:
                del self.values[name][value]
            self.n[y, name] += weight
            self.n[y, name, value] += weight
        for (parent, v), (child, w) in permutations(x.items(), 2) if self.pairs else ():
            self.n[y, parent, v, child] += weight
            self.n[y, parent, v, child, w] += weight

    def probabilities(self, x):
        x = {name: value for name, value in x.items() if self.values[name][value]}
        joint = {y: (self._aode if self.pairs and x else self._naive)(x, y) for y in +self.events}
        if not any(joint.values()):
            joint = {y: self.n[y,] for y in joint}
        return _normalized(joint)

    def calibrated(self, x, terms, biases, **_):
        """By the formulas of docs/model.md, for up to five attributes that are never missing."""
        classes, unit = +self.events, self._weight(self.now)
        prior = {y: self.n[y,] / sum(self.n[c,] for c in classes) for y in classes}

        def shrunk(cell, expected, events):
            total = sum(self.n[c, *cell] for c in classes) + events * unit
            return {y: (self.n[y, *cell] + events * unit * expected[y]) / total for y in classes}

        alone = {name: shrunk((name, value), prior, 4) for name, value in x.items()}
        lifts = [(terms.get(f"{name}: value", 1), given, prior) for name, given in alone.items()]
        for p, q in combinations(sorted(x), 2) if self.pairs else ():
            expected = _normalized({y: alone[p][y] * alone[q][y] / prior[y] for y in classes})
            together = shrunk((p, x[p], q, x[q]), expected, 20)
            lifts.append((terms.get(json.dumps([p, q]), 0), together, expected))
        return _normalized(
            {
                y: exp(dict(biases).get(y, 0))
                * prior[y] ** terms.get("prior", 1)
                * prod((given[y] / expected[y]) ** weight for weight, given, expected in lifts)
                for y in classes
            }
        )

    def _naive(self, x, y):
        return self.n[y,] * prod(self._given((y,), name, value) for name, value in x.items())

    def _aode(self, x, y):
        classes = +self.events
        return sum(
            self._smooth(
                self.n[y, parent, v],
                sum(self.n[c, parent] for c in classes),
                len(classes) * self._distinct(parent),
            )
            * prod(
                self._given((y, parent, v), child, w) for child, w in x.items() if child != parent
            )
            for parent, v in x.items()
        )

    def _given(self, known, name, value):
        return self._smooth(self.n[*known, name, value], self.n[*known, name], self._distinct(name))

    def _smooth(self, count, total, cells):
        alpha = self.alpha * self._weight(self.now)
        return (count + alpha) / (total + alpha * cells) if total or alpha else 1 / cells

    def _distinct(self, name):
        return len(self.values[name])

    def _weight(self, time):
        return 2 ** (time / self.half_life) if self.half_life else 1


def _normalized(shares):
    return {y: share / sum(shares.values()) for y, share in shares.items()}
