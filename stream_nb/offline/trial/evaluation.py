"""Test-then-train: each event is graded by the model of the events before it, then learned."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict, cast

from stream_nb.common.errors import BadEvent
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.loop import Prequential, Tested
from stream_nb.model.batch import Batch, rows_by
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.outlook import HeldOut, Latest, cutoffs_of
from stream_nb.offline.trial.trials import changes_rarely
from stream_nb.quality.cutoffs import Search, Target
from stream_nb.quality.grader import Answers, Ranking, answers_of, grade
from stream_nb.quality.quality import CalibrationBin, Confusion, Quality
from stream_nb.quality.tenants import TenantFigures, worst_tenants
from stream_nb.quality.thresholds import AtThreshold
from stream_nb.quality.trend import Means, Tally, ratio

_MOST_CONFUSED = 10


class Baseline(TypedDict):
    accuracy: float | None
    log_loss: float | None


class Baselines(TypedDict):
    majority: Baseline
    last_label: Baseline


class ClassReport(TypedDict):
    events: int
    precision: float | None
    recall: float | None


class Answered(TypedDict):
    share: float | None
    accuracy: float | None


class Tenants(TypedDict):
    count: int
    worst: list[TenantFigures]


class Particulars(TypedDict, total=False):
    """What only some reports have."""

    positive: str
    roc_auc: float | None
    average_precision: float | None
    tenant: str
    """The one tenant whose events were graded, if one was asked for."""
    tenants: Tenants


class ThresholdsFrom(TypedDict):
    method: Literal["held-out", "latest"]
    events: int


class Outlook(TypedDict):
    """The model at the end of the file. All other figures include its cold start."""

    thresholds: list[AtThreshold]
    thresholds_from: ThresholdsFrom
    target: Search | None
    suggested: dict[str, float | str] | None
    """The settings that reach the target."""


class EvaluationReport(Means, Outlook, Particulars):
    events: int
    baselines: Baselines
    classes: dict[str, ClassReport]
    confusion: dict[str, dict[str, int]]
    calibration: list[CalibrationBin]
    calibration_error: float | None
    most_confused: list[Confusion]
    label_delay: float | str | None
    answered: Answered | None
    """This needs `abstain_below`. The other figures include answers that were held back."""


class Predicted(TypedDict):
    """A line of `evaluate --predictions`."""

    row: int
    tenant: NotRequired[str]
    label: str
    prediction: str | None
    probabilities: dict[Any, float]


class Place(NamedTuple):
    """Where an event is in its file."""

    number: int
    line: int


class _Baselines:
    """Two ways to answer without a model: the commonest label so far, and the last one."""

    def __init__(self) -> None:
        self.repeats = 0
        """How often the last label was right."""
        self._waiting, self._seen = deque[Any](), Counter[Any]()
        self._commonest: Any = None
        self._last: Any = None
        self._events = 0

    def answer(self, label: Any, arrived: float) -> tuple[Any, Any, float, float]:
        """The commonest label's answer to the next event, once so many labels have come."""
        while self._events < arrived and self._waiting:
            self._learn(self._waiting.popleft())
        self._waiting.append(label)
        self.repeats += label == self._last
        seen, events = self._seen, max(1, self._events)
        return label, self._commonest, seen[label] / events, seen[self._commonest] / events

    def _learn(self, label: Any) -> None:
        seen, top = self._seen, self._commonest
        seen[label] += 1
        self._events += 1
        self._last = label
        # In a tie, the label that sorts first is the commonest.
        if top is None or (-seen[label], label) < (-seen[top], top):
            self._commonest = label


class Evaluation:
    """Learns batches test-then-train, and gathers the figures that `evaluate` reports."""

    def __init__(
        self,
        schema: Schema,
        scoring: Scoring,
        on_prediction: Callable[[Predicted], object] | None = None,
        tenant: str | None = None,
    ) -> None:
        """With a `tenant`, only its events are graded. All are learned, for the weights."""
        self.model, self._tenant = Model(schema), tenant
        self._scoring, self._on_prediction = scoring, on_prediction
        delay, exact = LabelDelay(schema, scoring), not scoring.calibrate
        self._loop = Prequential(self.model, scoring, self._grade, exact, delay=delay)
        is_in_order = schema.is_timed or scoring.label_delay
        self._final = Latest(scoring) if is_in_order else HeldOut(self.model, scoring)
        self._baselines = defaultdict[str | None, _Baselines](_Baselines)
        self._predicted: list[Predicted] = []
        self._quality, self._ranking, self._answered = Quality(), Ranking(), Tally()
        self._labels: Counter[Any] = Counter()

    def run(self, batch: Batch, places: Sequence[Place]) -> dict[Place, BadEvent]:
        """Returns why any events were refused. A retraction leaves the grades as they are."""
        refusals = self._loop.run(batch, places)
        if isinstance(self._final, HeldOut):
            refused = {row for row, place in enumerate(places) if place in refusals}
            self._final.add(batch.without(refused).of_tenant(self._tenant))
        if self._on_prediction:
            # Tenants are tested one after another, so the order of the events must be restored.
            turns = {place.number: turn for turn, place in enumerate(places)}
            for predicted in sorted(self._predicted, key=lambda one: turns[one["row"]]):
                self._on_prediction(predicted)
            self._predicted.clear()
        return refusals

    def finish(self) -> dict[Place, BadEvent]:
        return self._loop.finish()

    def report(self, target: Target | None = None) -> EvaluationReport:
        figures, confusion = self._quality.report(), self._quality.confusion
        classes, predicted = dict[str, ClassReport](), Counter[str]()
        for row in confusion.values():
            predicted.update(row)
        for label, events in sorted(self._labels.items()):
            hits = confusion.get(label, {}).get(label, 0)
            classes[label] = {
                "events": events,
                "precision": ratio(hits, predicted[label]),
                "recall": ratio(hits, sum(confusion.get(label, {}).values())),
            }
        answered = Answered(
            share=ratio(self._answered.graded, figures["graded"]),
            accuracy=self._answered.means()["accuracy"],
        )
        particulars = self._particulars()
        repeats = sum(baselines.repeats for baselines in self._baselines.values())
        majority = Baseline(accuracy=figures["majority"], log_loss=figures["majority_log_loss"])
        last_label = Baseline(accuracy=ratio(repeats, figures["graded"]), log_loss=None)
        return {
            "events": self._labels.total(),
            **self._quality.total.means(),
            "baselines": {"majority": majority, "last_label": last_label},
            "classes": classes,
            "confusion": confusion,
            "calibration": figures["calibration"],
            "calibration_error": self._quality.calibration_error(),
            "most_confused": self._quality.most_confused(_MOST_CONFUSED),
            "answered": None if self._scoring.abstain_below is None else answered,
            "label_delay": self._scoring.label_delay,
            **self._outlook(particulars.get("positive"), target),
            **particulars,
        }

    def _outlook(self, positive: str | None, target: Target | None) -> Outlook:
        # With one class every answer is right, which says nothing of any cutoff.
        answers = self._final.answers() if len(self._labels) > 1 else []
        cutoffs = cutoffs_of(answers, self._scoring, positive)
        search = cutoffs.search(target) if target else None
        suggested = dict[str, float | str]()
        if search and search["outcome"] == "reached" and search["at"]:
            if positive is not None and self._scoring.positive_place([positive]) is None:
                suggested["positive"] = positive  # A threshold is refused without it.
            name = "threshold" if cutoffs.is_threshold else "abstain_below"
            suggested[name] = search["at"]["threshold"]
        return {
            "thresholds": cutoffs.table(),
            "thresholds_from": {
                "method": "latest" if isinstance(self._final, Latest) else "held-out",
                "events": len(answers),
            },
            "target": search,
            "suggested": suggested or None,
        }

    def _particulars(self) -> Particulars:
        found = Particulars()
        rarer_first = sorted(self._labels, key=lambda label: (self._labels[label], label))
        place = self._scoring.positive_place(rarer_first)
        if len(rarer_first) == 2:
            found["positive"] = rarer_first[place or 0]
            found["roc_auc"] = self._ranking.roc_auc()
            found["average_precision"] = self._ranking.average_precision(found["positive"])
        elif place is not None:
            found["positive"] = rarer_first[place]
        if self._tenant:
            found["tenant"] = self._tenant
        elif self.model.schema.tenant:
            worst = worst_tenants(self._quality.tenants)
            found["tenants"] = {"count": len(self._baselines), "worst": worst}
        return found

    def _grade(self, tested: Tested) -> None:
        for tenant, rows in rows_by(tested.tenants or [None] * len(tested.labels)).items():
            if self._tenant in (None, tenant):
                self._grade_own(tested.select(rows) if tenant else tested, tenant)

    def _grade_own(self, tested: Tested, tenant: str | None) -> None:
        majority = list(map(self._baselines[tenant].answer, tested.labels, tested.arrived))
        self._labels.update(tested.labels)
        if self._on_prediction:
            self._note_predictions(tested, tenant)
        majority = list(compress(majority, tested.scores.has_classes))
        if not majority:
            return
        tested = tested.with_a_model()
        labels, scores = tested.labels, tested.scores.without_unknown_classes()
        answers, _ = answers_of(scores, labels, self._scoring)
        graded = grade(answers, Answers.of(majority))
        graded.tenants = {tenant: graded.total.sums()} if tenant else {}
        self._quality.merge(graded)
        if isinstance(self._final, Latest):
            self._final.add(scores, labels, tenant)
        if len(self._labels) <= 2:
            self._ranking.update(labels, scores.classes, scores.probabilities)
        answered = ~self._scoring.abstains(scores.sureness)
        self._answered.graded += int(answered.sum())
        self._answered.correct += int(answers.right[answered].sum())

    def _note_predictions(self, tested: Tested, tenant: str | None) -> None:
        scores = tested.scores
        answers = self._scoring.predictions(scores), scores.by_class(scores.probabilities)
        for row, label, prediction, shares in zip(tested.tags, tested.labels, *answers):
            found = {"label": label, "prediction": prediction, "probabilities": shares}
            place = {"row": row.number, "tenant": tenant} if tenant else {"row": row.number}
            self._predicted.append(cast(Predicted, place | found))


def looks_sorted(report: EvaluationReport) -> bool:
    changes = report["graded"] * (1 - (report["baselines"]["last_label"]["accuracy"] or 0))
    if "tenants" in report:  # Each has its own classes, so the sizes of all say nothing.
        misses = report["graded"] * (1 - (report["baselines"]["majority"]["accuracy"] or 0))
        return misses >= 5 and changes <= misses / 5
    sizes = [found["events"] for found in report["classes"].values()]
    return changes_rarely(sizes, changes)
