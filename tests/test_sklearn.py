import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from stream_nb.sklearn import NaiveBayesClassifier
from tests.support import PASSENGERS
from tests.support.models import trained

PEOPLE = pd.read_csv(PASSENGERS).sample(frac=1, random_state=0)
X, Y = PEOPLE[["class", "age", "sex"]], PEOPLE["survived"]


@pytest.mark.parametrize("calibrate", [False, True])
def test_scikit_learns_own_checks_pass(calibrate):
    check_estimator(NaiveBayesClassifier(calibrate=calibrate), on_skip=None)


def test_frames_arrays_and_parts_give_the_probabilities_of_the_model_inside():
    inside = trained(zip(X.to_dict("records"), Y))
    expected = [list(inside.predict_proba_one(x).values()) for x in X.to_dict("records")]
    in_parts = NaiveBayesClassifier(calibrate=False)
    for label in ("yes", "no"):
        in_parts.partial_fit(X[label == Y], Y[label == Y])
    assert in_parts.predict_proba(X) == pytest.approx(np.array(expected))
    on_array = NaiveBayesClassifier(calibrate=False).fit(X.to_numpy(), Y)
    assert on_array.predict_proba(X.to_numpy()) == pytest.approx(np.array(expected))


def test_it_works_in_searches_and_pipelines():
    search = GridSearchCV(
        NaiveBayesClassifier(calibrate=False),
        {"model": ["naive-bayes", "aode"]},
        scoring="neg_log_loss",
    )
    assert search.fit(X, Y).best_params_ == {"model": "aode"}
    numbers, labels = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 12
    numbers[:, 0] += 9 * labels
    pipeline = make_pipeline(StandardScaler(), NaiveBayesClassifier(alpha=0, calibrate=False))
    assert cross_val_score(pipeline, numbers, labels).min() > 0.95


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_columns_count_by_their_position():
    expected = NaiveBayesClassifier(calibrate=False).fit(X, Y).predict_proba(X)
    tables = X, X.to_numpy(), X.set_axis([10, 20, 30], axis=1), X.set_axis([2, 1, 0], axis=1)
    for fitted_on in tables:
        estimator = NaiveBayesClassifier(calibrate=False).fit(fitted_on, Y)
        calibrated = NaiveBayesClassifier().fit(fitted_on, Y)
        own = calibrated.predict_proba(fitted_on)  # The columns' names have a part in the folds.
        for table in tables:
            assert estimator.predict_proba(table) == pytest.approx(expected)
            assert calibrated.predict_proba(table) == pytest.approx(own)


@pytest.mark.filterwarnings("error")
def test_a_second_fit_gives_no_warning():
    assert NaiveBayesClassifier().fit(X, Y).fit(X, Y).partial_fit(X, Y).score(X, Y) > 0.7
