"""The peers' models. Each has River's `learn_one` and `predict_proba_one`."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict

from river import naive_bayes


def river(attributes):
    kinds = [kind if isinstance(kind, str) else "binned" for kind in attributes.values()]
    if "text" in kinds:
        return Words()
    if "binned" in kinds:
        return Binned({name: kind["bins"] for name, kind in attributes.items() if "bins" in kind})
    if "number" in kinds:
        return Mixed([name for name, kind in attributes.items() if kind == "number"])
    return naive_bayes.CategoricalNB(alpha=1)


class RiverMany(naive_bayes.CategoricalNB):
    """River's batched call, which takes and gives a data frame."""

    def __init__(self, attributes):
        super().__init__(alpha=1)

    def predict_rows(self, xs):
        from pandas import DataFrame  # Quix Streams' environment need not have it

        frame = self.predict_proba_many(DataFrame(xs))
        classes = list(frame.columns)
        return [dict(zip(classes, row)) for row in frame.to_numpy().tolist()]


class Words(naive_bayes.MultinomialNB):
    def learn_one(self, x, y):
        super().learn_one(Counter(x["notes"].lower().split()), y)

    def predict_proba_one(self, x):
        return super().predict_proba_one(Counter(x["notes"].lower().split()))


class Binned:
    def __init__(self, edges):
        self._edges, self._model = edges, naive_bayes.CategoricalNB(alpha=1)

    def learn_one(self, x, y):
        self._model.learn_one(self._binned(x), y)

    def predict_proba_one(self, x):
        return self._model.predict_proba_one(self._binned(x))

    def _binned(self, x):
        return x | {name: bisect_right(edges, x[name]) for name, edges in self._edges.items()}


class Mixed:
    """`CategoricalNB` plus `GaussianNB`, with the prior counted once."""

    def __init__(self, numbers):
        self._numbers = numbers
        self._categories, self._gaussians = naive_bayes.CategoricalNB(1), naive_bayes.GaussianNB()

    def learn_one(self, x, y):
        categories, numbers = self._split(x)
        self._categories.learn_one(categories, y)
        self._gaussians.learn_one(numbers, y)

    def predict_proba_one(self, x):
        categories, numbers = self._split(x)
        first = self._categories.joint_log_likelihood(categories)
        second = self._gaussians.joint_log_likelihood(numbers)
        prior = self._categories.p_class
        return _normalize({c: first[c] + second[c] - math.log(prior(c)) for c in first})

    def _split(self, x):
        categories = dict(x)
        return categories, {name: categories.pop(name) for name in self._numbers}


class Dicts:
    """Naive Bayes for categories as one would write it in a few minutes."""

    def __init__(self, attributes):
        self._classes, self._counts, self._values = Counter(), Counter(), defaultdict(set)

    def learn_one(self, x, y):
        self._classes[y] += 1
        for name, value in x.items():
            self._counts[name, value, y] += 1
            self._values[name].add(value)

    def predict_proba_one(self, x):
        scores = {}
        for y, n in self._classes.items():
            score = math.log(n)
            for name, value in x.items():
                score += math.log(
                    (self._counts[name, value, y] + 1) / (n + len(self._values[name]))
                )
            scores[y] = score
        return _normalize(scores)


def _normalize(scores):
    top = max(scores.values())
    odds = {y: math.exp(score - top) for y, score in scores.items()}
    total = sum(odds.values())
    return {y: share / total for y, share in odds.items()}
