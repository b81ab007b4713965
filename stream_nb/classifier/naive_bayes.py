"""The model as a River classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from river import base

from stream_nb.classifier import bags, batches, sentences
from stream_nb.classifier.frame_reader import FrameReader
from stream_nb.classifier.locking import Lock, locked
from stream_nb.common.errors import BadEvent, StreamNBError, summarize
from stream_nb.common.times import ROW_NUMBER, has_unit
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.stored import export, pickles
from stream_nb.formats.stored.migrate.objects import pickled_state
from stream_nb.learning.refitting import learn_sample, refit
from stream_nb.model.attributes import Attribute, Bag
from stream_nb.model.batch import Batch, Values
from stream_nb.model.learner import Refusals
from stream_nb.model.listing import Listing
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scores import Explanation
from stream_nb.model.scoring import Scoring
from stream_nb.model.vocabulary import ONLY_TENANT

_EARLIEST_REAL_TIME = 1e9  # in 2001; no count of events comes near it
_REBUILT = {"_lock", "_model", "_bag", "_reader"}  # when a pickle is opened


def merge(ours: Model, theirs: Model) -> None:
    attributes = theirs.attributes | ours.attributes
    differences = _with_attributes(ours.schema, attributes).differences(
        _with_attributes(theirs.schema, attributes | theirs.attributes)
    )
    if sum(attribute.kind == "bag" for attribute in attributes.values()) > 1:
        differences.append("their bags have different names")
    if differences:
        raise StreamNBError(f"The models cannot be merged: {'; '.join(differences)}.")
    ours.features.add(attributes)
    ours.counts.merge(Listing.of(theirs.counts).counts(ours.counts))
    if not ours.schema.label or ours.schema.attributes == theirs.schema.attributes:
        ours.sample.merge(theirs.sample)
    if not ours.weights.events:  # They serve until the merged sample is large enough.
        ours.weights = replace(theirs.weights, coverage=None)


def _with_attributes(schema: Schema, attributes: dict[str, Attribute]) -> Schema:
    return schema.model_copy(update={"attributes": attributes})


class Clock:
    """Reads the times of events that are about to be learned, and numbers those without one."""

    def __init__(
        self, reader: EventReader, now: float | None, half_life: float | str | None
    ) -> None:
        self._reader, self._now, self._half_life = reader, now, half_life
        self._latest: float | None = None
        self._numbering = False

    def read(self, raw: Any) -> float:
        """The event's own time if it has one, else the number after the latest."""
        if raw is not None or self._reader.schema.time not in (None, ROW_NUMBER):
            time = self._reader.read_time(raw)
        else:
            if not self._numbering:
                self._require_numbered_events()
                self._numbering = True
                self._note(self._now)
            time = (self._latest or 0.0) + 1
        self._note(time)
        return time

    def _require_numbered_events(self) -> None:
        if has_unit(self._half_life) or (self._now or 0) >= _EARLIEST_REAL_TIME:
            raise BadEvent(
                "bad-time",
                "the half-life is a span of time, and the event has no time; "
                "name a field as `time`, or pass `t`",
            )

    def _note(self, time: float | None) -> None:
        if time is not None and (self._latest is None or time > self._latest):
            self._latest = time


class NaiveBayes(base.MiniBatchClassifier):
    """Naive Bayes over categories, numbers and text, from exact counts.

    Parameters
    ----------
    attributes
        The kind of each attribute, as in the configuration file. An attribute that is not
        declared is a number or a time if its first value is one, and otherwise a category,
        until a value of four words or more shows it to be text.
    alpha
        Additive smoothing. With 0 and `calibrate=False`, a zero count rules a class out.
    classes
        The only labels allowed. By default classes appear as they are seen.
    positive, threshold
        Predict the class `positive` from the probability `threshold` up.
    model
        "naive-bayes", or "aode" to count pairs of categories and binned numbers too.
    half_life, time
        Forget old events: seconds, or a duration such as "7d". `time` is the field that holds an
        event's time. Without it, events are numbered from 1, and the half-life counts events.
    calibrate
        Learn how far to trust each attribute. False gives textbook Naive Bayes.
    abstain_below
        Predict None unless some class has this probability.
    label_delay
        How long after its event a label comes, in the half-life's units. With `half_life` and
        `calibrate`, recent events are then trusted only as far as they help at that age.
    tenant
        The field whose values each have their own classes and counts. Every event needs it.
    trees
        Fit boosted trees too, which see how attributes act together. It needs `calibrate`.

    Examples
    --------
    >>> model = NaiveBayes(calibrate=False)
    >>> for colour, label in [("red", "A"), ("red", "A"), ("blue", "A"), ("blue", "B")]:
    ...     model.learn_one({"colour": colour}, label)
    >>> model.predict_one({"colour": "red"})
    'A'
    >>> round(model.predict_proba_one({"colour": "red"})["A"], 5)
    0.84375
    """

    def __init__(
        self,
        attributes: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        classes: Sequence[Any] | None = None,
        positive: Any = None,
        threshold: float | None = None,
        model: str = "naive-bayes",
        half_life: float | str | None = None,
        time: str | None = None,
        calibrate: bool = True,
        abstain_below: float | None = None,
        label_delay: float | str | None = None,
        tenant: str | None = None,
        trees: bool = False,
    ) -> None:
        self.attributes = attributes
        self.alpha = alpha
        self.classes = classes
        self.positive = positive
        self.threshold = threshold
        self.model = model
        self.half_life = half_life
        self.time = time
        self.calibrate = calibrate
        self.abstain_below = abstain_below
        self.label_delay = label_delay
        self.tenant = tenant
        self.trees = trees
        shaping = {"classes": classes, "model": model, "half_life": half_life, "time": time}
        try:
            self._scoring()
            schema = Schema.model_validate(
                {"attributes": attributes or {}, "tenant": tenant, **shaping}
            )
        except ValidationError as error:
            raise ValueError(summarize(error)) from None
        self._scoring().check_with(schema)
        self._lock = Lock()
        self._adopt(Model(schema))

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha", "positive", "threshold", "abstain_below"}

    @property
    @locked
    def class_counts(self) -> dict[Any, int]:
        """How many events of each class were learned, by all tenants together."""
        return dict(self._model.counts.classes)

    @locked
    def learn_one(self, x: dict[Any, Any], y: Any, t: Any = None) -> None:
        """Count one labelled event. With a half-life, `t` can give its time."""
        reader, model = self._reader, self._model
        if not model.attributes:
            self._look_for_bag()
        if self._bag is not None:
            x = bags.gathered(x, self._bag, model)
        label, time = reader.read_label(y), self._time(x, t) if self.half_life else 0.0
        values, tenant = reader.present_values(x), reader.tenant(x)
        if kinds := self._new_kinds(x, values):
            # A refused event must leave no attribute behind.
            _raise_any(model.learner.without_room(Batch.of_one({}, label, time, tenant=tenant)))
            batches.add_attributes(model, kinds)
            values = reader.present_values(x)
        event = model.served(Batch.of_one(values, label, time, tenant=tenant))
        _raise_any(model.learner.learn(event)[1])
        if self.calibrate:
            learn_sample(model.sample, self._scoring(), event)

    @locked
    def unlearn_one(self, x: dict[Any, Any], y: Any, t: Any = None) -> None:
        """Leave the model as if the event had never been learned, or raise `BadEvent`.

        With a half-life the event needs the time, or the number, that it was learned with.
        """
        if self.half_life and t is None and not self.time:
            raise BadEvent("bad-time", "with a half-life, pass the event's time or number as t")
        learner, time = self._model.learner, self._time(x, t) if self.half_life else 0.0
        values, label = self._values(x), self._reader.read_label(y)
        event = Batch.of_one(values, label, time, retracts=True, tenant=self._reader.tenant(x))
        event = self._model.served(event)
        _raise_any(learner.learn(event)[1])
        if self.calibrate:
            self._model.sample.learn(event)
        for name in values.keys() - self._model.schema.attributes.keys() - {self._bag}:
            if not learner.counts.values_of(name):
                self._model.features.remove(name)

    @locked
    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of each class; empty before anything is learned, or of its tenant."""
        own = self._fitted().of(self._reader.tenant(x))
        return own.probabilities(self._values(x), self._scoring())

    @locked
    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        """The predicted class; None before anything is learned, or if it abstains."""
        own, scoring = self._fitted().of(self._reader.tenant(x)), self._scoring()
        return scoring.predictions(own.score(self._values(x), scoring))[0]

    @locked
    def learn_many(self, X: Any, y: Any, t: Any = None) -> None:
        """Count the rows of a data frame, in order. If one is bad, none is counted."""
        if not self._model.attributes:
            self._look_for_bag()
        reader, times = FrameReader(X, self._model, self._bag), []
        labels = reader.labels(y)
        if self.half_life:
            tenants: Sequence[str | None] = reader.tenants or [None] * len(labels)
            clocks = {tenant: self._clock(tenant) for tenant in set(tenants)}
            by_row = map(clocks.__getitem__, tenants)
            times = reader.times(t, lambda raw: next(by_row).read(raw))
        batches.learn(self._model, self._scoring(), reader, labels, times)
        self._fitted()

    @locked
    def predict_proba_many(self, X: Any) -> Any:
        """A data frame with the index of `X`, and a column for each class."""
        reader = FrameReader(X, self._model, self._bag)
        return batches.probabilities(self._fitted(), self._scoring(), reader)

    @locked
    def predict_many(self, X: Any) -> Any:
        """A series with the index of `X`, and what `predict_one` gives for each row."""
        reader = FrameReader(X, self._model, self._bag)
        return batches.predictions(self._fitted(), self._scoring(), reader)

    @locked
    def explain(self, x: dict[Any, Any]) -> Explanation:
        """The prediction with the prior and the evidence of each attribute."""
        return self._fitted().of(self._reader.tenant(x)).explain(self._values(x), self._scoring())

    def merge(self, other: "NaiveBayes") -> Self:
        """Add another model's counts, as if this one had learned its events too. Returns self."""
        with other._lock.held:  # One lock at a time, so that two merges cannot wait for each other.
            theirs = other._model.copy()
        with self._lock.held:
            ours = self._model
            if not ours.counts.events:  # It can still take their tokenizers.
                ours = Model(ours.schema.completed(theirs.schema))
            merge(ours, theirs)
            self._adopt(ours)
        return self

    @locked
    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A new model with the same settings; with `include_attributes`, the same counts too."""
        clone = super().clone(new_params)
        if include_attributes:
            clone._adopt(self._model.copy())
        return clone

    @locked
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, for `load` and `stream-nb predict --model`."""
        export.save(Path(path), self._fitted(from_overdue=0), self._scoring())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save`, `stream-nb model --export` or `stream-nb evaluate --save` wrote."""
        return cls._around(*export.load(Path(path)))

    @locked
    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds plain data in the stored format, and so depends on none of our classes."""
        settings = {name: value for name, value in vars(self).items() if name not in _REBUILT}
        return {"settings": settings, "model": pickles.pickled(self._model, self._scoring())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = pickled_state(state)
        NaiveBayes.__init__(self)  # A setting that is newer than the pickle gets its default.
        vars(self).update(state["settings"])
        self._adopt(pickles.unpickled(state["model"]))

    @classmethod
    def _around(cls, model: Model, scoring: Scoring) -> Self:
        settings = model.schema.stored() | scoring.model_dump(include=set(Scoring.model_fields))
        unnamed = ("label", "label_spellings", "limits")
        classifier = cls(**{k: v for k, v in settings.items() if k not in unnamed})
        classifier._adopt(model)
        return classifier

    def _fitted(self, from_overdue: float = 1.0) -> Model:
        """The model, after a fit if one is due. Learning alone thus never waits for one."""
        if self.calibrate:
            refit(self._model, self._scoring(), from_overdue)
        return self._model

    def _adopt(self, model: Model) -> None:
        self._model, self._bag = model, bags.bag_of(model)
        self._reader = EventReader(model.schema, attributes=model.attributes)

    def _look_for_bag(self) -> None:
        steps = [] if self._model.counts.events else bags.steps_before(self)
        if steps and bags.counts_words(steps[-1]):
            self._model.features.add({"words": Bag()})
            self._adopt(self._model)
        elif any(map(bags.reads_text, steps)):
            raise BadEvent("bad-value", bags.WORDS_AS_NUMBERS)

    def _new_kinds(self, x: dict[Any, Any], values: Values) -> dict[str, Attribute]:
        """A kind for each undeclared field that is new, or that shows itself to be text."""
        if self._model.schema.label:  # It is from the service, and ignores them as that does.
            return {}
        kinds = {} if x.keys() <= values.keys() else self._reader.undeclared(x)[0]
        for name, raw in x.items():
            if not sentences.is_sentence(raw):
                continue
            if name in kinds or sentences.is_guess(self._model, name):
                kinds[name] = sentences.TEXT
        return kinds

    def _values(self, x: dict[Any, Any]) -> Values:
        event = x if self._bag is None else bags.gathered(x, self._bag, self._model)
        return self._reader.present_values(event)

    def _scoring(self) -> Scoring:
        return _scoring(
            self.alpha,
            self.positive,
            self.threshold,
            self.calibrate,
            self.trees,
            self.abstain_below,
            self.label_delay,
        )

    def _clock(self, tenant: str | None) -> Clock:
        clock = self._model.counts.clocks.get(tenant or ONLY_TENANT)
        return Clock(self._reader, clock.now if clock else None, self.half_life)

    def _time(self, x: dict[Any, Any], t: Any) -> float:
        clock = self._clock(self._reader.tenant(x))
        return clock.read(self._reader.raw_time(x) if t is None else t)


def _raise_any(refusals: Refusals) -> None:
    for error in refusals.values():
        raise error


@lru_cache(maxsize=64, typed=True)
def _scoring(*settings: Any) -> Scoring:
    """Cached, since checking the settings takes half as long as a prediction."""
    return Scoring(**dict(zip(Scoring.model_fields, settings, strict=True)))
