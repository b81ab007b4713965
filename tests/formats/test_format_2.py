"""Format 2 opens whole in every later release. Never edit these fixtures."""

import json

import jsonschema
import pytest

from stream_nb import NaiveBayes
from stream_nb.formats.predictions import decode_prediction
from stream_nb.model.terms import list_terms
from stream_nb.service.configuration import load_settings
from stream_nb.service.state.store import ModelStore
from tests.support import ROOT
from tests.support.models import counts
from tests.support.stored import stored_records

FIXTURES = ROOT / "tests/fixtures/format-2"
SETTINGS = load_settings(FIXTURES / "configuration.toml")
PREDICTION = decode_prediction((FIXTURES / "prediction.json").read_bytes())


def test_the_model_topic_and_the_export_give_the_stored_prediction():
    store = ModelStore(SETTINGS.model_schema)
    for record in stored_records(FIXTURES, "model"):
        store.apply(record)
    exported = NaiveBayes.load(FIXTURES / "exported-model.json")
    assert SETTINGS.model_schema.model_id == PREDICTION.model.id
    assert store.model.counts == counts(exported)
    assert store.weights.latest.id == PREDICTION.model.weights
    why = exported.explain(PREDICTION.attributes)
    assert why.probabilities == pytest.approx(PREDICTION.probabilities, abs=1e-12)
    assert why.weights == pytest.approx(PREDICTION.weights)


def test_the_stored_fit_gives_the_stored_weights():
    store = ModelStore(SETTINGS.model_schema)
    for record in stored_records(FIXTURES, "model"):
        store.apply(record)
    model = store.model_to_keep()
    refitted = model.calibration.fit.weights(list_terms(model.attributes, model.learner.pairs))
    assert refitted.terms == pytest.approx(store.weights.latest.terms, abs=1e-9)


def test_an_event_that_was_learned_then_can_be_unlearned_now():
    model = NaiveBayes.load(FIXTURES / "exported-model.json")
    before = model.class_counts["kept"]
    event = {"colour": "red", "price": 7, "tags": ["sale"], "note": "très bien"}
    model.unlearn_one(event | {"placed": "2026-01-06T10:00:00Z"}, "kept")
    assert model.class_counts["kept"] == before - 1


def test_the_prediction_fits_the_published_schema():
    schema = json.loads((ROOT / "docs/schemas/prediction.json").read_text())
    jsonschema.validate(json.loads((FIXTURES / "prediction.json").read_bytes()), schema)
