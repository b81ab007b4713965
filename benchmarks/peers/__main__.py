"""Runs one peer until it is killed. The argument is its job, as JSON."""

import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.peers import loops, models

REPORT_EVERY = 100


def trained(job):
    events = list(map(json.loads, Path(job["training"]).read_text().splitlines()))
    if job["model"] == "vowpal":
        from benchmarks.peers.vowpal import Vowpal

        model = Vowpal(job["attributes"], events)
    else:
        model = untrained(job)
    for event in events:
        model.learn_one({name: event[name] for name in job["attributes"]}, event["y"])
    return model


def untrained(job):
    return getattr(models, job["model"])(job["attributes"])


def scorer(model, names):
    def score(event, time):
        x = {name: event[name] for name in names}
        probabilities = model.predict_proba_one(x)
        return {
            "id": event["id"],
            "prediction": max(probabilities, key=probabilities.get),
            "probabilities": probabilities,
            "attributes": x,
            "time": time,
        }

    return score


def batch_scorer(model, names):
    def score(events, times):
        xs = [{name: event[name] for name in names} for event in events]
        return [
            {
                "id": event["id"],
                "prediction": max(probabilities, key=probabilities.get),
                "probabilities": probabilities,
                "attributes": x,
                "time": time,
            }
            for event, x, time, probabilities in zip(events, xs, times, model.predict_rows(xs))
        ]

    return score


def trainer(model, names, job):
    """It stores no model, which is in its favour. Its reports show what it has learned."""
    grading, totals, classes = job["task"] == "test-then-train", Counter(), Counter()

    def train(event, _):
        x = {name: event[name] for name in names}
        if grading:
            totals["correct"] += model.predict_one(x) == event["y"]
        model.learn_one(x, event["y"])
        totals["events"] += 1
        classes[event["y"]] += 1
        if totals["events"] % REPORT_EVERY == 0:
            return {"classes": dict(classes), **totals}
        return None

    return train


job = json.loads(sys.argv[1])
loop, names = getattr(loops, job["loop"]), list(job["attributes"])
if job["task"] == "copy":
    loop(job, None)
elif job["task"] in ("ready-made", "decode"):
    loops.ready_made(job)
elif job["task"] != "score":
    loop(job, trainer(trained(job) if job["model"] == "vowpal" else untrained(job), names, job))
elif job["model"] == "RiverMany":
    loops.confluent_many(job, batch_scorer(trained(job), names))
else:
    loop(job, scorer(trained(job), names))
