"""Format 3 opens whole in every later release. Never edit these fixtures.

Each sample has learned the first 60 `orders`, and is stored with one prediction.
"""

import json

import jsonschema
import pytest

from consumers.joiner.restoring import restore_store
from consumers.trainer import Trainer
from stream_nb import NaiveBayes
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.operations.erase import new_erasure
from stream_nb.service.configuration import load_settings
from stream_nb.service.erasure.rules import Erasures
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.entries import LateLabel
from stream_nb.service.joining.matching import Matcher
from tests.support import ROOT
from tests.support.driver import Driver
from tests.support.models import Comparable, counts
from tests.support.stored import stored_records


def orders(size):
    for n in range(size):
        is_kept = n % 3 > 0
        yield {
            "order": n,
            "shop": "ab"[n % 2],
            "at": 1_767_225_600 + 600 * n,
            "colour": "red" if is_kept == (n % 7 > 0) else "blue",
            "kg": "not weighed" if n % 11 == 0 else n % 13 + 4 * is_kept,
            "items": [{"sku": f"s{n % 4}"}, {"sku": f"s{n % 5 + is_kept}"}],
            "note": "très bien" if is_kept == (n % 5 > 0) else "too small",
            "look": [n % 7 / 10, is_kept - n % 4 / 3, -0.25, n % 2],
            "outcome": "Kept" if is_kept else "returned",
        }


@pytest.fixture(params=["lasting", "fading", "tenants"])
def folder(request):
    return ROOT / "tests/fixtures/format-3" / request.param


@pytest.fixture
def driver(folder):
    driver = Driver(load_settings(folder / "configuration.toml"))
    driver.log = list(stored_records(folder, "model"))
    driver.restart()
    return driver


def test_the_model_topic_and_the_export_give_the_stored_prediction(folder, driver):
    prediction = decode_prediction((folder / "prediction.json").read_bytes())
    store, exported = driver.store(), NaiveBayes.load(folder / "exported-model.json")
    assert store.schema.model_id == prediction.model.id
    assert store.model.counts == counts(exported)
    assert store.weights.latest.id == prediction.model.weights
    assert store.weights.latest.terms == exported._model.weights.terms
    why = exported.explain(prediction.event(store.schema))
    assert why.probabilities == pytest.approx(prediction.probabilities, abs=1e-12)
    assert why.weights == pytest.approx(prediction.weights)


def test_a_trainer_goes_on_from_the_stored_counts_and_sample(folder, driver):
    fresh, events = Driver(load_settings(folder / "configuration.toml")), list(orders(100))
    for each, unlearned in ((driver, events[60:]), (fresh, events)):
        each.run(Trainer, unlearned, time=1000 * events[-1]["at"])
        each.idle()
    resumed, whole = driver.store(), fresh.store()
    assert resumed.model.counts.events == 100
    assert resumed.model.counts == Comparable(whole.model.counts)
    assert resumed.weights.latest.terms == pytest.approx(whole.weights.latest.terms, abs=1e-6)


def test_the_prediction_fits_the_published_schema(folder):
    schema = json.loads((ROOT / "docs/schemas/prediction.json").read_text())
    jsonschema.validate(json.loads((folder / "prediction.json").read_bytes()), schema)


def test_a_joiner_goes_on_with_its_tenants():
    """Shop a's order 1 has its label and b's waits for one. Shop c was erased."""
    folder = ROOT / "tests/fixtures/format-3/tenants"
    settings = load_settings(folder / "configuration.toml")
    erasures = Erasures([new_erasure(settings, "c", None)])  # test_erasing.py has their migration.
    checkpoints, matcher = Checkpoints(), Matcher(settings, 0, 1, erasures=erasures)
    for record in stored_records(folder, "joiner-progress"):
        checkpoints.apply(record)
    changelog = [list(stored_records(folder, "joiner-state"))]
    restore_store(matcher.store, changelog, checkpoints["joiner_queue", 0], "progress", False)
    matcher.tenants.restore(checkpoints.tenants.values())
    assert [(name, sums[0]) for name, sums in checkpoints.served_by_tenant().items()] == [("a", 1)]
    now = checkpoints["predictions", 0].time
    for number, shop in enumerate("bc", 100):
        matcher.add({number: LateLabel(3, "1", now, "returned", 0, number, None, b"", tenant=shop)})
    effects, served = matcher.take_effects(now)
    learned = [json.loads(o.value) for o in effects.outputs if o.topic == "orders.labeled"]
    assert ([event["shop"] for event in learned], served.shut_out) == (["b"], 1)
