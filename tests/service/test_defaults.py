"""A setting that the configuration leaves out is what the stored model was made with."""

import json

import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import Client, NaiveBayes
from stream_nb.common.records import Record
from stream_nb.model.attributes import Text
from stream_nb.service.configuration import load_settings
from stream_nb.service.pinning import Pin
from stream_nb.service.settings import Settings
from tests.support import ROOT, eventually
from tests.support.driver import Driver
from tests.support.web import Server

OLD = ROOT / "tests/fixtures/format-1"
CONFIGURATION = 'label = "y"\n[attributes]\nnote = "text"\n'
OLD_ID = "ee204760"
EVENTS = [{"note": "C++ now", "y": "a"}, {"note": "Java later", "y": "b"}] * 3
PROBE = {"id": "p", "note": "C#"}
TEXTBOOK = {"a": 0.8, "b": 0.2}
"""Only the first tokenizer finds the word c in both the probe and class a."""


def settings(note="text", **scoring):
    return Settings(label="y", attributes={"note": note}, **scoring)


def old_origin(topic=""):
    schema = {"label": "y", "attributes": {"note": "text"}}
    return {
        "format": 1,
        "model": OLD_ID,
        "schema": schema,
        "topic": topic,
        "topic_id": "",
        "start": [0],
    }


def old_driver(settings):
    driver = Driver(settings)
    driver.log = [Record("model", 0, 0, 0, b"origin/1", json.dumps(old_origin()).encode())]
    driver.restart()
    return driver


def served(driver):
    driver.run(Trainer, EVENTS)
    return json.loads(driver.run(Scorer, [PROBE]).outputs[0].value)


def assert_is_old(prediction):
    assert prediction["model"]["id"] == OLD_ID
    assert "weights" not in prediction["model"]
    assert prediction["probabilities"] == pytest.approx(TEXTBOOK)


def test_the_tokenizers_differ_on_the_probe():
    assert Text(tokenizer=1).read(PROBE["note"]) != Text().read(PROBE["note"])


@pytest.mark.parametrize("note", ["text", {"kind": "text", "tokenizer": 1}])
def test_an_old_model_keeps_its_id_its_words_and_its_plain_scores(note):
    assert_is_old(served(old_driver(settings(note))))


def test_a_new_model_is_calibrated_and_has_the_third_tokenizer():
    spelled_out = settings({"kind": "text", "tokenizer": 3}, calibrate=True)
    prediction = served(Driver(settings()))
    assert prediction == served(Driver(spelled_out))
    assert prediction["model"]["weights"]


def test_what_is_set_wins_or_names_another_model():
    assert served(old_driver(settings(calibrate=True)))["model"]["weights"]
    store = old_driver(settings({"kind": "text", "tokenizer": 2})).store()
    assert (store.origin, store.number) == (None, 2)


@pytest.mark.parametrize(
    ("made_with", "given", "expected"),
    [
        ({}, {}, (True, False)),
        ({"calibrate": False}, {}, (False, False)),
        ({"calibrate": False}, {"trees": True}, (True, True)),
        ({"calibrate": False}, {"trees": False}, (False, False)),
        ({"trees": True}, {}, (True, True)),
        ({"trees": True}, {"trees": False}, (True, False)),
        ({"trees": True}, {"calibrate": False}, (False, False)),
    ],
)
def test_a_new_model_remembers_what_it_was_made_with(made_with, given, expected):
    driver = Driver(settings({"kind": "text", "tokenizer": 1}, **made_with))
    driver.settings = settings(**given)
    store = driver.store()
    assert (store.scoring.calibrate, store.scoring.trees) == expected
    assert store.schema.attributes["note"].tokenizer == 1


def test_an_old_export_can_be_pinned_with_its_configuration():
    pin = Pin.load(OLD / "exported-model.json")
    applied = pin.applied_to(load_settings(OLD / "configuration.toml"))
    assert applied.model_schema.model_id == pin.model.schema.model_id
    assert not applied.scoring.calibrate


def test_the_built_in_passenger_schema_is_plain_but_overrides_no_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = NaiveBayes()
    model.learn_one({"sex": "man"}, "no")
    model.save("model.json")
    assert not load_settings().scoring.calibrate
    assert Pin.load(tmp_path / "model.json").scoring_under(load_settings()).calibrate


def test_an_empty_classifier_takes_the_tokenizer_of_one_that_is_merged_into_it():
    old = NaiveBayes({"note": Text(tokenizer=1)}, calibrate=False)
    for event in EVENTS:
        old.learn_one({"note": event["note"]}, event["y"])
    merged = NaiveBayes({"note": "text"}, calibrate=False).merge(old)
    assert merged.predict_proba_one(PROBE) == pytest.approx(TEXTBOOK)


@pytest.mark.slow
def test_a_trainer_writes_the_defaults_down(project):
    project.configure(CONFIGURATION)
    project.train(EVENTS)
    origin = json.loads(project.kafka.read(project.topic("model"))[0].value())
    assert origin["calibrate"]
    assert origin["schema"]["attributes"]["note"] == {"kind": "text", "tokenizer": 3}
    (prediction,) = project.score([PROBE])
    assert prediction["model"]["weights"]
    project.run("verify")


@pytest.mark.slow
def test_every_process_follows_an_old_model_that_comes_after_it_has_started(project):
    config = project.configure(CONFIGURATION)
    project.start("scorer").wait_for("No model yet")
    server, page = (Server(project, command, "--port") for command in ("serve", "dashboard"))
    eventually(lambda: server.status("/healthz") and page.status("/healthz"))
    project.send("model", [old_origin(project.topic("labeled"))], key=b"origin/1", partition=0)
    project.train(EVENTS, partition=0)

    project.send("unlabeled", [PROBE])
    assert_is_old(project.predictions(at_least=1)[0])
    for each in (server, page):

        def answer(each=each):
            return each.request("/predict", "POST", json=PROBE | {"id": "asked"}).json()

        eventually(lambda: answer().get("model", {}).get("events") == len(EVENTS))
        assert_is_old(answer())
    assert_is_old(project.json("predict", f"note={PROBE['note']}"))
    assert project.json("why", "p")["evidence"]
    assert "differs from these settings" not in project.run("verify").stderr
    project.run("model", "--export", "model.json")
    with Client(config, name=project.name, bootstrap_servers=project.address) as client:
        for model in (client.model(), NaiveBayes.load(project.folder / "model.json")):
            assert model.predict_proba_one(PROBE) == pytest.approx(TEXTBOOK)
