"""`NaiveBayes` as a scikit-learn estimator. This module needs scikit-learn installed."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from stream_nb.classifier import NaiveBayes
from stream_nb.classifier.bags import bag_of
from stream_nb.classifier.frame_reader import Frame, SparseFrame, frame_of
from stream_nb.common.arrays import Floats

__all__ = ["NaiveBayesClassifier"]


class NaiveBayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes data frames and arrays, with categories, text and gaps as they are.

    The parameters are those of `NaiveBayes`. An array's columns are named by their numbers.
    After the first fit, columns are taken by their position. A sparse matrix holds counts of
    words, as `CountVectorizer` makes them.

    Attributes
    ----------
    classes_
        The classes, in the order of the columns of `predict_proba`.
    model_
        The `NaiveBayes` inside, which can explain a prediction or be saved.

    Examples
    --------
    >>> X, y = [["red", 1.0], ["red", 1.2], ["blue", 3.1], ["blue", 2.9]], ["a", "a", "b", "b"]
    >>> NaiveBayesClassifier({1: "number"}).fit(X, y).predict([["red", 1.1]]).tolist()
    ['a']
    """

    trees = False  # for a pickle that is older than this parameter
    _columns: Sequence[str] = ()

    def __init__(
        self,
        attributes: Mapping[Any, Any] | None = None,
        alpha: float = 1.0,
        calibrate: bool = True,
        model: str = "naive-bayes",
        half_life: float | str | None = None,
        time: str | None = None,
        trees: bool = False,
    ) -> None:
        self.attributes = attributes
        self.alpha = alpha
        self.calibrate = calibrate
        self.model = model
        self.half_life = half_life
        self.time = time
        self.trees = trees

    def fit(self, X: Any, y: Any) -> Self:
        self.__dict__.pop("model_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learns more rows. New classes may appear at any time, so `classes` is optional."""
        is_first = not hasattr(self, "model_")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        X = self._table(X, reset=is_first)
        known = [] if is_first else [self.classes_]
        found = unique_labels(y, *known, *([] if classes is None else [classes]))
        attributes = {str(name): kind for name, kind in (self.attributes or {}).items()}
        if isinstance(X, SparseFrame):
            attributes = {"words": "bag"}
        settings = self.get_params() | {"attributes": attributes}
        model = NaiveBayes(**settings) if is_first else self.model_
        model.learn_many(X, y)
        self.model_: NaiveBayes = model
        self.classes_: Any = found
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        found = np.asarray(self.model_.predict_proba_many(self._table(X, reset=False)))
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        probabilities = np.zeros((len(found), len(places)))
        probabilities[:, [places[label] for label in self.model_._model.of(None).classes]] = found
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _table(self, X: Any, reset: bool) -> Frame:
        """A frame stays as it is, so that each column keeps its own type."""
        if issparse(X) and (reset or bag_of(self.model_._model)):
            return self._word_counts(X, reset)
        if issparse(X):
            X = X.toarray()
        if isinstance(X, list):
            X = np.array(X, object)  # NumPy would else turn numbers beside text into text.
        options = {"skip_check_array": hasattr(X, "columns"), "ensure_all_finite": False}
        frame = frame_of(validate_data(self, X, reset=reset, dtype=None, **options))
        if reset:
            self._columns = list(frame.series)
        names = self._columns or frame.series
        frame.series = dict(zip(names, frame.series.values()))
        return frame

    def _word_counts(self, X: Any, reset: bool) -> Frame:
        matrix = validate_data(self, X, reset=reset, accept_sparse="csr", copy=True)
        matrix.sum_duplicates()
        if (matrix.data < 0).any() or (matrix.data % 1).any():
            raise ValueError(
                "A sparse matrix must hold counts of words, such as 0, 1 or 2. Use CountVectorizer "
                "and not TfidfVectorizer, or pass other numbers as a dense array."
            )
        if reset:
            self._columns = ()
        return SparseFrame(matrix)
