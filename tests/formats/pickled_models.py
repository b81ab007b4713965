"""The models in tests/fixtures/pickles. Every release can run this, so it uses only the public API.

To add a release's samples, run this file under that release, with a new folder as its argument.
"""

import gzip
import pickle
import sys
from pathlib import Path

from river import compose, feature_extraction

from stream_nb import NaiveBayes

NOTE = {"kind": "text", "tokenizer": 1}
FIRST = {"colour": "category", "size": {"kind": "number", "bins": [3, 8]}, "note": NOTE}
SECOND = FIRST | {"kg": "histogram", "tags": "set", "day": "time"}
THIRD = SECOND | {"look": {"kind": "vector", "size": 3}, "note": {"kind": "text", "tokenizer": 2}}
PAIRS = {"model": "aode"}
FADING = {"half_life": 0.5, "time": "at"}
SETTINGS = {
    "plain": {"attributes": FIRST, "alpha": 0.5, "classes": ["a", "b", "c", "d"]},
    "odd-labels": {},
    "fading-pairs": {"attributes": FIRST, **PAIRS, **FADING},
    "calibrated": {"attributes": SECOND, "calibrate": True, **PAIRS},
    "calibrated-fading": {"attributes": SECOND, "calibrate": True, "half_life": 40, "time": "at"},
    "tenants": {"attributes": THIRD, "calibrate": True, "tenant": "shop", **PAIRS, **FADING},
}
NAMES = [*SETTINGS, "pipeline", "sklearn"]
LEARNED = 150


def examples(name, start=0, stop=LEARNED):
    labels = [("a", 1), 2.5, frozenset("c")] if name == "odd-labels" else "abc"
    for n in range(start, stop):
        kind = n % 3
        x = {
            "at": n + 1,
            "shop": "pq"[n % 2],
            "colour": ["red", "blue", "green"][kind if n % 5 else n % 2],
            "size": n % 7 + 2 * kind,
            "note": ["très bien", "too small", "so so"][kind if n % 4 else 0] + f" w{n % 6}",
            "kg": n % 11 / 4 + kind,
            "undeclared": n % 13 - kind / 2,
        }
        declared = SETTINGS.get(name, {}).get("attributes", {})
        more = {
            "tags": [f"t{n % 4}", f"t{kind}"],
            "day": f"2026-01-{1 + n % 9:02}T{kind + n % 5:02}:00:00Z",
            "look": [n % 7 / 8, kind - n % 4 / 2, -0.25],
        }
        yield x | {key: more[key] for key in more if key in declared}, labels[kind]


def untrained(name):
    if name == "pipeline":
        return compose.Pipeline(
            feature_extraction.BagOfWords(on="note"), NaiveBayes(calibrate=False)
        )
    if name == "sklearn":
        from stream_nb.sklearn import NaiveBayesClassifier

        return NaiveBayesClassifier(calibrate=True)
    return NaiveBayes(**{"calibrate": False} | SETTINGS[name])


def learn(model, name, start=0, stop=LEARNED):
    xs, ys = zip(*examples(name, start, stop))
    if name == "sklearn":
        return model.partial_fit([list(x.values()) for x in xs], list(ys))
    for x, y in zip(xs, ys):
        model.learn_one(x, y)
    return model


def probabilities(model, name):
    xs = [x for x, _ in examples(name, LEARNED, LEARNED + 4)]
    if name == "sklearn":
        return [
            dict(enumerate(row))
            for row in model.predict_proba([[*x.values()] for x in xs]).tolist()
        ]
    return [model.predict_proba_one(x) for x in xs]


if __name__ == "__main__":
    for name in NAMES:
        try:
            model = untrained(name)
        except (TypeError, ValueError, ImportError) as error:
            print(f"This release cannot make {name}: {error}")
            continue
        given = probabilities(learn(model, name), name)
        data = gzip.compress(pickle.dumps((model, given)), mtime=0)
        (Path(sys.argv[1]) / f"{name}.pickle.gz").write_bytes(data)
