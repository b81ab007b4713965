"""What the first release stored opens whole in every later one. Never edit these fixtures."""

import json
from collections import Counter
from functools import partial

import jsonschema
import pytest

from stream_nb import NaiveBayes
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.formats.stored.versions import NewerFormat
from stream_nb.service.configuration import load_settings
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.entries import LateLabel, ServedEvent, decode_entry
from stream_nb.service.joining.matching import Matcher
from stream_nb.service.model_topic.store import ModelStore
from tests.support import ROOT
from tests.support.models import counts
from tests.support.stored import stored_records

FIXTURES = ROOT / "tests/fixtures/format-1"
SETTINGS = load_settings(FIXTURES / "configuration.toml")
PREDICTION = decode_prediction((FIXTURES / "prediction.json").read_bytes())
records = partial(stored_records, FIXTURES)


def test_the_configuration_keeps_its_model_id():
    store = ModelStore(SETTINGS)
    store.apply(next(records("model")))
    assert store.schema.model_id == PREDICTION.model.id


def test_the_model_topic_and_the_export_give_the_stored_prediction():
    store = ModelStore(SETTINGS)
    for record in records("model"):
        store.apply(record)
    exported = NaiveBayes.load(FIXTURES / "exported-model.json")
    assert store.model.counts == counts(exported)
    assert (store.version(), store.quality.total.graded) == (PREDICTION.model.offsets, 4)
    why = exported.explain(PREDICTION.attributes)
    assert why.prediction == PREDICTION.prediction
    assert why.probabilities == pytest.approx(PREDICTION.probabilities, abs=1e-12)
    assert why.evidence == {name: pytest.approx(logs) for name, logs in PREDICTION.evidence.items()}


def test_an_event_that_was_learned_then_can_be_unlearned_now():
    model = NaiveBayes.load(FIXTURES / "exported-model.json")
    event = {"colour": "blue", "parcel": {"kilos": 0.5}, "price": 7, "note": "très bien"}
    model.unlearn_one(event, "kept", t="2026-01-02")
    assert model.class_counts == {"Kept": 1, "Returned": 2}


def test_a_library_model_keeps_its_labels():
    model = NaiveBayes.load(FIXTURES / "library-model.json")
    assert model.predict_proba_one({"colour": "red"})[1] == pytest.approx(27 / 32)


def test_the_prediction_fits_the_published_schema():
    schema = json.loads((ROOT / "docs/schemas/prediction.json").read_text())
    jsonschema.validate(json.loads((FIXTURES / "prediction.json").read_bytes()), schema)


def test_a_joiner_goes_on_from_its_state():
    checkpoints, matcher = Checkpoints(), Matcher(SETTINGS, 0, 1)
    for record in records("joiner-progress"):
        checkpoints.apply(record)
    assert (checkpoints["labels", 0].offset, checkpoints.served().predictions) == (2, 2)
    for number, value in {int(r.key): r.value for r in records("joiner-state")}.items():
        if value:
            matcher.store.put({number: decode_entry(value)}, {number: value})

    later = checkpoints["labels", 0].time + 1
    for number, name in enumerate(("11", "12"), 100):
        matcher.add({number: LateLabel(1, name, later, "Returned", 0, number, None, b"")})
    matcher.add({102: ServedEvent(1, "13", later, {"order": 13}, None, {})})
    effects, _ = matcher.take_effects(later)
    learned = Counter()
    for output in effects.outputs:
        if output.topic == "orders.labeled":
            event, retracts = json.loads(output.value), "stream-nb-retract" in dict(output.headers)
            learned[event["order"], event["outcome"]] += -1 if retracts else 1
    assert learned == {(11, "Kept"): -1, (11, "Returned"): 1, (12, "Returned"): 1, (13, "Kept"): 1}


def test_a_newer_joiner_format_is_not_taken_for_damage():
    with pytest.raises(NewerFormat):
        decode_entry(next(records("joiner-state")).value.replace(b'"format":1', b'"format":5'))
