"""Each tenant's model is the one that it would have alone."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb.common.records import Record
from stream_nb.formats.events.headers import RETRACT_HEADER
from stream_nb.formats.stored import export
from stream_nb.model.terms import fitted_families, terms_of
from stream_nb.model.weights import Weights
from stream_nb.operations.erase import new_erasure
from stream_nb.service.erasure.rules import LetIn
from stream_nb.service.settings import Settings
from tests.support.driver import Driver
from tests.support.models import Comparable
from tests.support.strategies import ATTRIBUTES, events, models

TENANTS = ["acme", "Acme", "7"]
logs = st.lists(
    st.tuples(events, st.sampled_from("abc"), st.sampled_from(TENANTS), st.integers(0, 50)),
    min_size=1,
    max_size=20,
)


def driver_of(attributes=None, **options):
    attributes = attributes or {"x": "category"}
    options = {"tenant": "org", "calibrate": False} | options
    return Driver(Settings(label="y", attributes=attributes, **options))


def predictions(driver, queries):
    return [json.loads(output.value) for output in driver.run(Scorer, queries).outputs]


def current_values(driver):
    return b"".join({record.key: record.value or b"" for record in driver.log}.values())


def tickets(tenant, size, seed=0):
    rng = random.Random(seed)
    labels = rng.choices("ab", k=size)
    return [
        {"org": tenant, "y": f"{tenant}-{y}", "x": f"{tenant}-{y if rng.random() < 0.8 else 'c'}"}
        | {"t": at}
        for at, y in enumerate(labels)
    ]


@settings(max_examples=30)
@given(logs, events, models, st.sampled_from([None, 10]))
def test_a_tenant_predicts_as_if_it_were_alone(log, query, model, half_life):
    options = {"model": model, "half_life": half_life, "time": "t", "scorer": {"explain": True}}
    rows = [event | {"y": y, "org": org, "t": t} for event, y, org, t in log]
    shared = driver_of(ATTRIBUTES, **options)
    for partition in (0, 1):
        shared.run(Trainer, rows[partition::2], partition, time=100_000)
    served = predictions(shared, [query | {"org": tenant} for tenant in TENANTS])
    for tenant, found in zip(TENANTS, served, strict=True):
        alone = driver_of(ATTRIBUTES, tenant=None, **options)
        alone.run(Trainer, [row for row in rows if row["org"] == tenant], time=100_000)
        [expected] = predictions(alone, [query])
        assert found["tenant"] == tenant
        assert found["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-9)
        assert found["model"]["events"] == expected["model"]["events"]
        assert found["skipped"] == expected["skipped"]
        assert found.get("evidence", {}).keys() == expected.get("evidence", {}).keys()


@settings(max_examples=30)
@given(logs, st.lists(events, min_size=4, max_size=4), st.booleans(), st.sampled_from([None, 2]))
@pytest.mark.slow
def test_a_mixed_batch_gives_what_each_tenants_model_gives(log, queries, calibrate, top):
    driver = driver_of(ATTRIBUTES, calibrate=calibrate, abstain_below=0.3, scorer={"top": top})
    driver.run(Trainer, [event | {"y": y, "org": org} for event, y, org, _ in log])
    scorer = driver.step(Scorer)
    model = scorer.store.model
    if calibrate:
        terms = terms_of(model.features.layout(), fitted_families(model.schema))
        model.weights = Weights(terms={term.name: 0.1 + at / 50 for at, term in enumerate(terms)})
    rows = [query | {"org": org} for query in queries for org in [*TENANTS, "new"]]
    records = [Record("in", 0, 0, 0, None, json.dumps(row).encode()) for row in rows]
    for record, output in zip(records, scorer.process(records, {}, 1).outputs, strict=True):
        mixed, alone = (
            json.loads(o.value) for o in (output, *scorer.process([record], {}, 1).outputs)
        )
        assert mixed == alone | {"probabilities": pytest.approx(alone["probabilities"], abs=1e-9)}


@pytest.mark.parametrize("org", [None, "", " ", ["a"], "x" * 257])
def test_an_event_without_a_tenant_is_a_dead_letter(org):
    driver = driver_of()
    for kind in (Trainer, Scorer):
        outcome = driver.run(kind, [{"x": 1, "y": "a", "org": org}, {"x": 1, "y": "a", "org": 7}])
        assert [error.reason for _, error in outcome.rejected] == ["no-tenant"]
    assert list(driver.store().model.counts.by_tenant()) == ["7"]


def test_limits_are_each_tenants_own():
    driver = driver_of(limits={"classes": 2, "tenants": 2})
    rows = [{"x": 1, "y": f"{org}{n}", "org": org} for org in "pqr" for n in range(3)]
    reasons = [error.reason for _, error in driver.run(Trainer, rows).rejected]
    assert sorted(reasons) == ["too-many-classes"] * 2 + ["too-many-tenants"] * 3
    assert sorted(driver.store().model.counts.classes) == ["p0", "p1", "q0", "q1"]


def test_equal_ids_of_two_tenants_are_retracted_apart():
    driver, rows = driver_of(), [{"id": 1001, "x": 1, "y": "a", "org": org} for org in "pqr"]
    driver.run(Trainer, rows)
    outcome = driver.run(Trainer, rows[:2], headers=[(RETRACT_HEADER, b"1")])
    assert not outcome.rejected
    assert list(driver.store().model.counts.by_tenant()) == ["r"]


def test_a_small_tenant_abstains_because_it_may_not_have_met_the_class():
    driver = driver_of(abstain_below=0.95)
    for org, size in (("small", 20), ("large", 200)):
        driver.run(Trainer, [{"x": 1, "y": "a", "org": org}] * size)
        driver.run(Trainer, [{"x": 2, "y": "b", "org": org}] * 2)
    small, large, new = predictions(driver, [{"x": 1, "org": o} for o in ("small", "large", "new")])
    assert small["probabilities"]["a"] == pytest.approx(420 / 431)  # It is above 0.95.
    assert (small["prediction"], large["prediction"]) == (None, "a")
    assert (new["prediction"], new["probabilities"]) == (None, {})


def test_a_commit_writes_only_the_tenants_that_it_touched():
    driver = driver_of()
    driver.run(Trainer, [row for org in range(50) for row in tickets(f"org{org}", 5)])
    [output] = driver.run(Trainer, tickets("org7", 1)).outputs
    assert list(json.loads(output.value)["counts"]["tenants"]) == ["org7"]


@pytest.mark.parametrize("half_life", [None, 50])
@pytest.mark.parametrize("model", ["naive-bayes", "aode"])
def test_tenants_share_weights_and_an_export_keeps_both(half_life, model, tmp_path):
    attributes = {"x": "category", "copy": "category"}
    driver = driver_of(attributes, calibrate=True, half_life=half_life, time="t", model=model)
    rows = [row | {"copy": row["x"]} for org in range(6) for row in tickets(f"o{org}", 40, org)]
    rows.sort(key=lambda row: row["t"])
    driver.run(Trainer, rows[:-10], time=100_000)
    driver.run(Trainer, rows[-10:], time=100_000)
    driver.idle()
    stored = driver.store().model
    assert Comparable(stored.counts) == driver.step(Trainer).store.model.counts
    assert stored.weights.terms
    assert not stored.weights.biases
    [found] = predictions(driver, [{"org": "o1", "x": "o1-a", "copy": "o1-a"}])
    assert found["probabilities"]["o1-a"] > 0.8
    export.save(tmp_path / "model.json", stored, driver.settings.scoring)
    loaded, _ = export.load(tmp_path / "model.json")
    assert (Comparable(loaded.counts), loaded.weights.terms) == (
        stored.counts,
        stored.weights.terms,
    )


@pytest.mark.parametrize("options", [{}, {"calibrate": True}, {"calibrate": True, "half_life": 50}])
def test_erasing_leaves_nothing_and_shuts_the_tenant_out(options):
    driver = driver_of(time="t", **options)
    for partition in (0, 1, 0, 1):
        driver.run(Trainer, tickets("leaver", 30) + tickets("stayer", 30), partition, time=100_000)
    driver.idle()
    assert b"leaver" in current_values(driver)
    driver.erase(erasure := new_erasure(driver.settings, "leaver", None))
    driver.restart()
    driver.run(Trainer, tickets("leaver", 3), time=100_000)
    driver.idle()
    assert b"leaver" not in current_values(driver)
    store = driver.store()
    assert (store.model.counts.events, store.quality.shut_out) == (120, 3)
    assert list(store.quality.tenants) == ["stayer"]
    driver.erase(replace(erasure, let_in=LetIn(0, [])))
    driver.run(Trainer, tickets("leaver", 2), time=100_000)
    assert driver.store().model.of("leaver").events == 2
