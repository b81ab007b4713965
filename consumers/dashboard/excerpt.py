"""A bounded part of the model for `/api/model`, worked out while predictions go on."""

import heapq
import threading
import time
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from stream_nb.formats.predictions.record import to_json
from stream_nb.model.attributes import Attribute, Category
from stream_nb.model.attributes.base import Learned
from stream_nb.model.attributes.frequencies import describe_values
from stream_nb.model.batch import Label
from stream_nb.model.description import (
    commonest,
    describe_attribute,
    highlights,
    outline_model,
    telling,
)
from stream_nb.model.gathered import Gathered
from stream_nb.model.model import TenantModel

from .live import Live
from .shapes import AttributeExcerpt, ModelExcerpt, ValueRow

MOST_ATTRIBUTES, MOST_VALUES, _MOST_CHOICES = 200, 15, 200
_MOST_PROBABILITIES = 45_000  # which leaves at least 15 classes, and the page shows 8
CANDIDATE_WORDS = 2000  # a word tells little unless it is common in some class
_WORDS_AT_ONCE = 200  # each takes a number for every class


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
        with self._live.steady_store() as store:
            if (version := (store.origin, store.progress)) != self._version:
                began = time.thread_time()
                found = excerpt(store.model.of(self._tenant), self._live)
                if store.schema.tenant and not self._tenant:
                    found["events"] = store.model.counts.events
                    found["cut"].append("Each tenant has its own classes and tables. Choose one.")
                self._answer, self._version = to_json(found), version
                self._rests_until = time.monotonic() + 9 * (time.thread_time() - began)


def excerpt(model: TenantModel, live: Live) -> ModelExcerpt:
    alpha, classes = live.settings.scoring.alpha, model.classes
    outline = outline_model(model.whole, alpha, model.tenant)
    described = set(islice(model.attributes, MOST_ATTRIBUTES))
    room = _MOST_PROBABILITIES // (MOST_VALUES * max(1, len(described)))
    shown = sorted(heapq.nlargest(room, classes, outline["classes"].__getitem__), key=str)

    attributes = {}
    for name, attribute in model.attributes.items():
        if not (classes and name in described):
            part = _part(attribute, {}, [], shown)
            part["described"] = name in described
        elif is_open_ended(attribute):
            part = _commonest_part(model, name, shown, alpha)
        else:
            learned = describe_attribute(model, name, alpha)
            part = _part(attribute, learned, highlights(learned, MOST_VALUES), shown)
        if is_open_ended(attribute):
            part["values"] = model.distinct(name)
        time.sleep(0)  # Otherwise a prediction waits 5 ms whenever it needs the GIL back.
        attributes[name] = part

    cut = []
    if len(described) < len(attributes):
        cut.append(f"Only the first {len(described)} of {len(attributes):,} attributes are shown.")
    if len(shown) < len(classes):
        cut.append(f"Attributes list only the {len(shown)} commonest of {len(classes):,} classes.")
    if any(0 < len(part["rows"]) < part["values"] for part in attributes.values()):
        cut.append(f"An attribute lists at most {MOST_VALUES} of its values.")
    return {**outline, "attributes": attributes, "cut": cut}


def is_open_ended(attribute: Attribute) -> bool:
    """Whether the attribute can have any number of values."""
    return isinstance(attribute, Category) or attribute.has_words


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
    model: TenantModel, name: str, classes: Sequence[Label], alpha: float
) -> AttributeExcerpt:
    """Describe an open-ended attribute. The values are picked first, to describe only those."""
    attribute, baseline = model.attributes[name], model.baseline(name)
    values, counts = baseline.counts.by_value()
    if attribute.kind == "text":
        keys = _most_telling(baseline.counts, sorted(commonest(values, counts, CANDIDATE_WORDS)))
        choices = []
    else:
        common = commonest(values, counts, _MOST_CHOICES)
        keys = common[:MOST_VALUES] if len(values) > MOST_VALUES else sorted(common)
        choices = common if len(values) > _MOST_CHOICES else sorted(common)
    learned = describe_values(baseline, keys, alpha)
    return {**_part(attribute, learned, keys, classes), "choices": choices}


def _most_telling(counts: Gathered, words: list[str]) -> list[str]:
    merits: dict[str, float] = {}
    for start in range(0, len(words), _WORDS_AT_ONCE):
        some = words[start : start + _WORDS_AT_ONCE]
        by_class = telling(counts.at(some).own[:, 0].T, counts.totals().ravel())
        merits.update(zip(some, by_class.max(axis=1).tolist()))
    return heapq.nlargest(MOST_VALUES, words, merits.__getitem__)
