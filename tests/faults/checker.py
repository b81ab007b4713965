"""Recomputes everything from the topics. It imports nothing of the product.

It knows the formats from the docs, and the model from the textbook.
"""

import json
import math
from collections import Counter, defaultdict

ATTRIBUTES = ("colour", "shape")


def check(kafka, name):
    """A count of each anomaly; empty if every promise was kept."""
    anomalies = Counter()
    labelled = _events(kafka, f"{name}.labeled")
    unlabelled = _events(kafka, f"{name}.unlabeled")
    letters = defaultdict(Counter)
    for record in kafka.read(f"{name}.dead-letters"):
        facts = {key: value.decode() for key, value in record.headers()}
        letters[facts["role"]][int(facts["partition"]), int(facts["offset"])] += 1

    true = Counter()
    for event in filter(None, labelled.values()):
        true.update(_cells(event))
    stored = stored_counts(kafka, f"{name}.model", anomalies)
    anomalies["lost count"] += (true - stored).total()
    anomalies["duplicated count"] += (stored - true).total()
    _exactly_once({place for place, e in labelled.items() if not e}, letters["trainer"], anomalies)

    by_version, predicted = defaultdict(list), Counter()
    for record in kafka.read(f"{name}.predictions"):
        prediction = json.loads(record.value())
        place = (prediction["source"]["partition"], prediction["source"]["offset"])
        predicted[place] += 1
        if (event := unlabelled.get(place)) and event["id"] == prediction["id"]:
            version = tuple(prediction["model"]["offsets"])
            by_version[version].append((event, prediction["probabilities"]))
        else:
            anomalies["aborted read"] += 1
    _exactly_once({place for place, e in unlabelled.items() if e}, predicted, anomalies)
    _exactly_once({place for place, e in unlabelled.items() if not e}, letters["scorer"], anomalies)
    _check_probabilities(labelled, by_version, anomalies)
    return +anomalies


def stored_counts(kafka, topic, anomalies):
    """The last snapshot of each partition, plus the deltas after it."""
    entries, chunks = defaultdict(list), defaultdict(dict)
    for record in kafka.read(topic):
        if not record.key().startswith(b"origin/"):
            head = json.loads(dict(record.headers())["stream-nb"])
            parts = chunks[head["partition"], head["start"], head["end"]]
            parts[head["chunk"]] = record.value()
            if len(parts) == head["chunks"]:
                if head["start"] is None:
                    entries[head["partition"]].clear()
                entries[head["partition"]].append((head, b"".join(parts.values())))
                parts.clear()
    counts = Counter()
    for chain in entries.values():
        offset = None
        for head, data in chain:
            anomalies["broken chain"] += head["start"] != offset
            offset, stored = head["end"], json.loads(data)["counts"]
            rows = [((), stored["classes"])]
            for attribute in ATTRIBUTES:
                table = stored["tables"].get(attribute, {"rows": {}})
                rows += [((attribute, value), row) for value, row in table["rows"].items()]
            for cell, row in rows:
                for label, amount in zip(row[::2], row[1::2]):
                    counts[stored["labels"][label], *cell] += amount
    return counts


def _events(kafka, topic):
    """By (partition, offset); None for a bad one."""
    return {
        (r.partition(), r.offset()): json.loads(r.value()) if r.value()[:1] == b"{" else None
        for r in kafka.read(topic)
    }


def _cells(event):
    return [(event["y"],), *((event["y"], name, event[name]) for name in ATTRIBUTES)]


def _exactly_once(expected, found, anomalies):
    anomalies["lost"] += len(expected - found.keys())
    anomalies["duplicated"] += found.total() - len(found)
    anomalies["unexpected"] += len(found.keys() - expected)


def _check_probabilities(labelled, by_version, anomalies):
    unlearned = defaultdict(list)
    for (partition, offset), event in sorted(labelled.items(), reverse=True):
        if event:
            unlearned[partition].append((offset, event))
    counts, seen = Counter(), defaultdict(set)
    for version in sorted(by_version, key=sum):
        for partition, end in enumerate(version):
            while unlearned[partition] and unlearned[partition][-1][0] < end:
                event = unlearned[partition].pop()[1]
                counts.update(_cells(event))
                for name in (*ATTRIBUTES, "y"):
                    seen[name].add(event[name])
        for event, said in by_version[version]:
            joint = {
                y: counts[y,]
                * math.prod(
                    (counts[y, name, event[name]] + 1) / (counts[y,] + len(seen[name]))
                    for name in ATTRIBUTES
                    if event[name] in seen[name]
                )
                for y in seen["y"]
            }
            total = sum(joint.values())
            anomalies["wrong probability"] += said.keys() != joint.keys() or any(
                abs(said[y] - joint[y] / total) > 1e-9 for y in joint
            )
