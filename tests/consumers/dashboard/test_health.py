import time
from unittest.mock import patch

import pytest

from consumers.dashboard.health import diagnose
from consumers.dashboard.lags import stranded_labels
from consumers.dashboard.letters import NO_LETTERS
from consumers.dashboard.live import Live
from stream_nb.quality.quality import Quality
from stream_nb.service.settings import Settings


def titles(scorer, seconds=20, has_model=True, drift=None, trainer_lag=0, waits=0, **more):
    """`scorer` gives its members, what it has read and its lag at each second."""
    letters = more.pop("letters", NO_LETTERS)
    decision = {"threshold": 0.1, "positive": "a"} if more.pop("has_threshold", False) else {}
    live = Live(Settings(label="y", attributes={"x": "category"}, **decision))
    live.loading, live.predictions = False, ["one"]
    vars(live).update(more)
    for second in range(seconds):
        status = dict(zip(("members", "read", "lag"), scorer(second)), group="g")
        statuses = {"trainer": status | {"members": 1, "lag": trainer_lag}, "scorer": status}
        live.lags = live.lags.after(second, statuses, not has_model or second < waits)
    with patch.object(Live, "has_model", has_model):
        health = diagnose(live, Quality(last_drift=drift), letters)
    return [finding["title"] for finding in health["findings"]]


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        (lambda t: (0, 0, 0), []),
        (lambda t: (0, 5, 0), ["No scorer is running"]),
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
    drift = {
        "time": 1000 * (int(time.time()) - 60 * minutes),
        "error_before": 0.1,
        "error_after": 0.4,
    }
    assert titles(lambda t: (1, 5, 0), drift=drift) == expected


def test_a_trainer_with_a_backlog_needs_no_more_events():
    found = titles(lambda t: (1, 0, 0), seconds=2, has_model=False, trainer_lag=3000)
    assert found == ["The trainer is starting on its events"]


@pytest.mark.parametrize(
    ("graded", "accuracy", "has_threshold", "is_trouble"),
    [
        (300, 0.24, False, True),
        (3, 0.24, False, False),
        (300, 0.71, False, False),
        (300, 0.24, True, False),
    ],
)
def test_a_clear_loss_to_the_majority_is_trouble(graded, accuracy, has_threshold, is_trouble):
    figures = {"graded": graded, "accuracy": accuracy, "majority": 0.73}
    figures |= {"log_loss": 0.5, "majority_log_loss": 0.58}
    more = {"served": {"recent": figures, "labelled": graded}, "has_threshold": has_threshold}
    expected = ["Served predictions are worse than the majority"] * is_trouble
    assert titles(lambda t: (1, 5, 0), **more) == expected


def test_a_scorer_has_time_to_start_once_the_model_is_there():
    assert titles(lambda t: (1, 0, 9), seconds=30, waits=28) == []
    assert titles(lambda t: (1, 0, 9), seconds=50, waits=28) == ["The scorer makes no progress"]


def test_unmatched_labels_are_trouble_until_they_stop_waiting():
    stranded, seen = 0, []
    for waiting, labelled, lag in [(900, 0, 900), (1100, 0, 300), (1100, 10**6, 9000), (3, 0, 0)]:
        served = {"waiting_labels": waiting, "labelled": labelled}
        seen.append(stranded := stranded_labels(stranded, served, {"scorer": {"lag": lag}}))
    assert seen == [0, 800, 800, 0]
    assert titles(lambda t: (1, 5, 0), stranded=800) == ["Labels match no prediction"]


def test_letters_that_cannot_be_sent_back_are_trouble():
    reason = {"reason": "too-large", "waiting": 0, "cut": 3, "last": 1000 * time.time()}
    assert titles(lambda t: (1, 5, 0), letters={"reasons": [reason]}) == ["Oversized events"]
