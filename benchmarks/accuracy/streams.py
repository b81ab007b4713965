"""The streams, each as rows of text in the one order that every contender gets."""

import csv
import random
import sys
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from river import datasets

from stream_nb.common.values import canonical
from stream_nb.offline.passengers import passengers

FILES = {
    "titanic": "survived",
    "titanic-ages": "survived",
    "credit": "Status",
    "telco": "churn",
    "lending": "Class",
    "hpc": "class",
    "adult": "income",
    "weather": "target",
    "electricity": "class",
    "flights": "late",
    "sms": "label",
    "banking": "category",
    "banking-vectors": "category",
}
DELAYS = {"flights": ("at", 3)}
"""The column of times, and how many hours after it the label comes."""
SHUFFLED = ("titanic", "titanic-ages", "credit")  # their own order is not one of arrival
RIVER = {
    "phishing": datasets.Phishing,
    "segments": datasets.ImageSegments,
    "bananas": datasets.Bananas,
}
NAMES = (*FILES, "passengers", *RIVER)
FEWEST_ROWS = 100  # so that the first quarter is enough to choose settings on


@dataclass(frozen=True)
class Stream:
    name: str
    label: str
    rows: list[dict[str, str]]

    @cached_property
    def labels(self):
        """In the spelling by which stream-nb compares them."""
        return [canonical(row[self.label]) for row in self.rows]

    @cached_property
    def known(self):
        """For each row, how many labels have come by its time."""
        if self.name not in DELAYS:
            return range(len(self.rows))
        column, hours = DELAYS[self.name]
        times = [datetime.fromisoformat(row[column]) for row in self.rows]
        return [bisect_right(times, time - timedelta(hours=hours)) for time in times]

    def turns(self, rows=None):
        """Yields each row's number, with the numbers of the rows to learn before it."""
        learned = 0
        for row, known in enumerate(self.known[:rows]):
            yield row, range(learned, learned := known)

    @property
    def has_embeddings(self):
        return "embedding" in self.rows[0]

    @property
    def quarter(self):
        """How many rows are not graded, and so may be used to choose settings."""
        return len(self.rows) // 4


def streams(folder, more, only):
    """`more` has further files, as (path, label). They are taken in their own order."""
    wanted = only or NAMES
    for name in (name for name in FILES if name in wanted):
        if folder and (path := folder / f"{name}.csv").exists():
            rows = _read(path, FILES[name])
            yield Stream(name, FILES[name], _shuffled(rows) if name in SHUFFLED else rows)
        else:
            print(f"Leaving out {name}: --data has no {name}.csv.", file=sys.stderr)
    if "passengers" in wanted:
        yield Stream("passengers", "survived", _shuffled(passengers()))
    for name in (name for name in RIVER if name in wanted):
        rows = [{k: str(v) for k, v in (x | {"y": y}).items()} for x, y in RIVER[name]()]
        yield Stream(name, "y", rows)
    for path, label in more:
        # A file that is called like one of ours must not take its place in the mean.
        yield Stream(path.name, label, _read(path, label))


def _read(path, label):
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file, restval="") if canonical(row.get(label))]
    except (OSError, UnicodeError, csv.Error) as error:
        sys.exit(f"Cannot read {path}: {error}")
    if len(rows) < FEWEST_ROWS:
        sys.exit(f"{path} has {len(rows)} rows with the label {label!r}; {FEWEST_ROWS} are needed.")
    return rows


def _shuffled(rows):
    random.Random(1).shuffle(rows)  # the order of `evaluate --shuffle 1`
    return rows
