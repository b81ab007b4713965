"""The streams of the accuracy benchmark, as lists of events with the label `y`."""

import csv
import random
import sys
from pathlib import Path

from river import datasets

from stream_nb.offline.passengers import passengers

# A file's label, and whether it is shuffled: those in time order are not.
FILES = {
    "titanic-ages": ("survived", True),
    "credit": ("Status", True),
    "electricity": ("class", False),
    "weather": ("target", False),
}
RIVER = {
    "phishing": datasets.Phishing,
    "segments": datasets.ImageSegments,
    "bananas": datasets.Bananas,
}


def streams(folder, more):
    """`more` names further files as FILE:LABEL, which are taken in their own order."""
    yield "titanic", _shuffled([_event(row, "survived") for row in passengers()])
    for name, (label, shuffle) in FILES.items():
        if folder and (path := folder / f"{name}.csv").exists():
            yield name, _shuffled(_read(path, label)) if shuffle else _read(path, label)
        else:
            print(f"Leaving out {name}: --data has no {name}.csv.", file=sys.stderr)
    for name, dataset in RIVER.items():
        yield name, [x | {"y": str(y).lower()} for x, y in dataset()]
    for path, _, label in (entry.rpartition(":") for entry in more):
        yield Path(path).stem, _read(Path(path), label)


def _read(path, label):
    with path.open(encoding="utf-8", newline="") as file:
        return [_event(row, label) for row in csv.DictReader(file)]


def _event(row, label):
    unused = (label, "id", "rownames")
    x = {name: _typed(text) for name, text in row.items() if name not in unused and text}
    return x | {"y": row[label].lower()}


def _typed(text):
    try:
        return float(text)
    except ValueError:
        return text


def _shuffled(events):
    return random.Random(1).sample(events, len(events))
