"""Runs one peer until it is killed. The argument is its job, as JSON."""

import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.peers import loops, models

REPORT_EVERY = 100


def scorer(model, names, job):
    for line in Path(job["training"]).read_text().splitlines():
        event = json.loads(line)
        model.learn_one({name: event[name] for name in names}, event["y"])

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


def trainer(model, names, job):
    """It stores no model, which is in its favour. Its reports show what it has learned."""
    grading, totals = job["task"] == "test-then-train", Counter()

    def train(event, _):
        x = {name: event[name] for name in names}
        if grading:
            totals["correct"] += model.predict_one(x) == event["y"]
        model.learn_one(x, event["y"])
        totals["events"] += 1
        if totals["events"] % REPORT_EVERY == 0:
            return {"classes": dict(model.class_counts), **totals}
        return None

    return train


job = json.loads(sys.argv[1])
handle = None
if job["task"] != "copy":
    model = getattr(models, job["model"])(job["attributes"])
    handle = (scorer if job["task"] == "score" else trainer)(model, list(job["attributes"]), job)
getattr(loops, job["loop"])(job, handle)
