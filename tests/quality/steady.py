"""A steady stream of awkward attributes. `python -m tests.quality.steady` watches a million."""

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.quality.input_drift import RECENT_EVENTS, measure_input_drift

KINDS = {
    "colour": "category",
    "customer": "category",
    "id": "category",
    "height": "number",
    "amount": "number",
    "wild": "number",
    "sparse": "number",
    "price": "histogram",
    "age": {"kind": "number", "bins": [20, 40, 60]},
    "note": "text",
    "tags": "set",
    "at": "time",
}
MODELS = {  # the events learned first, whether it goes on learning, and its settings
    "tiny": (20, False, {}),
    "small": (300, False, {}),
    "large": (5000, False, {}),
    "full": (2000, False, {"limits": {"values": 50}}),
    "forgetting": (1000, True, {"half_life": 200}),
}


class Stream:
    """An event each second."""

    def __init__(self, seed):
        self._random, self._now = np.random.default_rng(seed), 1_700_000_000

    def take(self, size, **changes):
        r, times = self._random, list(range(self._now, self._now + size))
        self._now += size

        def sometimes(share, values):
            return [v if kept else None for v, kept in zip(values, r.random(size) < share)]

        def words(lengths):
            drawn = (r.zipf(1.3, lengths.sum()) % 20_000).astype(str)
            return [part.tolist() for part in np.split(drawn, lengths.cumsum()[:-1])]

        raw = {
            "colour": sometimes(0.9, r.choice(["red", "green", "blue"], size).tolist()),
            "customer": (r.zipf(1.1, size) % 100_000).tolist(),
            "id": times,
            "height": r.normal(170, 10, size).tolist(),
            "amount": r.lognormal(3, 1.2, size).tolist(),
            "wild": r.pareto(0.8, size).tolist(),
            "sparse": sometimes(0.15, r.exponential(5, size).tolist()),
            "price": r.lognormal(3, 2, size).tolist(),
            "age": r.uniform(0, 80, size).tolist(),
            "note": sometimes(0.7, map(" ".join, words(r.lognormal(1.5, 1, size).astype(int)))),
            "tags": words(r.poisson(1.5, size)),
            "at": times,
        }
        raw |= {name: [x and change(x) for x in raw[name]] for name, change in changes.items()}
        kinds = Schema(attributes=KINDS).attributes
        columns = {name: kind.read_column(raw[name]) for name, kind in kinds.items()}
        return Batch(size, columns, r.choice(["yes", "no"], size).tolist(), times)


def learned(batch, **settings):
    model = Model(Schema(label="y", attributes=KINDS, **settings))
    model.learner.learn(batch)
    return model


def watch(events, seed):
    """Each look's model and findings. A model that goes on learns one window in fifty."""
    stream = Stream(seed)
    models = {name: learned(stream.take(n), **more) for name, (n, _, more) in MODELS.items()}
    for look in range(events // RECENT_EVENTS):
        recent = stream.take(RECENT_EVENTS)
        for name, model in models.items():
            if MODELS[name][1] and look % 50 == 1:
                model.learner.learn(recent)
            yield name, measure_input_drift(model, recent)["attributes"]


if __name__ == "__main__":
    alerts, farthest = 0, dict.fromkeys(MODELS, 0.0)
    for name, found in watch(1_000_000, seed=1):
        alerts += sum(attribute["drifting"] for attribute in found.values())
        farthest[name] = max(farthest[name], *(a["distance"] for a in found.values()))
    print(f"{alerts} alerts. The greatest distances: {farthest}")
