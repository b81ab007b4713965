"""Every kind gives the probabilities and the evidence that release 1.2 gave, to rounding.

`python -m tests.model.test_reference` recorded them with that release. Never record them again.
"""

import json
import random
import tempfile
from itertools import product
from pathlib import Path
from zlib import crc32

import pytest

from stream_nb import NaiveBayes

REFERENCE = Path(__file__).parents[1] / "fixtures/reference-scores.json"
ATTRIBUTES = {
    "colour": "category",
    "size": "number",
    "weight": {"kind": "number", "bins": [0, 1.5]},
    "price": {"kind": "histogram", "bins": [1, 3]},
    "age": "histogram",
    "notes": {"kind": "text", "ngrams": 2, "tokenizer": 2},
    "tags": "set",
    "placed": "time",
    "place": {"kind": "vector", "size": 3},
    "counted": "bag",
}
FEATURES = {
    "pairs": {"model": "aode"},
    "half-life": {"half_life": 20, "time": "at"},
    "tenants": {"tenant": "org"},
    "weights": {"calibrate": True},
}
CASES = [
    " ".join(name for name, is_on in zip(FEATURES, switches) if is_on) or "plain"
    for switches in product([False, True], repeat=len(FEATURES))
]


def examples(number, seed):
    """The tenant "two" has two classes. A sixth of the values are missing."""
    chance = random.Random(seed)
    for turn in range(number):
        org = ["three", "two"][turn % 2]
        y = chance.randrange(3 if org == "three" else 2)
        words = [f"w{chance.randrange(5 + seed) + 2 * y}" for _ in range(chance.randint(1, 5))]
        x = {
            "colour": f"c{chance.randrange(3) + y}",
            "size": 1e6 + chance.gauss(y, 1),
            "weight": chance.gauss(y, 1),
            "price": chance.expovariate(1 / (y + 1)),
            "age": chance.randrange(10) + 3 * y,
            "notes": " ".join(words),
            "tags": words[:2],
            "placed": 3600 * (chance.randrange(60) + 9 * y),
            "place": [chance.gauss(y, 1) for _ in range(3)],
            words[0]: len(words),
        }
        x = {name: value for name, value in x.items() if chance.random() > 1 / 6}
        yield x | {"org": org, "at": 1100 + turn}, "abc"[y]


def model_for(case, folder):
    """Its weights follow from their names, so that no fit has a part in its scores."""
    options = {"calibrate": False}
    for name in case.split():
        options |= FEATURES.get(name, {})
    attributes = ATTRIBUTES | ({} if "tenant" in options else {"org": "category"})
    model = NaiveBayes(attributes | ({} if "time" in options else {"at": "number"}), **options)
    for x, y in examples(300, seed=0):
        model.learn_one(x, y)
    model.save(path := Path(folder) / "model.json")
    if options["calibrate"]:
        stored = json.loads(path.read_text())
        weights = stored["weights"]
        weights["terms"] = {name: crc32(name.encode()) / 2**34 for name in weights["terms"]}
        weights["biases"] = [[label, ord(label) % 3 / 4] for label, _ in weights["biases"]]
        path.write_text(json.dumps(stored))
    return NaiveBayes.load(path)


def figures(model):
    for x, _ in examples(2, seed=3):
        why = model.explain(x)
        listed = {"probabilities": why.probabilities, "prior": why.prior, **why.evidence}
        found = {name: list(by_class.values()) for name, by_class in listed.items()}
        yield found | {"weights": list(why.weights.values())}


@pytest.mark.parametrize("case", CASES)
def test_the_scores_are_those_that_were_recorded(case, tmp_path):
    recorded = json.loads(REFERENCE.read_text())[case]
    for found, expected in zip(figures(model_for(case, tmp_path)), recorded, strict=True):
        assert list(found) == list(expected)
        for name, numbers in expected.items():
            assert found[name] == pytest.approx(numbers, rel=1e-9, abs=1e-9), name


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found = {case: list(figures(model_for(case, folder))) for case in CASES}
    rounded = json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.11g}"))
    lines = (f"{json.dumps(case)}: {json.dumps(each)}" for case, each in rounded.items())
    REFERENCE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
