"""Shapes of data that could make time or memory grow faster than the job.

Each is a generator of a size: it sets up, yields, and then does the work that is measured. They
run the real trainer and scorer, in the commit loop's batches, with no broker.
"""

import random
from collections import deque

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb.service.settings import Settings
from tests.support.driver import Driver


def attributes(size, **settings):
    names, chance = [f"a{number}" for number in range(size)], random.Random(1)
    events = [
        dict(zip(names, chance.choices("abcdefgh", k=size)), y=chance.choice("pq"))
        for _ in range(3000)
    ]
    driver = _driver(dict.fromkeys(names, "category"), **settings)
    yield
    _drain(driver, driver.step(Trainer), events)


def paired_attributes(size):
    yield from attributes(size, model="aode")


def classes_of_text(size, kilobytes=15, documents=1000):
    chance, words = random.Random(1), [f"w{number:05}" for number in range(20_000)]
    driver = _driver({"text": "text"})
    learned = ({"text": " ".join(chance.choices(words, k=20)), "y": n % size} for n in range(5000))
    _drain(driver, driver.step(Trainer), learned)
    texts = [" ".join(chance.choices(words, k=kilobytes * 1000 // 7)) for _ in range(10)]
    scorer = driver.step(Scorer)
    yield
    _drain(driver, scorer, ({"text": texts[n % 10]} for n in range(documents)))


def length_of_text(size):
    yield from classes_of_text(77, kilobytes=size)


def half_life(size):
    chance, kinds = random.Random(1), dict.fromkeys("abc", "category")
    events = [dict(zip("abcy", chance.choices("pq", k=4))) for _ in range(100_000)]
    driver = _driver(kinds, half_life=size)
    yield
    _drain(driver, driver.step(Trainer), events)


def distinct_values(size):
    driver = _driver({"ticket": "category"}, limits={"values": size})
    yield
    events = ({"ticket": f"t{number:09}", "y": number % 2} for number in range(size))
    for _ in driver.drain(driver.step(Trainer), events):
        driver.log.clear()  # Kafka would hold that


def _driver(kinds, **settings):
    import river.drift  # noqa: F401  # a trainer imports it at its first grade, which takes a second

    return Driver(Settings(label="y", attributes=kinds, calibrate=False, **settings))


def _drain(driver, step, events):
    deque(driver.drain(step, events), maxlen=0)
