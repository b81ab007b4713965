"""The model as a River classifier."""

import copy
import numbers
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from river import base

from stream_nb.common.errors import BadEvent, StreamNBError, in_field, quoted, summarize
from stream_nb.common.times import ROW_NUMBER, now_in_ms, plausible, read_time
from stream_nb.formats import export
from stream_nb.formats.events import field
from stream_nb.formats.reader import EventReader
from stream_nb.model.attributes import Attribute, Category, Number
from stream_nb.model.batch import Values
from stream_nb.model.counts import Label
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Explanation, Scoring


class NaiveBayes(base.Classifier):
    """Naive Bayes over categories, numbers and text, from exact counts.

    Parameters
    ----------
    attributes
        The kind of each attribute, as in the configuration file. An attribute that is not
        declared is a number if its first value is an int or a float, and otherwise a category.
    alpha
        Additive smoothing. With 0, a zero count rules a class out.
    classes
        The only labels allowed. By default classes appear as they are seen.
    positive
        The class that `threshold` applies to.
    threshold
        Predict `positive` from this probability up.
    model
        "naive-bayes", or "aode" to count pairs of categories and binned numbers too.
    half_life
        Forget old events: seconds, or a duration such as "7d". Without `time`, events are
        numbered from 1, and it counts events.
    time
        The field that holds an event's time.

    Examples
    --------
    >>> model = NaiveBayes()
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
    ) -> None:
        self.attributes = attributes
        self.alpha = alpha
        self.classes = classes
        self.positive = positive
        self.threshold = threshold
        self.model = model
        self.half_life = half_life
        self.time = time
        shaping = {"classes": classes, "model": model, "half_life": half_life, "time": time}
        try:
            self._scoring()
            schema = Schema.model_validate({"attributes": attributes or {}, **shaping})
        except ValidationError as error:
            raise ValueError(summarize(error)) from None
        self._adopt(Model(schema))

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha", "positive", "threshold"}

    @property
    def class_counts(self) -> dict[Any, int]:
        """How many events of each class were learned."""
        return dict(self._model.counts.classes)

    def learn_one(self, x: dict[Any, Any], y: Any, t: Any = None) -> None:
        """Count one labelled event. With a half-life, `t` can give its time."""
        label, time = self._read_label(y), self._read_time(x, t) if self.half_life else 0.0
        self._model.learn_one(self._read(x, adopt_new=True), label, time)

    def unlearn_one(self, x: dict[Any, Any], y: Any, t: Any = None) -> None:
        """Leave the model as if the event had never been learned, or raise `BadEvent`.

        With a half-life the event needs the time, or the number, that it was learned with.
        """
        if self.half_life and t is None and not self.time:
            raise BadEvent("bad-time", "with a half-life, pass the event's time or number as t")
        model, time = self._model, self._read_time(x, t) if self.half_life else 0.0
        model.unlearn_one(values := self._read(x), self._read_label(y), time)
        for name in values.keys() - model.schema.attributes.keys():
            if not model.counts.tables[name]:
                model.remove_attribute(name)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """The probability of each class; empty before anything is learned."""
        return self._model.probabilities(self._read(x), self.alpha)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        """The predicted class; None before anything is learned."""
        probabilities = self.predict_proba_one(x)
        if not probabilities:
            return None
        classes = list(probabilities)
        return classes[self._scoring().decide(classes, list(probabilities.values()))]

    def explain(self, x: dict[Any, Any]) -> Explanation:
        """The prediction with the prior and the evidence of each attribute."""
        return self._model.explain(self._read(x), self._scoring())

    def merge(self, other: "NaiveBayes") -> Self:
        """Add another model's counts, as if this one had learned its events too. Returns self."""
        ours, theirs = self._model, other._model
        attributes = theirs.attributes | ours.attributes
        differences = _with_attributes(ours.schema, attributes).differences(
            _with_attributes(theirs.schema, attributes | theirs.attributes)
        )
        if differences:
            raise StreamNBError(f"The models cannot be merged: {'; '.join(differences)}.")
        ours.add_attributes(attributes)
        ours.counts.merge(copy.deepcopy(theirs.counts) if other is self else theirs.counts)
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, for `load` and `stream-nb predict --model`."""
        export.save(Path(path), self._model, self._scoring())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save`, `stream-nb model --export` or `stream-nb evaluate --save` wrote."""
        return cls._around(*export.load(Path(path)))

    @classmethod
    def _around(cls, model: Model, scoring: Scoring) -> Self:
        settings = model.schema.stored() | scoring.model_dump(include=set(Scoring.model_fields))
        classifier = cls(**{k: v for k, v in settings.items() if k not in ("label", "limits")})
        classifier._adopt(model)
        return classifier

    def _adopt(self, model: Model) -> None:
        self._model = model
        self._paths = [name for name in (*model.attributes, self.time or "") if "." in name]
        # A model from the service keeps the service's rules for fields and labels.
        self._service = EventReader(model.schema) if model.schema.label else None

    def _scoring(self) -> Scoring:
        return Scoring(alpha=self.alpha, positive=self.positive, threshold=self.threshold)

    def _read(self, x: dict[Any, Any], adopt_new: bool = False) -> Values:
        attributes, values = self._model.attributes, {}
        if self._paths:
            roots = {path.partition(".")[0] for path in self._paths}
            x = {k: v for k, v in x.items() if k not in roots} | {
                path: field(x, path) for path in self._paths
            }
        for name, raw in x.items():
            attribute = attributes.get(name) or self._undeclared(name := str(name), raw, adopt_new)
            if attribute:
                try:
                    values[name] = attribute.read(raw)
                except BadEvent as error:
                    raise in_field(name, error) from None
        return values

    def _undeclared(self, name: str, raw: Any, adopt_new: bool) -> Attribute | None:
        attributes = self._model.attributes
        if adopt_new and name not in attributes and name != self.time and not self._service:
            numeric = isinstance(raw, numbers.Real) and not isinstance(raw, bool)
            attribute = Number() if numeric else Category()
            if attribute.read(raw) is not None:
                self._model.add_attributes({name: attribute})
        return attributes.get(name)

    def _read_time(self, x: dict[Any, Any], t: Any) -> float:
        schema = self._model.schema
        if t is None and schema.time:
            t = field(x, schema.time)
        if t is None and schema.time in (None, ROW_NUMBER):
            return max(self._model.counts.times, default=0.0) + 1
        return plausible(read_time(t), now_in_ms() / 1000, schema.half_life or 0)

    def _read_label(self, y: Any) -> Label:
        if self._service:
            return self._service.read_label(y)
        if y is None or y != y:
            raise BadEvent("no-label", "the label is missing")
        if self.classes and y not in self.classes:
            raise BadEvent("unknown-class", f"the label {quoted(y)} is not a declared class")
        label: Label = y
        return label


def _with_attributes(schema: Schema, attributes: dict[str, Attribute]) -> Schema:
    return schema.model_copy(update={"attributes": attributes})
