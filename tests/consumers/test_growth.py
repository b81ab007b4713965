"""Work and memory follow the job, whatever its shape."""

import random
import tracemalloc

import pytest

from consumers.runtime.batches import MOST_BYTES, Batches, BatchSize
from consumers.runtime.step import MOST_NUMBERS
from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb.service.settings import Settings
from tests.support.driver import Backlog, Driver
from tests.support.work import calls


def table(attributes, events, values="abcdefgh"):
    chance, names = random.Random(1), [f"a{n}" for n in range(attributes)]
    return [
        dict(zip(names, chance.choices(values, k=attributes)), y=chance.choice("pq"))
        for _ in range(events)
    ]


def driver_of(events, **settings):
    kinds = {name: "category" for name in events[0] if name not in ("y", "at")}
    return Driver(Settings(label="y", attributes=kinds, calibrate=False, **settings))


def calls_to_train(events, **settings):
    """For the second half, once the model has its shape."""
    driver, half = driver_of(events, **settings), len(events) // 2
    driver.run(Trainer, events[:half])  # which also imports the drift detector
    return calls(lambda: driver.run(Trainer, events[half:]))


def test_ten_times_the_attributes_take_no_more_than_ten_times_the_work():
    assert calls_to_train(table(100, 500)) < 11 * calls_to_train(table(10, 500))


def test_the_calls_for_pairs_do_not_grow_with_the_events_of_each_pair():
    pairs = 30 * 29 // 2
    assert calls_to_train(table(30, 2000), model="aode") < 1000 * pairs // 2


@pytest.mark.parametrize("half_life", [1, 30])
def test_a_short_half_life_takes_no_more_work_than_a_long_one(half_life):
    events = table(3, 2000)
    short, long = (calls_to_train(events, half_life=h) for h in (half_life, 100_000))
    assert short < 2 * long


def test_a_batch_is_bounded_by_bytes_and_the_rest_waits_uncommitted():
    backlog = Backlog([b"x" * 100_000] * 100)
    batches, offsets = Batches(backlog, BatchSize(10), lambda: 1000), []
    while records := batches.take(0):
        assert sum(len(record.value) for record in records) <= MOST_BYTES
        offsets += [record.offset for record in records]
        assert list(batches.positions().values()) == [len(offsets)]
    assert offsets == list(range(100))


def test_a_batch_is_bounded_by_the_scores_that_it_implies():
    events = [{"a": "v", "y": n} for n in range(1000)]
    (driver := driver_of(events)).run(Trainer, events)
    sizes = [len(outcome.outputs) for outcome in driver.drain(driver.step(Scorer), events)]
    assert sum(sizes) == 1000
    assert max(sizes) * 1000 <= MOST_NUMBERS


def test_a_scorer_holds_on_to_few_long_texts():
    driver = Driver(Settings(label="y", attributes={"text": "text"}, calibrate=False))
    driver.run(Trainer, [{"text": "short", "y": 1}])
    scorer, long = driver.step(Scorer), {"text": " ".join(["w" * 199] * 500)}
    tracemalloc.start()
    assert sum(len(outcome.outputs) for outcome in driver.drain(scorer, [long] * 300)) == 300
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 10e6  # the texts are 30 MB


def settled_limit(seconds_for):
    size = BatchSize(transaction_timeout=10)
    for _ in range(30):
        size.adapt(size.limit, seconds_for(size.limit))
    return size.limit


def test_batches_shrink_only_where_that_makes_them_quicker():
    assert settled_limit(lambda events: 3 + events / 10_000) == 1000
    assert 10 <= settled_limit(lambda events: events / 10) <= 25


def test_a_rare_value_takes_little_memory_and_an_id_is_named(caplog):
    events = [{"ticket": f"t{n:09}", "y": n % 2} for n in range(30_000)]
    (driver := driver_of(events)).run(Trainer, events)
    assert "ticket looks like an id" in caplog.text
    tracemalloc.start()
    store = driver.store()
    values, (held, _) = store.model.counts.rows_of_values(), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert values == 30_000
    assert held / values < 190  # bytes, which is 570 MB for three million
