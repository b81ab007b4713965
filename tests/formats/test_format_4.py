"""Format 4 opens whole in every later release. Never edit these fixtures.

Each sample has learned some `orders` and a retraction, and is stored with one prediction.
"""

import pickle

import pytest

from stream_nb import NaiveBayes
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.service.configuration import load_settings
from tests.support import ROOT
from tests.support.driver import Driver
from tests.support.models import counts
from tests.support.stored import stored_records


@pytest.mark.parametrize("sample", ["trees", "tenants"])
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
