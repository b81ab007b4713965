"""Recomputes everything from the topics. It imports nothing of the product.

It knows the formats from the docs, and the model from the textbook.
"""

import base64
import json
from collections import Counter, defaultdict

import numpy as np
import zstandard

from tests.support.textbook import Textbook

ATTRIBUTES = ("colour", "shape")
TOTAL, FIRST_SYMBOL = 2, 8196


def check(kafka, name, calls=None, **variant):
    """A count of each anomaly; empty if every promise was kept.

    `calls` has each event that was sent to `serve`, by its id, and whether it was said to be
    recorded. An event's tenant, if it has one, is its field `org`.
    """
    anomalies = Counter()
    labelled, unlabelled, labels = (
        _events(kafka, f"{name}.{role}") for role in ("labeled", "unlabeled", "labels")
    )
    letters = defaultdict(Counter)
    for record in kafka.read(f"{name}.dead-letters"):
        facts = {key: value.decode() for key, value in record.headers()}
        letters[facts["role"]][int(facts["partition"]), int(facts["offset"])] += 1
    for role, events in (("trainer", labelled), ("scorer", unlabelled), ("joiner", labels)):
        _exactly_once({place for place, e in events.items() if not e}, letters[role], anomalies)

    true = Counter()
    for event in filter(None, labelled.values()):
        for cell in [(event["y"],), *((event["y"], name, event[name]) for name in ATTRIBUTES)]:
            true[event.get("org"), *cell] += event["sign"]
    stored = stored_counts(kafka, f"{name}.model", anomalies)
    anomalies["lost count"] += (true - stored).total()
    anomalies["duplicated count"] += (stored - true).total()

    weights = published_weights(kafka, f"{name}.model", anomalies)
    by_version, predicted, called = defaultdict(list), Counter(), {}
    for record in kafka.read(f"{name}.predictions"):
        prediction = json.loads(record.value())
        place = (prediction["source"]["partition"], prediction["source"]["offset"])
        if place == (-1, -1):
            event = called[prediction["id"]] = calls[prediction["id"]][0]
        else:
            event = unlabelled.get(place)
            predicted[place] += 1
        if event and (event["id"], event.get("org")) == (
            prediction["id"],
            prediction.get("tenant"),
        ):
            version, named = (
                tuple(prediction["model"]["offsets"]),
                prediction["model"].get("weights"),
            )
            by_version[version].append((event, prediction["probabilities"], weights.get(named)))
            anomalies["unknown weights"] += named is not None and named not in weights
        else:
            anomalies["aborted read"] += 1
    _exactly_once({place for place, e in unlabelled.items() if e}, predicted, anomalies)
    promised = {name for name, (_, is_recorded) in (calls or {}).items() if is_recorded}
    anomalies["lost call"] += len(promised - called.keys())
    _check_probabilities(defaultdict(lambda: Textbook(**variant)), labelled, by_version, anomalies)
    _check_joins(labelled, unlabelled | called, labels, anomalies)
    return +anomalies


def stored_counts(kafka, topic, anomalies):
    """The last snapshot of each partition, plus the deltas after it."""
    entries, chunks = defaultdict(list), defaultdict(dict)
    for record in kafka.read(topic):
        if record.value() and record.key()[:1].isdigit():
            head = json.loads(dict(record.headers())["stream-nb"])
            parts = chunks[head["partition"], head["start"], head["end"]]
            parts[head["chunk"]] = record.value()
            if len(parts) == head["chunks"]:
                earlier = entries[head["partition"]]
                # A later snapshot may mend this, so it is noted at once.
                if earlier and head["end"] < earlier[-1][0]["end"]:
                    anomalies["lost count" if head["start"] is None else "duplicated count"] += 1
                if head["start"] is None:
                    entries[head["partition"]].clear()
                entries[head["partition"]].append((head, b"".join(parts.values())))
                parts.clear()
    counts = Counter()
    for chain in entries.values():
        offset = None
        for head, data in chain:
            anomalies["broken chain"] += head["start"] != offset
            offset = head["end"]
            counts.update(cells_of(json.loads(data)["counts"], ATTRIBUTES))
    return counts


def cells_of(stored, attributes):
    """The counts of the classes and of the values of these attributes, without those of pairs."""
    tenants, columns = stored["tenants"], stored["columns"]
    paths = [(tenant or None,) for tenant in tenants]
    for owner, name in zip(_integers(stored["owners"]).cumsum(), columns + stored["values"]):
        paths.append((*paths[owner - FIRST_SYMBOL], name))
    cells = {}
    for table in (table for table in stored["tables"] if table["part"] == "counted"):
        firsts, seconds, labels = _integers(table["cells"]).reshape(3, -1).cumsum(axis=1).tolist()
        amounts = _integers(table["amounts"]).tolist()
        for first, second, label, amount in zip(firsts, seconds, labels, amounts):
            tenant, *row = paths[first - FIRST_SYMBOL]
            if not row and second == TOTAL:
                cells[tenant, stored["labels"][label]] = amount
            elif len(row) == 1 and row[0] in attributes and second >= FIRST_SYMBOL:
                cells[tenant, stored["labels"][label], *paths[second - FIRST_SYMBOL][1:]] = amount
    return cells


def _integers(text):
    return np.frombuffer(zstandard.decompress(base64.b64decode(text)), "<i8")


def published_weights(kafka, topic, anomalies):
    """By id. A key is never to be used twice."""
    found = {"initial": {"terms": {}, "biases": []}}
    for record in kafka.read(topic):
        if record.key().startswith(b"weights/") and record.value():
            weights = json.loads(record.value())["weights"]
            anomalies["reused weights"] += weights["id"] in found
            found[weights["id"]] = weights
    return found


def _events(kafka, topic):
    """By (partition, offset); None for a bad one."""

    def event(record):
        names = dict(record.headers() or ())
        return json.loads(record.value()) | {
            "sign": -1 if "stream-nb-retract" in names else 1,
            "joined": "stream-nb-time" in names,
            "sent": record.timestamp()[1],
        }

    return {
        (record.partition(), record.offset()): event(record) if record.value()[:1] == b"{" else None
        for record in kafka.read(topic)
    }


def _exactly_once(expected, found, anomalies):
    anomalies["lost"] += len(expected - found.keys())
    anomalies["duplicated"] += found.total() - len(found)
    anomalies["unexpected"] += len(found.keys() - expected)


def _check_probabilities(models, labelled, by_version, anomalies):
    unread = defaultdict(list)
    for (partition, offset), event in sorted(labelled.items(), reverse=True):
        if event:
            unread[partition].append((offset, event))
    for version in sorted(by_version, key=sum):
        for partition, end in enumerate(version):
            while unread[partition] and unread[partition][-1][0] < end:
                event = unread[partition].pop()[1]
                models[event.get("org")].learn(_x(event), event["y"], event["id"], event["sign"])
        for event, said, weights in by_version[version]:
            x, model = _x(event), models[event.get("org")]
            if len(+model.events) < 2:
                true = {}
            else:
                true = (
                    model.calibrated(x, legacy=False, **weights)
                    if weights
                    else model.probabilities(x)
                )
            anomalies["wrong probability"] += said.keys() != true.keys() or any(
                abs(said[y] - true[y]) > 1e-9 for y in true
            )


def _check_joins(labelled, unlabelled, labels, anomalies):
    """What stands unretracted is each labelled event once, with its latest label, if any."""
    in_order = sorted((e["sent"], place, e) for place, e in labels.items() if e)
    latest = {e["id"]: e["y"] if e["sign"] > 0 else None for *_, e in in_order}
    expected = {
        (e["id"], latest[e["id"]], *_x(e).values())
        for e in unlabelled.values()
        if e and latest.get(e["id"])
    }
    standing = Counter()
    for (partition, _), e in labelled.items():
        if e and e["joined"]:
            standing[partition, (e["id"], e["y"], *_x(e).values())] += e["sign"]
    anomalies["stray retraction"] += (-standing).total()
    _exactly_once(expected, Counter(event for _, event in standing.elements()), anomalies)


def _x(event):
    return {name: event[name] for name in ATTRIBUTES}
