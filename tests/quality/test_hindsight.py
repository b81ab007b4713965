import math

import pytest

from stream_nb.quality.hindsight import HindsightTally, count_labels


def tally(labels):
    return HindsightTally(graded=len(labels), labels=count_labels(labels))


def test_the_baseline_is_of_the_same_labels():
    figures = HindsightTally.sum([tally("AAB"), tally("BBBBB")]).figures()
    assert figures["majority"] == 6 / 8
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    assert figures["majority_log_loss"] == pytest.approx(entropy)


def test_there_is_none_for_grades_whose_labels_were_not_counted():
    assert HindsightTally.sum([HindsightTally(graded=3), tally("AB")]).figures()["majority"] is None


def test_many_classes_take_bounded_room():
    total = HindsightTally.sum([tally(["common"] * 100), tally(list(map(str, range(900))))])
    assert (len(total.labels), total.figures()["majority"]) == (100, 0.1)
    entropy = 0.1 * math.log(10) + 0.9 * math.log(1000)
    assert total.figures()["majority_log_loss"] == pytest.approx(entropy)
