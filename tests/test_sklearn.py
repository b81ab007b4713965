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
    in_parts = NaiveBayesClassifier()
    for label in ("yes", "no"):
        in_parts.partial_fit(X[label == Y], Y[label == Y])
    assert in_parts.predict_proba(X) == pytest.approx(np.array(expected))
    on_array = NaiveBayesClassifier().fit(X.to_numpy(), Y)
    assert on_array.predict_proba(X.to_numpy()) == pytest.approx(np.array(expected))


def test_it_works_in_searches_and_pipelines():
    search = GridSearchCV(
        NaiveBayesClassifier(), {"model": ["naive-bayes", "aode"]}, scoring="neg_log_loss"
    )
    assert search.fit(X, Y).best_params_ == {"model": "aode"}
    numbers, labels = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 12
    numbers[:, 0] += 9 * labels
    pipeline = make_pipeline(StandardScaler(), NaiveBayesClassifier(alpha=0))
    assert cross_val_score(pipeline, numbers, labels).min() > 0.95
