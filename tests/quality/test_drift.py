import random

import pytest

from stream_nb.quality.quality import DriftWatch


def alerts(rates, batch):
    chance, watch = random.Random(1), DriftWatch()
    errors = [chance.random() < rate for rate in rates for _ in range(450)]
    batches = (errors[start : start + batch] for start in range(0, len(errors), batch))
    return [drift for some in batches for drift in watch.update(some, now=1)]


@pytest.mark.parametrize("batch", [1, 32, 900])
def test_a_falling_error_is_no_alert_even_for_a_new_detector(batch):
    assert alerts([0.9, 0.5, 0.1, 0.1], batch) == []


@pytest.mark.parametrize("batch", [1, 32, 900])
def test_a_rise_is_told_from_where_it_began(batch):
    (drift,) = alerts([0.2, 0.8], batch)
    assert drift["error_before"] == pytest.approx(0.2, abs=0.06)
    assert drift["error_after"] > drift["error_before"] + 0.05
