"""A bounded part of the model for `/api/model`, worked out while predictions go on."""

import heapq
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from stream_nb.formats.predictions.record import to_json
from stream_nb.model.attributes import Attribute
from stream_nb.model.attributes.base import Learned
from stream_nb.model.attributes.frequencies import describe_frequencies
from stream_nb.model.description import highlights, outline_model, telling
from stream_nb.model.model import Model
from stream_nb.model.tables import Frequencies, Label, as_matrix

from .live import Live, is_open_ended
from .shapes import AttributeExcerpt, ClassProfile, ModelExcerpt, OwnValue, ValueRow

_MOST_ATTRIBUTES, _MOST_VALUES, _MOST_CHOICES = 200, 15, 200
_MOST_PROBABILITIES = 45_000  # which leaves at least 15 classes, and the page shows 8
_CANDIDATE_WORDS = 2000  # a word tells little unless it is common in some class
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 500, 50_000


class ModelAnswer:
    """Caches the excerpt for each model version. Renewing takes at most a tenth of the time."""

    def __init__(self, live: Live, tenant: str | None = None) -> None:
        self._live, self._tenant, self._describing = live, tenant, threading.Lock()
        self._answer = b""
        self._version: object = None
        self._rests_until = 0.0

    def __call__(self) -> bytes:
        """Return the excerpt's JSON. While another call renews it, return the last one, if any."""
        if self._describing.acquire(blocking=not self._answer):
            try:
                self._renew()
            finally:
                self._describing.release()
        return self._answer

    def _renew(self) -> None:
        if time.monotonic() < self._rests_until:
            return
        with self._live.steady_store(self._tenant) as store:
            if (version := (store.origin, store.version())) != self._version:
                began = time.thread_time()
                found = excerpt(store.model.of(self._tenant), self._live)
                if store.schema.tenant and not self._tenant:
                    found["events"] = store.model.counts.events
                    found["cut"].append("Each tenant has its own classes and tables. Choose one.")
                self._answer, self._version = to_json(found), version
                self._rests_until = time.monotonic() + 9 * (time.thread_time() - began)


def excerpt(model: Model, live: Live) -> ModelExcerpt:
    alpha, classes = live.settings.scoring.alpha, model.classes()
    outline, (current, unit) = outline_model(model, alpha), model.counts.current()
    described = set(islice(model.attributes, _MOST_ATTRIBUTES))
    room = _MOST_PROBABILITIES // (_MOST_VALUES * max(1, len(described)))
    shown = sorted(heapq.nlargest(room, classes, outline["classes"].__getitem__), key=str)

    attributes = {}
    for name, attribute in model.attributes.items():
        counts: Any = model.counts.tables[name]
        if not (classes and name in described):
            part = _part(attribute, {}, [], shown)
            part["described"] = name in described
        elif is_open_ended(attribute):
            part = _commonest_part(attribute, counts, current.tables[name], shown, alpha * unit)
        else:
            with live.store():  # these are small, and share caches with scoring
                learned = attribute.describe(counts, current.tables[name], classes, alpha * unit)
            keys = highlights({"kind": attribute.kind, "over_limit": 0, **learned}, _MOST_VALUES)
            part = _part(attribute, learned, keys, shown)
            _give_way()
        if is_open_ended(attribute):
            part["values"] = len(counts)
        attributes[name] = part

    cut = []
    if len(described) < len(attributes):
        cut.append(f"Only the first {len(described)} of {len(attributes):,} attributes are shown.")
    if len(shown) < len(classes):
        cut.append(f"Attributes list only the {len(shown)} commonest of {len(classes):,} classes.")
    if any(0 < len(part["rows"]) < part["values"] for part in attributes.values()):
        cut.append(f"An attribute lists at most {_MOST_VALUES} of its values.")
    return {**outline, "attributes": attributes, "cut": cut}


def class_profile(model: Model, label: str) -> ClassProfile:
    """The values and words that set one class apart from all others."""
    attributes = {}
    for name, attribute in islice(model.attributes.items(), _MOST_ATTRIBUTES):
        if is_open_ended(attribute):
            counts: Any = model.counts.tables[name]
            attributes[name] = _own_values(counts, label)
    return {"label": label, "attributes": attributes}


def _own_values(counts: Frequencies, label: str) -> list[OwnValue]:
    def split(row: Mapping[Label, int]) -> tuple[int, int]:
        return (own := row.get(label, 0)), sum(row.values()) - own

    keys = _commonest(counts, _CANDIDATE_WORDS, lambda row: row.get(label, 0))
    matrix = np.array([split(counts.row(key) or {}) for key in keys], float).reshape(-1, 2)
    totals = np.array(split(counts.totals), float)
    merits, shares = telling(matrix, totals)[:, 0], (matrix / np.maximum(totals, 1)).tolist()
    return [
        {"value": keys[at], "share": shares[at][0], "share_elsewhere": shares[at][1]}
        for at in np.argsort(-merits, kind="stable")[:_MOST_VALUES]
        if merits[at] > 0
    ]


def _part(
    attribute: Attribute, learned: Learned, keys: Sequence[str], classes: Sequence[Label]
) -> AttributeExcerpt:
    def of_classes(by_class: Mapping[Any, Any] | None) -> Any:
        return by_class and {label: by_class[label] for label in classes}

    def row(key: str) -> ValueRow:
        seen = {label: n for label in classes if (n := learned["counts"][key][label])}
        return {"value": key, "probabilities": of_classes(shares[key]), "counts": seen}

    shares = learned.get("probabilities", {})
    return {
        "kind": attribute.kind,
        "described": True,
        "gaussians": of_classes(learned.get("gaussians")),
        "observed": of_classes(learned.get("observed")),
        "rows": list(map(row, keys)),
        "values": len(shares),
        "choices": [],
    }


def _commonest_part(
    attribute: Attribute, counts: Frequencies, table: Any, classes: Sequence[Label], alpha: float
) -> AttributeExcerpt:
    """Describe an open-ended attribute. The values are picked first, to describe only those."""
    if attribute.kind == "text":
        keys = _most_telling(counts, sorted(_commonest(counts, _CANDIDATE_WORDS)))
        choices = []
    else:
        common = _commonest(counts, _MOST_CHOICES)
        keys = common[:_MOST_VALUES] if len(counts) > _MOST_VALUES else sorted(common)
        choices = common if len(counts) > _MOST_CHOICES else sorted(common)
    learned = describe_frequencies(counts, table, keys, classes, alpha)
    return {**_part(attribute, learned, keys, classes), "choices": choices}


def _commonest(
    counts: Frequencies, most: int, size: Callable[[Any], int] = lambda row: sum(row.values())
) -> list[str]:
    def ranked() -> Iterator[tuple[int, str]]:
        rows = iter(counts.items())
        while some := [(-size(row), key) for key, row in islice(rows, _ROWS_AT_ONCE)]:
            yield from some
            _give_way()

    return [key for _, key in heapq.nsmallest(most, ranked())]


def _most_telling(counts: Frequencies, words: Sequence[str]) -> list[str]:
    classes = list(counts.totals)
    totals, step = as_matrix([counts.totals], classes)[0], _CELLS_AT_ONCE // (len(classes) + 1) + 1
    merits: dict[str, float] = {}
    for start in range(0, len(words), step):
        some = words[start : start + step]
        merits |= zip(some, telling(counts.matrix(some, classes), totals).max(axis=1).tolist())
    return heapq.nlargest(_MOST_VALUES, words, merits.__getitem__)


def _give_way() -> None:
    """Let other threads run. Otherwise a prediction waits 5 ms whenever it needs the GIL back."""
    time.sleep(0)
