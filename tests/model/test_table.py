"""The table holds what a plain dict would, however large it or its amounts grow."""

import random
from collections import Counter

import numpy as np
import pytest

from stream_nb.model import table as tables
from stream_nb.model.batch import Batch
from stream_nb.model.listing import differences, new_counts
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.model.table import Cells, Table, summed

KEYS = 400


def cells_of(amounts):
    keys = sorted(amounts)
    fits = all(abs(amount) < 2**62 for amount in amounts.values())
    values = np.array([amounts[key] for key in keys], np.int64 if fits else object)
    return Cells(np.array(keys, np.int64), values)


def listed(cells):
    return list(zip(cells.keys.tolist(), cells.amounts.tolist()))


@pytest.mark.parametrize("largest", [3, 2**60, 2**100])
def test_a_table_holds_what_a_dict_does(largest, monkeypatch):
    monkeypatch.setattr(tables, "_SMALL_TABLE", 10)
    chance, table, plain, runs = random.Random(0), Table(), Counter(), set()
    for _ in range(150):
        keys = chance.sample(range(KEYS), chance.choice([0, 1, 5, 60]))
        top = chance.choice([3, largest])
        change = {key: chance.choice([-plain[key], -top, top, top]) for key in keys}
        change = {key: amount for key, amount in change.items() if amount}
        came = {key: bool(plain[key] + change[key]) - bool(plain[key]) for key in change}
        found = table.add(cells_of(change))
        assert dict(listed(found) if found else []) == {k: n for k, n in came.items() if n}
        plain.update(change)
        runs.add(len(table._runs))

        held = [(key, amount) for key, amount in sorted(plain.items()) if amount]
        assert listed(table.cells()) == held
        assert table.get(np.arange(-1, KEYS + 1)).tolist() == [
            plain[k] for k in range(-1, KEYS + 1)
        ]
        starts = chance.choices(range(KEYS), k=3)
        spans, cells = table.spans(np.array(starts), 20)
        for span, start in enumerate(starts):
            expected = [cell for cell in held if start <= cell[0] < start + 20]
            assert sorted(listed(cells.where(spans == span))) == expected
    assert {1, 2} <= runs


@pytest.mark.parametrize("step", [2**60, -(2**60), 2**61, 2**62 - 1])
def test_an_amount_grows_past_64_bits(step):
    table = Table()
    for times in range(1, 20):
        table.add(cells_of({7: step}))
        assert listed(table.cells()) == [(7, times * step)]


def test_equal_keys_are_summed():
    found = summed(np.array([7, 3, 7]), np.array([2**70, 1, 2**70], object))
    assert listed(found) == [(3, 1), (7, 2**71)]


@pytest.mark.parametrize("doublings", [0, 30])
def test_the_sums_of_vectors_do_not_overflow(doublings):
    model = Model(Schema(attributes={"e": {"kind": "vector", "size": 2}}))
    vector = model.attributes["e"].read([65504, -65504])
    model.learner.learn(Batch(100, {"e": [vector] * 100}, ["A"] * 100))
    for _ in range(doublings):
        model.counts.merge(model.counts.of_tenant(""))
    cells = {name: n for name, n, _ in differences(model.counts, new_counts())}
    events, largest = 100 << doublings, 65504 << 24
    assert cells["the count of e and sum 0 in class 'A'"] == events * largest
    assert cells["the count of e and sum 1 in class 'A'"] == -events * largest
    assert cells["the count of e and squares in class 'A'"] == 2 * events * largest**2

    other = model.attributes["e"].read([0, 1])
    model.learner.learn(Batch(1, {"e": [other]}, ["B"]))
    found = model.copy().of(None).probabilities({"e": vector}, Scoring(calibrate=False))
    assert found == pytest.approx({"A": 1, "B": 0})
