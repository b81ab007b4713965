"""Naive Bayes and AODE over categories, as in the papers. It imports nothing of the product."""

import json
from collections import Counter, defaultdict
from itertools import combinations, permutations
from math import exp, prod


class Textbook:
    def __init__(self, pairs=False, half_life=None, alpha=1):
        self.pairs, self.half_life, self.alpha = pairs, half_life, alpha
        self.lifetime = Textbook(pairs) if half_life else self
        self.n, self.events, self.values, self.now = Counter(), Counter(), defaultdict(Counter), 0

    def learn(self, x, y, time=0, sign=1):
        """`x` leaves out what is missing."""
        if self.half_life:
            self.lifetime.learn(x, y, sign=sign)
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

    def calibrated(self, x, terms, biases, legacy=True, **_):
        """By the formulas of docs/model.md, for up to five attributes that are never missing."""
        classes, base = +self.events, self if legacy else self.lifetime
        total = sum(base.n[c,] for c in classes)
        shares = {y: base.n[y,] / total for y in classes}
        prior = (
            shares if legacy else {y: (base.n[y,] + 1) / (total + len(classes)) for y in classes}
        )
        start = 1 if base is self else 0.5
        lifts = base._lifts(x, shares, terms, start, "")
        if base is not self:
            lately = self._shrunk((), shares, 4)
            lifts += [(terms.get("prior, lately", 1), lately, shares)]
            known = {name: value for name, value in x.items() if self.values[name][value]}
            lifts += self._lifts(known, lately, terms, start, ", lately")
        return _normalized(
            {
                y: exp(dict(biases).get(y, 0))
                * prior[y] ** terms.get("prior", 1)
                * prod((given[y] / expected[y]) ** weight for weight, given, expected in lifts)
                for y in classes
            }
        )

    def _shrunk(self, cell, expected, events):
        imagined = events * self._weight(self.now)
        total = sum(self.n[c, *cell] for c in expected) + imagined
        return {y: (self.n[y, *cell] + imagined * expected[y]) / total for y in expected}

    def _lifts(self, x, prior, terms, start, end):
        """Each is a weight, the classes' shares given some evidence, and those without it."""
        alone = {name: self._shrunk((name, value), prior, 4) for name, value in x.items()}
        lifts = [(terms.get(f"{n}: value{end}", start), given, prior) for n, given in alone.items()]
        for p, q in combinations(sorted(x), 2) if self.pairs else ():
            expected = _normalized({y: alone[p][y] * alone[q][y] / prior[y] for y in prior})
            together = self._shrunk((p, x[p], q, x[q]), expected, 20)
            lifts.append((terms.get(json.dumps([p, q]) + end, 0), together, expected))
        return lifts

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
