"""A batch of several tenants, or with retractions, does what its parts would do on their own."""

import random
from dataclasses import replace

import pandas as pd
import pytest

from stream_nb import NaiveBayes
from stream_nb.learning.loop import Prequential
from stream_nb.model.listing import Listing
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from tests.support.models import Comparable, as_batch
from tests.support.strategies import ATTRIBUTES, seeded_events

PLAIN = Scoring(calibrate=False)
AODE, FADING = {"model": "aode"}, {"half_life": 5}
LIMITS = {"limits": {"values": 4, "pairs": 120, "classes": 2, "tenants": 2}}
variants = pytest.mark.parametrize("options", [{}, AODE | FADING, {"half_life": 0.2}], ids=str)


def schema_of(attributes=ATTRIBUTES, tenant="org", **options):
    return Schema(label="y", attributes=attributes, tenant=tenant, time="t", **options)


def alone(batch, tenant):
    return replace(batch.of_tenant(tenant), tenants=())


def by_event(scores):
    return list(scores.by_class(scores.probabilities))


@variants
@pytest.mark.parametrize("labels", ["abc", "abcdefghijkl"])
def test_tenants_learn_and_score_as_separate_models(options, labels):
    chance, schema = random.Random(0), schema_of(**options)
    batch = as_batch(schema, list(seeded_events(chance, 90, labels=labels)))
    queries = as_batch(schema, list(seeded_events(chance, 20, "pqrs")))
    shared = Model(schema)
    for part in batch.in_parts(40):
        shared.learner.learn(part)
    scorings = [PLAIN, Scoring(alpha=0, calibrate=False), Scoring(calibrate=True)]
    mixed = [by_event(shared.score(queries, scoring)) for scoring in scorings]
    for tenant in "pqrs":
        own, named = Model(schema_of(tenant=None, **options)), Model(schema)
        own.learner.learn(alone(batch, tenant))
        named.learner.learn(batch.of_tenant(tenant))
        assert Comparable(shared.counts.of_tenant(tenant)) == named.counts
        for scoring, found in zip(scorings, mixed):
            expected = by_event(own.score(alone(queries, tenant), scoring))
            theirs = [each for each, name in zip(found, queries.tenants) if name == tenant]
            assert theirs == [pytest.approx(each, abs=1e-9) for each in expected]


@pytest.mark.parametrize("options", [{}, AODE | FADING, {"half_life": 0.2}, AODE | LIMITS], ids=str)
@pytest.mark.parametrize("ranks", [False, True])
def test_tenants_are_tested_then_trained_as_single_events_are(options, ranks):
    kinds = {name: kind for name, kind in ATTRIBUTES.items() if ranks or name != "price"}
    schema, scoring, found = schema_of(kinds, **options), PLAIN, {}
    batch = as_batch(schema, list(seeded_events(random.Random(1), 36)))
    shared, single = Model(schema), Model(schema)
    assert shared.can_run != ranks

    def note(tested):
        found.update(zip(tested.tags, by_event(tested.scores), strict=True))

    loop = Prequential(shared, scoring, note, exact=True)
    refused = loop.run(batch[:12]) | loop.run(batch[12:], range(12, batch.size))
    for row, event in enumerate(batch.in_parts(1)):
        [expected] = by_event(single.score(event, scoring))
        assert bool(single.learner.learn(event)[1]) == (row in refused)
        assert found.get(row) == (None if row in refused else pytest.approx(expected, abs=1e-6))
    assert Comparable(shared.counts) == single.counts


@pytest.mark.parametrize(
    "options", [{}, AODE | FADING, {"half_life": 0.05}, AODE | LIMITS, FADING | LIMITS], ids=str
)
@pytest.mark.parametrize("seed", range(2))
def test_retractions_do_what_single_events_do_and_keep_the_sizes_right(options, seed):
    chance, schema = random.Random(seed), schema_of(**options)
    log = chance.choices(list(seeded_events(chance, 12)), k=40)
    batch = as_batch(schema, log, [chance.random() < 0.4 for _ in log])
    single, batched = Model(schema), Model(schema)
    total = batched.counts.empty()
    for part in batch.in_parts(8):
        sizes = batched.counts.sizes
        change, refusals = batched.learner.learn(part)
        total.merge(change)
        singly = [single.learner.learn(event)[1] for event in part.in_parts(1)]
        expected = {row: found[0].reason for row, found in enumerate(singly) if found}
        assert {row: error.reason for row, error in refusals.items()} == expected
        assert batched.counts == Comparable(single.counts) == total

        afresh = Listing.of(batched.counts).counts(batched.counts)
        assert [*map(list, sizes.cells())] == [*map(list, afresh.sizes.cells())]


def test_a_value_that_was_once_refused_is_learned_and_retracted_as_by_single_events():
    schema = Schema(label="y", attributes={"x": "category"}, limits={"values": 3})
    single, batched = Model(schema), Model(schema)
    for model in (single, batched):
        model.learner.learn(as_batch(schema, [({"x": x}, "a") for x in "pqrs"]))
        model.learner.learn(as_batch(schema, [({"x": "p"}, "a")], [True]))
    batch = as_batch(schema, [({"x": "s"}, "a")] * 2, [False, True])
    batched.learner.learn(batch)
    for event in batch.in_parts(1):
        single.learner.learn(event)
    assert Comparable(batched.counts) == single.counts


def test_a_mixed_batch_is_scored_in_parts_alike(monkeypatch):
    chance, schema = random.Random(0), schema_of()
    model = Model(schema)
    model.learner.learn(as_batch(schema, list(seeded_events(chance, 40))))
    queries = as_batch(schema, list(seeded_events(chance, 13, "pqrs")))
    whole = model.score(queries, PLAIN, explain=True)
    for size in (1, 2, 5):
        monkeypatch.setattr(model, "reach", lambda *_, size=size: size)
        parts = model.score(queries, PLAIN, explain=True)
        assert by_event(parts) == list(map(pytest.approx, by_event(whole)))
        assert PLAIN.predictions(parts) == PLAIN.predictions(whole)
        assert parts.sureness == pytest.approx(whole.sureness)


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"calibrate": True, "tenant": "org"}])
def test_a_large_batch_whose_rows_repeat_scores_as_its_events_do(options):
    chance = random.Random(0)
    frame = pd.DataFrame(
        {name: chance.choices(["p", "q", "r", None], k=900) for name in ("a", "b", "c")}
    ).assign(org=chance.choices("xy", k=900))
    model = NaiveBayes(model="aode", **{"calibrate": False} | options)
    model.learn_many(frame[:600], (frame["a"] == frame["b"])[:600])
    frame.loc[::7, "c"] = "unseen"
    at_once = model.predict_proba_many(frame).to_dict("records")
    for found, event in zip(at_once[:30], frame.to_dict("records")):
        assert found == pytest.approx(model.predict_proba_one(event), abs=1e-12)
