"""What earlier releases counted comes out as today's counts of the same events, and scores alike.

Each sample has a trainer's settings and events, its topic and export, and the scores of both.
"""

import gzip
import json

import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import NaiveBayes, StreamNBError
from stream_nb.common.records import Record
from stream_nb.model.listing import differences
from stream_nb.service.settings import Settings
from tests.support import ROOT
from tests.support.driver import Driver

SAMPLES = sorted((ROOT / "tests/fixtures/trained").glob("*.json.gz"))


def near(rows):
    return [pytest.approx(row, abs=1e-9) for row in rows]


def records(topic):
    for offset, (key, value, headers) in enumerate(topic):
        headers = [(name, text and text.encode()) for name, text in headers]
        yield Record("model", 0, offset, 0, key.encode(), value and value.encode("latin1"), headers)


@pytest.mark.slow
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_an_old_topic_and_its_export_are_what_is_learned_today(path, tmp_path):
    old = json.loads(gzip.decompress(path.read_bytes()))
    settings, now = Settings(**old["settings"]), old["now"]
    resumed = Driver(settings)
    resumed.log = list(records(old["topic"]))
    alike = {"attributes": resumed.store().schema.attributes, "calibrate": False}
    fresh = Driver(Settings(**old["settings"] | alike))  # Counts need no fit.
    (tmp_path / "model.json").write_text(old["exported"])
    exported = NaiveBayes.load(tmp_path / "model.json")
    assert [exported.predict_proba_one(x) for x in old["probes"]] == near(old["given"])
    served = resumed.run(Scorer, old["probes"], time=now).outputs
    assert [json.loads(output.value)["probabilities"] for output in served] == near(old["served"])
    for events, retracts in old["steps"]:
        headers = [("stream-nb-retract", None)] if retracts else None
        fresh.run(Trainer, events, headers=headers, time=now)
    for model in (exported._model, resumed.store().model):
        assert list(differences(model.counts, fresh.store().model.counts)) == []


@pytest.mark.parametrize(
    "change",
    [
        {"counts": None},
        {"schema": None},
        {"scoring": {"alpha": "much"}},
        {"weights": {"id": "1"}},
        {"weihgts": None},
        {"counts": {"tabels": {}}},
        {"counts": {"eras": {"x": {}}}},
        {"counts": {"labels": ["a"], "classes": [1, 5]}},
        {"counts": {"labels": ["a"], "classes": [0]}},
        {"counts": {"labels": ["a"], "tables": {"none": {"rows": {"x": [0, 1]}}}}},
        {"counts": {"labels": ["a"], "tables": {"h": {"rows": {"x": [0, 1]}}}}},
        {"counts": {"labels": ["a"], "tables": {"h": {}}}},
    ],
    ids=str,
)
def test_a_damaged_export_is_refused_in_words(change, tmp_path):
    whole = {"format": 2, "schema": {"attributes": {"h": "histogram"}}, "scoring": {}, "counts": {}}
    path = tmp_path / "model.json"
    path.write_text(json.dumps(whole))
    assert NaiveBayes.load(path).class_counts == {}
    path.write_text(json.dumps(whole | change))
    with pytest.raises(StreamNBError, match="is not a whole stream-nb model"):
        NaiveBayes.load(path)


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"format": 1}', '{"format": 3, "schema": {'])
def test_an_empty_or_cut_export_is_refused_in_words(text, tmp_path):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(StreamNBError, match="is not a whole stream-nb model"):
        NaiveBayes.load(tmp_path / "model.json")
