"""Input drift: how far recent events are from the learned ones. It needs no labels."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from stream_nb.common.records import Record
from stream_nb.model.attributes import Attribute
from stream_nb.model.attributes.shift import Baseline, Move, Shift, shift_of_share
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model

RECENT_EVENTS = 500
RECENT_BYTES = 4 * 2**20
"""The most bytes of records to keep. Once read, their words take ten times as much room."""
_LEAST_DISTANCE = 0.1  # a smaller shift may be real, but is not worth an alert
_MOST_MOVES = 3
_KEPT_EVENTS = 4 * RECENT_EVENTS  # partitions take turns, so the last read are not the latest
_REST = 100  # times as long as a look took


class AttributeDrift(TypedDict):
    distance: float
    drifting: bool
    moved: list[Move]


class InputDrift(TypedDict):
    events: int
    """How many recent events were compared."""
    attributes: dict[str, AttributeDrift]
    """Empty without a model or without recent events."""


def measure_input_drift(model: Model, recent: Batch) -> InputDrift:
    attributes: dict[str, AttributeDrift] = {}
    if recent.size and (own := model.of(None)).events:  # A model with tenants has none of its own.
        for name, attribute in model.attributes.items():
            if name in recent.columns:
                attributes[name] = _drift(attribute, own.baseline(name), recent.columns[name])
    return {"events": recent.size, "attributes": attributes}


def distances(drift: InputDrift) -> dict[str, float]:
    return {name: found["distance"] for name, found in drift["attributes"].items()}


def drift_alerts(drift: InputDrift) -> dict[str, str]:
    """A sentence for each attribute that is drifting."""
    return {
        name: f"Input drift in {name}, distance {found['distance']:.2f}. From the learned events "
        f"to the last {drift['events']:,} scored: {'; '.join(map(_in_words, found['moved']))}."
        for name, found in drift["attributes"].items()
        if found["drifting"]
    }


class InputWatch:
    """Keeps the latest events, and spends at most a hundredth of the time on looking at them."""

    def __init__(self, rest: float = _REST) -> None:
        """After a look, it rests for so many times as long as that took."""
        self._rest = rest
        self.drift: InputDrift = {"events": 0, "attributes": {}}
        self._kept: deque[tuple[Batch, Sequence[int], int]] = deque()
        self._size = self._bytes = 0
        self._revision: int | None = None
        """The revision of the model at the last look, unless events have come since."""
        self._rests_until = 0.0
        self._alerted: set[str] = set()

    def add(self, batch: Batch, records: Sequence[Record]) -> None:
        size = sum([len(record.value or b"") for record in records])
        self._kept.append((batch, [record.time for record in records], size))
        self._size, self._bytes = self._size + batch.size, self._bytes + size
        while self._size - self._kept[0][0].size >= _KEPT_EVENTS or (
            self._bytes > RECENT_BYTES and len(self._kept) > 1
        ):
            oldest, _, size = self._kept.popleft()
            self._size, self._bytes = self._size - oldest.size, self._bytes - size
        self._revision = None

    def look(self, model: Model) -> list[str]:
        """Renew `drift` if it is time to, and return the alerts that are new."""
        changed = self._revision != model.counts.revision
        if not (changed and self._kept) or time.monotonic() < self._rests_until:
            return []
        began = time.thread_time()
        self.drift = measure_input_drift(model, self._latest())
        self._revision = model.counts.revision
        self._rests_until = time.monotonic() + self._rest * (time.thread_time() - began)
        alerts, far = drift_alerts(self.drift), distances(self.drift)
        new = [alert for name, alert in alerts.items() if name not in self._alerted]
        # One that hovers at the limit is not announced again until it has been well below it.
        hovering = {name for name in self._alerted if far.get(name, 0) > _LEAST_DISTANCE / 2}
        self._alerted = hovering.union(alerts)
        return new

    def _latest(self) -> Batch:
        batches, times, _ = zip(*self._kept)
        rows = np.argsort(np.concatenate(times), kind="stable")[-RECENT_EVENTS:]
        return Batch.joined(batches).select(rows.tolist())


def _drift(attribute: Attribute, baseline: Baseline, column: Sequence[Any]) -> AttributeDrift:
    """Tests whether events have a value as often as before, and whether the values have moved."""
    remembered = min(baseline.events, baseline.remembered)
    values = [value for value in column if value is not None]
    before = attribute.learned_presence(baseline, values, len(column))
    now = len(values) / len(column)
    missing = shift_of_share("missing", 1 - before, 1 - now, (remembered, len(column)))
    shift = attribute.shift(baseline, values, before * remembered) if values and before else Shift()
    halved = now < before / 2  # matters also in a field that few events have
    went_missing = missing.beyond_chance and (missing.distance >= _LEAST_DISTANCE or halved)
    moved = shift.beyond_chance and shift.distance >= _LEAST_DISTANCE
    parts = [
        (went_missing, missing.distance, missing),
        (moved, min(before, now) * shift.distance, shift),
    ]
    drifting = went_missing or moved
    parts.sort(key=lambda part: -part[1])
    moves = [move for alerts, _, part in parts if alerts or not drifting for move in part.moves]
    distance = round(min(1.0, sum(share for _, share, _ in parts)), 4)
    return {"distance": distance, "drifting": drifting, "moved": moves[:_MOST_MOVES]}


def _in_words(move: Move) -> str:
    form = ".0%" if move["is_share"] else ",.5g"
    return f"{move['value']} went from {move['learned']:{form}} to {move['recent']:{form}}"
