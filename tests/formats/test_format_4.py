"""Format 4 opens whole in every later release. Never edit these fixtures.

Each sample has learned some `orders`, and is stored with one prediction. "changed" was seeded,
gained a second model, had two of a shop's classes merged, and erased a shop and a buyer.
"""

import json
import pickle
from types import SimpleNamespace

import pytest

from consumers.joiner.restoring import restore_store
from stream_nb import NaiveBayes
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.formats.stored.versions import decode
from stream_nb.operations.seed.seeder import Seed
from stream_nb.service import ledger
from stream_nb.service.configuration import load_settings
from stream_nb.service.erasure.rules import Erasure, Erasures, digest_of
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.entries import LateLabel
from stream_nb.service.joining.matching import Matcher
from tests.support import ROOT
from tests.support.driver import Driver
from tests.support.models import counts
from tests.support.stored import stored_records

CHANGED = ROOT / "tests/fixtures/format-4/changed"
SETTINGS = load_settings(CHANGED / "configuration.toml")


@pytest.mark.parametrize("sample", ["trees", "tenants", "changed"])
def test_the_model_topic_the_export_and_the_pickle_give_the_stored_prediction(sample):
    folder = ROOT / "tests/fixtures/format-4" / sample
    store = Driver(load_settings(folder / "configuration.toml")).store(
        stored_records(folder, "model")
    )
    prediction = decode_prediction((folder / "prediction.json").read_bytes())
    assert store.schema.model_id == prediction.model.id
    assert store.weights.latest.id == prediction.model.weights
    assert bool(store.weights.latest.trees) == (sample == "trees")
    exported = NaiveBayes.load(folder / "exported-model.json")
    for model in (exported, pickle.loads((folder / "model.pickle").read_bytes())):
        assert counts(model) == store.model.counts
        found = model.predict_proba_one(prediction.event(store.schema))
        assert found == pytest.approx(prediction.probabilities, abs=1e-9)


def test_the_models_the_classes_and_the_erasures_are_read():
    store = Driver(SETTINGS).store(stored_records(CHANGED, "model"))
    assert [list(entry.schema.attributes) for entry in store.catalog.live] == [
        ["colour"],
        ["colour", "note"],
    ]
    assert store.model.class_map.served("a", "refunded") == "returned"
    assert set(store.model.counts.by_tenant()) == {"a", "b"}
    erasures = Erasures(decode(Erasure, r.value) for r in stored_records(CHANGED, "erasures"))
    assert [erasure.field for erasure in erasures] == [None, "buyer"]
    assert digest_of("c") in erasures.shut_out_tenants()


def test_a_joiner_goes_on_with_what_waits():
    checkpoints, matcher = Checkpoints(), Matcher(SETTINGS, 0, 1)
    for record in stored_records(CHANGED, "joiner-progress"):
        checkpoints.apply(record)
    changelog = [list(stored_records(CHANGED, "joiner-state"))]
    restore_store(matcher.store, changelog, checkpoints["joiner_queue", 0], "progress", False)
    assert checkpoints.served().report()["recent"]["majority"] == 0
    now = checkpoints["predictions", 0].time
    matcher.add({100: LateLabel(4, "121", now, "returned", 0, 1, None, b"", tenant="b")})
    effects, _ = matcher.take_effects(now)
    learned = [json.loads(o.value) for o in effects.outputs if o.topic == "orders.labeled"]
    assert [(event["order"], event["outcome"]) for event in learned] == [(121, "returned")]


def test_the_ledger_is_read(monkeypatch):
    monkeypatch.setattr(ledger, "scan_whole", lambda *_: [stored_records(CHANGED, "ledger")])
    cluster = SimpleNamespace(partitions=lambda _: [0])
    (seed,) = ledger.read_ledger(cluster, SETTINGS, "seed/", Seed)
    assert (seed.rows, seed.sent) == (120, 120)
