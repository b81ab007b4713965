"""Recomputing predictions from the model version that each names."""

import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, islice, pairwise
from typing import Any

from msgspec import structs
from pydantic import ValidationError

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import canonical
from stream_nb.formats.events.parser import BatchParser
from stream_nb.formats.predictions.record import Prediction, can_tell_apart
from stream_nb.model.batch import Label
from stream_nb.model.model import Model, TenantModel
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.service.model_topic.weights import KEPT

TOLERANCE = 1e-9
_MOST_HELD = 10_000
PINNED = "predictions of a pinned model"


def in_order_of_version(streams: Sequence[Iterator[Prediction]]) -> Iterator[list[Prediction]]:
    """Batches of predictions that name the same version and tenant, oldest version first."""
    merged = heapq.merge(*streams, key=lambda prediction: prediction.model.reached.steps)
    for _, same in groupby(_in_long_runs(merged), key=lambda prediction: prediction.model.reached):
        while batch := list(islice(same, _MOST_HELD)):
            batch.sort(key=lambda prediction: prediction.tenant or "")
            yield from (list(alike) for _, alike in groupby(batch, lambda p: (p.model, p.tenant)))


def _in_long_runs(predictions: Iterator[Prediction]) -> Iterator[Prediction]:
    """Sorts by version, as far as bounded memory allows (replacement selection).

    Servers that write to one partition are a little ahead of or behind each other, and each step
    back in version means learning the log again. One that comes too late waits for the next run.
    """
    heap: list[tuple[int, int, int, Prediction]] = []
    run = reached = 0
    for place, prediction in enumerate(predictions):
        version = prediction.model.reached.steps
        heapq.heappush(heap, (run + (version < reached), version, place, prediction))
        if len(heap) > _MOST_HELD:
            run, reached, _, earliest = heapq.heappop(heap)
            yield earliest
    yield from (prediction for *_, prediction in sorted(heap))


def rescore(predictions: list[Prediction], history: History, findings: Findings) -> None:
    version = predictions[0].model
    predictions = [each for each in predictions if not history.sieve.covers(each)]
    if not (history.available and predictions):
        return
    if not history.reaches(version.reached):
        findings.skip("Predictions by a model from before the labelled topic now begins.")
    elif history.is_exact_at(version.reached):
        _rescore(predictions, history, findings)
    else:
        _rescore(predictions, history, doubtful := Findings())
        if doubtful.faults:
            findings.skip(
                "Some predictions, whose model cannot be rebuilt without the removed events."
            )
        else:
            findings.checked += doubtful.checked


def _rescore(predictions: list[Prediction], history: History, findings: Findings) -> None:
    version = predictions[0].model
    whole = history.at(version.reached, version.class_map)
    model = whole.of(predictions[0].tenant or None) if whole else None
    if model is None or model.events != version.events:
        detail = f"names a model of {version.events} events at {version.offsets}, which never was"
        findings.fault("wrong model", f"{_name(predictions[0])} {detail}")
        return
    if not version.events:
        return
    if version.top is not None and version.classes != (classes := len(model.classes)):
        detail = f"names a model of {version.classes} classes, which had {classes}"
        findings.fault("wrong model", f"{_name(predictions[0])} {detail}")
        return
    if version.weights is not None:
        if not (weights := history.weights.get(version.weights)):
            if history.weights.is_full:
                findings.skip(f"Predictions whose weights are older than the last {KEPT:,} sets.")
            else:
                detail = f"names the weights {version.weights!r}, which never were"
                findings.fault("wrong model", f"{_name(predictions[0])} {detail}")
            return
        model.whole.weights = weights
    _recompute(predictions, model, findings)


def rescore_pinned(
    predictions: list[Prediction], exports: Mapping[str, Model], findings: Findings
) -> None:
    """Recomputes predictions of a pinned model. `exports` are keyed by their files' digests."""
    version = predictions[0].model
    findings.checked[PINNED] += len(predictions)
    export = exports.get(version.pinned or "")
    if not (model := export and export.of(predictions[0].tenant or None)):
        findings.skip(f"Predictions pinned to {version.pinned} need that file, as --model FILE.")
    elif (
        (version.id, version.events) != (model.schema.model_id, model.events)
        or version.weights not in (None, model.whole.weights.id)
        or version.classes not in (None, len(model.classes))
    ):
        detail = f"names another model than the one in the file {version.pinned}"
        findings.fault("wrong model", f"{_name(predictions[0])} {detail}")
    else:
        _recompute(predictions, model, findings)


def _recompute(predictions: list[Prediction], model: TenantModel, findings: Findings) -> None:
    version = predictions[0].model
    try:
        scoring = version.scoring()
        events = [prediction.event(model.schema) for prediction in predictions]
        batch = BatchParser(model.schema).batch(events)
    except (BadEvent, ValidationError):
        findings.fault("unreadable", f"{_name(predictions[0])}, or one near it, is malformed")
        return

    scores = model.whole.score(batch, scoring)
    winners = scoring.predictions(scores)
    for prediction, row, winner in zip(predictions, scores.by_class(scores.probabilities), winners):
        prediction = spelled_like(prediction, row)
        true, said = row, prediction.probabilities
        # Releases up to 1.2 answered with a model's only class, so that passes too.
        if not can_tell_apart(model) and not said and prediction.prediction is None:
            continue
        if not has_probabilities(prediction, true):
            findings.fault("wrong probability", f"{_name(prediction)} has {said}, not {true}")
        elif prediction.prediction != winner:
            detail = f"is {prediction.prediction!r}, not {winner!r}"
            findings.fault("wrong prediction", f"{_name(prediction)} {detail}")
    findings.checked["predictions recomputed"] += len(predictions)


def spelled_like(prediction: Prediction, classes: Collection[Label]) -> Prediction:
    """A class that has left the model and come back may be spelled otherwise now."""
    if all(name in classes for name in prediction.probabilities):
        return prediction
    names: dict[str | None, Any] = {canonical(name): name for name in classes}
    said = {names.get(canonical(c), c): p for c, p in prediction.probabilities.items()}
    answer = names.get(canonical(prediction.prediction), prediction.prediction)
    return structs.replace(prediction, prediction=answer, probabilities=said)


def has_probabilities(prediction: Prediction, true: dict[Label, float]) -> bool:
    said, top = prediction.probabilities, prediction.model.top
    if any(c not in true or not abs(p - true[c]) <= TOLERANCE for c, p in said.items()):
        return False
    if top is None:
        return len(said) == len(true)
    if len(said) != min(top, len(true)) or prediction.prediction not in (None, *said):
        return False
    # Classes that tie but for rounding may be listed either way, so the list is not recomputed.
    likeliest_cut = max((p for c, p in true.items() if c not in said), default=0.0)
    in_order = all(first >= second for first, second in pairwise(said.values()))
    others = (p for c, p in said.items() if c != prediction.prediction)
    return in_order and all(p >= likeliest_cut - TOLERANCE for p in others)


def _name(prediction: Prediction) -> str:
    if (source := prediction.source).is_call:
        return f"the prediction for the call with the id {quoted(prediction.id)}"
    return f"the prediction for partition {source.partition} offset {source.offset}"
