import time

import pytest

from consumers.dashboard.health import Facts, Lags, diagnose
from consumers.dashboard.letters import NO_LETTERS

NO_DRIFT = {"events": 0, "attributes": {}}


def titles(scorer, seconds=20, has_model=True, drift=None):
    """`scorer` gives its members, what it has read and its lag at each second."""
    lags = Lags()
    for second in range(seconds):
        status = dict(zip(("members", "read", "lag"), scorer(second)), group="g")
        lags = lags.after(second, {"trainer": status | {"members": 1, "lag": 0}, "scorer": status})
    facts = Facts(lags, has_model, True, NO_LETTERS, drift, NO_DRIFT, "")
    return [finding["title"] for finding in diagnose(facts)["findings"]]


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        (lambda t: (0, 5, 0), []),
        (lambda t: (0, 5, 1), ["No scorer is running"]),
        (lambda t: (1, 5, 10 * t), ["The scorer makes no progress"]),
        (lambda t: (1, 100 * t, 50 * t + 300 * (t % 2)), ["The scorer's lag is growing"]),
        (lambda t: (1, 100 * t, 9000 - 100 * t), []),
        (lambda t: (1, 9000 * t, 4000 + t), []),
        (lambda t: (1, 100 * t, 5000 * (t > 17)), []),
        (lambda t: (t > 15, 5, 9), []),
    ],
)
def test_the_verdict_on_a_consumer(scorer, expected):
    assert titles(scorer) == expected


def test_a_scorer_that_waits_for_a_model_is_no_trouble():
    assert titles(lambda t: (1, 0, 9), has_model=False) == ["Next: send labelled events"]


@pytest.mark.parametrize(("minutes", "expected"), [(5, ["Drift in the labels"]), (90, [])])
def test_old_drift_is_no_trouble(minutes, expected):
    drift = {"time": 1000 * (time.time() - 60 * minutes), "error_before": 0.1, "error_after": 0.4}
    assert titles(lambda t: (1, 5, 0), drift=drift) == expected
