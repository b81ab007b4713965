"""Why a prediction said what it did: the evidence of the very model that made it."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np
from msgspec import structs
from pydantic import ValidationError

from stream_nb.common.arrays import softmax
from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.predictions.record import (
    Explained,
    ModelVersion,
    Prediction,
    explain_as_served,
)
from stream_nb.model.account import Account, account_of
from stream_nb.model.model import Model, TenantModel
from stream_nb.model.scores import Explanation
from stream_nb.model.scoring import Scoring
from stream_nb.model.weights import Weights
from stream_nb.model.words import Piece, deciding_words
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.history import History
from stream_nb.operations.verify.makers import Makers
from stream_nb.operations.verify.rescoring import has_probabilities, spelled_like
from stream_nb.operations.why.finding import Progress
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.labelled_log import BATCH, all_erasures, what_retention_removed
from stream_nb.service.model_topic.store import ModelStore, read_store
from stream_nb.service.model_topic.weights import KEPT
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

_GONE = (
    "The model that made this prediction cannot be rebuilt. Labelled events that this needs are "
    "gone, as after a reset, or are now read differently. `stream-nb verify` can tell."
)


class Why(Prediction):
    """A prediction with its `evidence`, unless `unexplained` says why that cannot be had."""

    words: dict[str, list[Piece]] = {}
    """Each text in pieces, with how far each moved the predicted class's log odds."""
    unexplained: str | None = None
    today: Explained | None = None
    """What the live model says of the same event."""
    account: Account | None = None

    def explanation(self) -> Explanation | None:
        if not (self.scores and self.prior) or self.unexplained:
            return None

        def finite(logs: dict[str, float | None]) -> dict[str, float]:
            return {label: -math.inf if log is None else log for label, log in logs.items()}

        scores, prior = finite(self.scores), finite(self.prior)
        shares = softmax(np.array([*scores.values()]), np.array([*prior.values()]))
        all_classes = dict(zip(scores, shares.tolist()))
        evidence = {name: finite(logs) for name, logs in (self.evidence or {}).items()}
        probabilities, weights = all_classes | self.probabilities, self.weights or {}
        return Explanation(
            self.prediction, probabilities, scores, prior, evidence, self.skipped, weights
        )

    def add_account(self, model: TenantModel | None = None) -> None:
        with suppress(ValidationError):  # Another program may have written the prediction.
            if found := self.explanation():
                scoring = self.model.scoring()
                self.account = account_of(found, self.attributes, scoring, model, self.words)


def explain_if_current(prediction: Prediction, store: ModelStore, scoring: Scoring) -> Why | None:
    """Explains with the live model, if that made the prediction."""
    version = prediction.model
    if version.reached != store.reached or version.weights not in (None, store.weights.latest.id):
        return None
    why = _with_today(prediction, store, scoring)
    return why if _add_evidence(why, [store.model]) else None


def explain(
    cluster: Cluster,
    settings: Settings,
    prediction: Prediction,
    progress: Progress,
    exports: Mapping[str, Model] | None = None,
) -> Why:
    """Explains a past prediction. `exports` are models that a scorer may have been pinned to."""
    progress("Reading the model", 0, 0)
    store, version = read_store(cluster, settings), prediction.model
    if Sieve(settings, all_erasures(cluster, settings, store)).covers(prediction):
        return Why(**structs.asdict(prediction), unexplained="Its event was erased since.")
    why = _with_today(prediction, store, store.scoring)
    models, reason = [], _GONE
    maker = None if version.pinned else Makers(cluster, settings, store).of(version)
    store = maker or store
    weights = store.weights.get(version.weights) if version.weights else store.weights.latest
    if not version.events and prediction.tenant:
        reason = "The model had no events of this tenant when this event was scored."
    elif not version.events:
        reason = "There was no model yet when this event was scored."
    elif not prediction.probabilities:
        reason = "The model knew only one class when this event was scored."
    elif version.pinned:
        models = [export for digest, export in (exports or {}).items() if digest == version.pinned]
        reason = (
            f"A scorer that was pinned to the export {version.pinned} made this prediction. "
            "Give that file to `stream-nb why` as --model FILE."
        )
    elif not maker:
        reason = f"The model {version.id} made this prediction. It is not in the model topic."
    elif weights is None:
        cause = f"keeps only {KEPT:,} sets" if store.weights.is_full else "was made again since"
        reason = f"This prediction's weights are gone: the model topic {cause}."
    else:
        tenant = prediction.tenant or None
        earlier = earlier_models(cluster, settings, store, version, progress, tenant)
        if _add_evidence(why, earlier, weights):
            return why
        if removed := what_retention_removed(cluster, store):
            reason = f"The model that made this prediction cannot be rebuilt. {removed}"
    # `scorer.explain` may have published the evidence, but `scorer.top` may have cut classes off.
    is_published = why.evidence and why.unlisted_probability is None
    if not _add_evidence(why, models):
        why.unexplained = None if is_published else reason
        why.add_account()
    return why


def _with_today(prediction: Prediction, store: ModelStore, scoring: Scoring) -> Why:
    why, model = Why(**structs.asdict(prediction)), store.model.of(prediction.tenant or None)
    try:
        values = EventReader(model.schema).values(prediction.attributes)
    except BadEvent:  # it is another model's prediction
        return why
    if model.events:
        version = ModelVersion.of(model, store.reached, scoring)
        why.today = Explained.of(explain_as_served(model, values, scoring), version)
    return why


def _add_evidence(why: Why, models: Iterable[Model], weights: Weights | None = None) -> bool:
    """Takes the evidence from the first model that gives the published probabilities, if any."""
    version = why.model
    for model in (whole.of(why.tenant or None) for whole in models):
        if (model.schema.model_id, model.events) != (version.id, version.events):
            continue
        if weights:
            model.whole.weights = weights
        try:
            scoring = version.scoring()
            found = model.explain(EventReader(model.schema).values(why.attributes), scoring)
        except (BadEvent, ValidationError):
            return False
        spelled = spelled_like(why, found.probabilities)
        if version.events and has_probabilities(spelled, found.probabilities):
            why.prediction, why.probabilities = spelled.prediction, spelled.probabilities
            explained = Explained.of(found, version)
            why.scores, why.prior = explained.scores, explained.prior
            why.evidence = explained.evidence
            why.weights = found.weights or why.weights
            why.words = deciding_words(model, why.attributes, found, scoring)
            why.add_account(model)
            return True
    return False


def earlier_models(
    cluster: Cluster,
    settings: Settings,
    store: ModelStore,
    version: ModelVersion,
    progress: Progress,
    tenant: str | None = None,
) -> Iterator[Model]:
    """Yields candidates, which the caller must check. With a `tenant`, only its counts are right.

    Subtracting what was learned since is quick. But it cannot know what a trainer forgot or erased,
    which replaying the topic from its start can.
    """
    since, latest = sum(version.offsets), sum(store.version())
    ways: list[tuple[str, Sequence[int], int]] = [("Learning the earlier events again", (), since)]
    if not (store.schema.is_timed or store.is_dropped):
        ways.insert(0, ("Taking away what was learned since", version.offsets, latest - since))
    for stage, offsets, total in ways:
        after_batch = partial(_report, progress, stage, count(BATCH, BATCH), total)
        history = History(cluster, store, settings, Findings(), False, after_batch, tenant, offsets)
        if history.available and (model := history.at(version.reached, version.class_map)):
            yield model


def _report(progress: Progress, stage: str, read: Iterator[int], total: int) -> None:
    progress(stage, min(next(read), total), total)
