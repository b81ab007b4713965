"""Format 2 opens whole in every later release. Never edit these fixtures."""

import json
from types import SimpleNamespace

import jsonschema
import pytest

from consumers.cli.commands.file_input import rows_in
from consumers.joiner.restoring import restore_store
from consumers.trainer import Trainer
from stream_nb import NaiveBayes
from stream_nb.common.records import Record
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import PLAIN_JSON
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.offline.files.rows import DataFile
from stream_nb.operations.seed.seeder import Seed, sha256_of
from stream_nb.quality.hindsight import count_labels
from stream_nb.service import ledger
from stream_nb.service.configuration import load_settings
from stream_nb.service.dead_letters import DeadLetters, Letter
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.entries import LateLabel, ServedEvent
from stream_nb.service.joining.matching import Matcher
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.transport.cluster import Topic
from tests.support import ROOT
from tests.support.driver import Driver
from tests.support.models import counts
from tests.support.stored import stored_records

FIXTURES = ROOT / "tests/fixtures/format-2"
SETTINGS = load_settings(FIXTURES / "configuration.toml")
PREDICTION = decode_prediction((FIXTURES / "prediction.json").read_bytes())


def test_the_model_topic_and_the_export_give_the_stored_prediction():
    store = ModelStore(SETTINGS)
    for record in stored_records(FIXTURES, "model"):
        store.apply(record)
    exported = NaiveBayes.load(FIXTURES / "exported-model.json")
    assert store.schema.model_id == PREDICTION.model.id
    assert store.model.counts == counts(exported)
    assert store.weights.latest.id == PREDICTION.model.weights
    why = exported.explain(PREDICTION.attributes)
    assert why.probabilities == pytest.approx(PREDICTION.probabilities, abs=1e-12)
    assert why.weights == pytest.approx(PREDICTION.weights)


def test_an_export_that_is_saved_again_scores_as_it_did(tmp_path):
    NaiveBayes.load(FIXTURES / "exported-model.json").save(tmp_path / "again.json")
    found = NaiveBayes.load(tmp_path / "again.json").predict_proba_one(PREDICTION.attributes)
    assert found == pytest.approx(PREDICTION.probabilities, abs=1e-12)


def test_a_trainer_serves_the_stored_weights_and_then_moves_on_by_itself():
    driver = Driver(SETTINGS)
    driver.log = list(stored_records(FIXTURES, "model"))
    driver.restart()
    events = [
        {"colour": colour, "outcome": y} for colour, y in [("red", "kept"), ("b", "returned")]
    ]
    driver.run(Trainer, events)
    driver.idle()
    assert driver.store().weights.latest.id == PREDICTION.model.weights
    driver.run(Trainer, events * 50)
    store = driver.store()
    assert store.weights.latest.imagined == 1
    assert store.weights.get(PREDICTION.model.weights).imagined == 0


def test_an_event_that_was_learned_then_can_be_unlearned_now():
    model = NaiveBayes.load(FIXTURES / "exported-model.json")
    before = model.class_counts["kept"]
    event = {"colour": "red", "price": 7, "tags": ["sale"], "note": "très bien"}
    model.unlearn_one(event | {"placed": "2026-01-06T10:00:00Z"}, "kept")
    assert model.class_counts["kept"] == before - 1


def test_the_prediction_fits_the_published_schema():
    schema = json.loads((ROOT / "docs/schemas/prediction.json").read_text())
    jsonschema.validate(json.loads((FIXTURES / "prediction.json").read_bytes()), schema)


def test_a_joiner_goes_on_from_held_back_labels_and_withdrawals():
    """Order 11's label is held back, 12's was withdrawn, 13 has none, and 14 is yet to come."""
    checkpoints, matcher = Checkpoints(), Matcher(SETTINGS, 0, 1)
    for record in stored_records(FIXTURES, "joiner-progress"):
        checkpoints.apply(record)
    changelog = [list(stored_records(FIXTURES, "joiner-state"))]
    restore_store(matcher.store, changelog, checkpoints["joiner_queue", 0], "progress", False)
    served = checkpoints.served()
    assert (served.labelled, served.withdrawn, served.abstained, matcher.store.size) == (1, 1, 0, 5)

    withdrawn_at = checkpoints["labels", 0].time
    for number, name in enumerate(("12", "13"), 100):  # too old to undo a withdrawal
        matcher.add({number: LateLabel(1, name, withdrawn_at - 1, "returned", 0, 9, None, b"")})
    # The label that waits for it was withdrawn too.
    matcher.add({102: ServedEvent(1, "14", withdrawn_at, {"order": 14}, None, {})})
    matcher.close_windows(2 * withdrawn_at)
    effects, _ = matcher.take_effects(withdrawn_at)
    learned = [json.loads(o.value) for o in effects.outputs if o.topic == "orders.labeled"]
    assert [(e["order"], e["outcome"]) for e in learned] == [(13, "returned"), (11, "kept")]
    assert (effects.rejected, matcher.store.size) == ([], 0)


@pytest.fixture
def cluster(monkeypatch):
    """One that holds the stored ledger, and the dead-letter topic that it speaks of."""
    monkeypatch.setattr(ledger, "scan_whole", lambda *_: [stored_records(FIXTURES, "ledger")])
    letters = Topic("orders.dead-letters", "140d5650-e8b8-4f74-b14e-a274b6515e41", 1)
    return SimpleNamespace(partitions=lambda _: [0], topics=lambda _: {letters.name: letters})


def test_a_file_that_was_seeded_then_is_recognised_now(cluster):
    (seed,), path = ledger.read_ledger(cluster, SETTINGS, "seed/", Seed), FIXTURES / "seeded.csv"
    assert (seed.rows, seed.sent, seed.left_out) == (4, 3, [3])
    assert seed.sha256 == sha256_of(path, "")
    reader = EventReader(SETTINGS.model_schema, SETTINGS.id_column, labeled=True)
    rows = list(rows_in(DataFile(str(path)), PLAIN_JSON, reader))
    assert seed.is_part_of(rows)
    assert not seed.is_part_of(rows[1:])


def test_a_dead_letter_that_was_redriven_then_is_not_sent_again(cluster):
    def is_redriven(offset, reason):
        record = Record("orders.dead-letters", 0, offset, 0, None, b"")
        letter = Letter(record, SETTINGS.group("trainer"), reason, original=record)
        return DeadLetters(cluster, SETTINGS, SETTINGS.group("trainer")).is_redriven(letter)

    assert is_redriven(0, "no-label")
    assert not is_redriven(1, "no-label")
    assert not is_redriven(0, "not-json")


def test_the_labels_of_served_tallies_and_the_model_of_a_seed_are_read(cluster, monkeypatch):
    """Release 1.1 wrote these. Of three predictions, all "kept", two got the label "returned"."""
    checkpoints, folder = Checkpoints(), FIXTURES / "with-all-fields"
    for record in stored_records(folder, "joiner-progress"):
        checkpoints.apply(record)
    served = checkpoints.served()
    assert served.total.labels == count_labels(["kept", "returned", "returned"])
    assert (served.report()["accuracy"], served.report()["majority"]) == (1 / 3, 2 / 3)
    monkeypatch.setattr(ledger, "scan_whole", lambda *_: [stored_records(folder, "ledger")])
    (seed,) = ledger.read_ledger(cluster, SETTINGS, "seed/", Seed)
    assert (seed.model, seed.sent) == (SETTINGS.model_schema.with_first_tokenizer().model_id, 3)
