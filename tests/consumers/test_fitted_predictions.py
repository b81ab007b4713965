"""`scorer.top`, `scorer.keep` and `abstain_below`, from the scorer to each of its readers."""

import json
from math import log
from unittest.mock import Mock

import jsonschema
import pytest
from pydantic import ValidationError

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import Client
from stream_nb.formats.predictions.record import decode_prediction
from stream_nb.operations.verify.findings import Findings
from stream_nb.operations.verify.rescoring import rescore
from stream_nb.service.settings import Settings
from tests.consumers.test_joiner import checkpoints, learned
from tests.support.driver import Driver
from tests.support.joiner_driver import JoinerDriver
from tests.support.surface import SCHEMAS, schemas

LABELLED = [{"colour": "red", "y": y} for y in "abbccccddddddddd"]
LABELLED += [{"colour": "blue", "y": y} for y in "aabb"]
RED, BLUE = {"id": "r", "colour": "red"}, {"id": "b", "colour": "blue"}
"""With alpha 0, red is d, c, b and a in the ratio 9:4:2:1. Blue is a or b, evenly."""


def trained(labelled=LABELLED, **settings):
    settings.setdefault("calibrate", False)
    driver = Driver(Settings(label="y", attributes={"colour": "category"}, alpha=0, **settings))
    if labelled:
        driver.run(Trainer, labelled)
    return driver


def score(driver, *events):
    return [json.loads(output.value) for output in driver.run(Scorer, events).outputs]


def join(driver, predictions, **labels):
    joiner = JoinerDriver(driver.settings)
    for prediction in predictions:
        joiner.send("predictions", prediction, 0)
    joiner.run()
    joiner.restart()
    for name, y in labels.items():
        joiner.send("labels", {"id": name, "y": y}, 1)
    joiner.run()
    return joiner


def faults(driver, prediction):
    store, findings = driver.store(), Findings()
    history = Mock(schema=store.schema, at=lambda *_: store.model, sieve=driver.step(Trainer).sieve)
    rescore([decode_prediction(json.dumps(prediction).encode())], history, findings)
    return list(findings.faults)


def test_without_the_settings_nothing_is_added():
    driver = trained()
    (red,) = score(driver, RED)
    assert list(red["probabilities"]) == list("abcd")
    assert "kept" not in red and list(red["model"]) == ["id", "alpha", "events", "offsets"]
    joiner = join(driver, [red], r="unheard of")
    assert "abstained" not in checkpoints(joiner).served().report()


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("top", [1, 2, 4, 9])
def test_top_cuts_every_table_to_the_likeliest_classes(top, calibrate):
    whole = score(trained(calibrate=calibrate, scorer={"explain": True}), RED, BLUE)
    cut = score(trained(calibrate=calibrate, scorer={"explain": True, "top": top}), RED, BLUE)
    for full, short in zip(whole, cut, strict=True):
        jsonschema.validate(short, schemas()["prediction"])
        listed = sorted(full["probabilities"], key=lambda c: -full["probabilities"][c])[:top]
        if full["prediction"] not in listed:  # it won a tie, though rounding left it behind
            listed[-1] = full["prediction"]
        for prediction in (full, short):
            prediction["evidence"] = prediction["evidence"]["colour"]
        for table in ("probabilities", "scores", "prior", "evidence"):
            assert list(short[table].items()) == [(c, full[table][c]) for c in listed]
        assert (short["model"]["top"], short["model"]["classes"]) == (top, 4)
        assert short["prediction"] == full["prediction"]


@pytest.mark.parametrize(
    ("top", "positive", "threshold", "listed"),
    [(2, "a", 0.05, "da"), (1, "a", 0.05, "a"), (1, "d", 0.9, "c"), (3, "d", 0.9, "dcb")],
)
def test_the_predicted_class_is_always_listed(top, positive, threshold, listed):
    driver = trained(positive=positive, threshold=threshold, scorer={"top": top})
    (red,) = score(driver, RED)
    assert list(red["probabilities"]) == list(listed) and red["prediction"] in listed
    assert faults(driver, red) == []


def test_a_label_that_was_cut_off_gets_an_even_share_of_the_rest():
    driver = trained(scorer={"top": 2})
    joiner = join(driver, score(driver, RED), r="a")
    assert checkpoints(joiner).served().report()["log_loss"] == pytest.approx(-log(3 / 32))
    joiner.send("labels", {"id": "r", "y": "c"}, 2)
    joiner.run()
    assert checkpoints(joiner).served().report()["log_loss"] == pytest.approx(-log(4 / 16))


def test_an_absurd_prediction_does_not_stop_the_joiner():
    driver = trained(scorer={"top": 2})
    red, blue = score(driver, RED, BLUE)
    red["probabilities"], blue["model"]["classes"] = {"d": -1e308, "c": -1e308}, 10**400
    joiner = join(driver, [red, blue], r="a")
    assert learned(joiner) == {"r": ["a"]}
    assert [why.reason for _, why in joiner.rejected] == ["not-a-prediction"]


@pytest.mark.parametrize("keep", [["account", 'a "b"', "colour"], ["account", "trace.id", "trace"]])
@pytest.mark.parametrize("bad", [[], [b"not json"]])
def test_keep_copies_any_value_and_leaves_out_what_is_absent(keep, bad):
    values = [None, False, 2**70, 0.1, "two\nlines", [1, [2]], {"plan": {"seats": 3}}]
    events = [RED | {"account": value, 'a "b"': 1, "trace": {"id": value}} for value in values]
    *predictions, bare = score(trained(scorer={"keep": keep}), *bad, *events, {"colour": "red"})
    for event, prediction in zip(events, predictions, strict=True):
        fields = event | {"trace.id": event["account"]}
        assert prediction["kept"] == {path: fields[path] for path in keep}
        assert prediction["attributes"] == {"colour": "red"}
    assert bare["kept"] == ({"colour": "red"} if "colour" in keep else {})


@pytest.mark.parametrize("scorer", [{"top": 0}, {"keep": [""]}, {"keep": "account"}])
def test_senseless_settings_are_refused(scorer):
    with pytest.raises(ValidationError):
        trained(scorer=scorer)


def test_an_abstention_is_learned_and_counted_but_not_graded():
    settings = {"abstain_below": 0.55, "scorer": {"top": 2, "explain": True}}
    (early,) = score(trained([], **settings), RED | {"id": "e"})
    red, blue = score(driver := trained(**settings), RED, BLUE)
    assert (early["prediction"], early["probabilities"], red["prediction"]) == (None, {}, "d")
    assert (blue["prediction"], blue["model"]["abstain_below"]) == (None, 0.55)
    assert blue["probabilities"] == pytest.approx({"a": 0.5, "b": 0.5})

    joiner = join(driver, [early, red, blue, blue], e="a", r="d", b="c")
    assert learned(joiner) == {"e": ["a"], "r": ["d"], "b": ["c"]}
    report = checkpoints(joiner).served().report()
    assert [report[key] for key in ("labelled", "abstained", "graded", "accuracy")] == [3, 1, 1, 1]
    assert checkpoints(join(driver, [red])).served().report()["abstained"] == 0


def test_verify_names_each_forgery():
    driver = trained(abstain_below=0.55, scorer={"top": 2})
    red, blue = score(driver, RED, BLUE)
    assert faults(driver, red) == faults(driver, blue) == []
    assert faults(driver, red | {"prediction": None}) == ["wrong prediction"]
    assert faults(driver, blue | {"prediction": "a"}) == ["wrong prediction"]
    assert faults(driver, red | {"model": red["model"] | {"classes": 3}}) == ["wrong model"]
    true = {"d": 9 / 16, "c": 4 / 16, "b": 2 / 16, "x": 4 / 16}
    for listed in ("d", "dcb", "db", "cd", "cb", "dx"):
        forged = red | {"probabilities": {c: true[c] for c in listed}}
        assert faults(driver, forged) == ["wrong probability"], listed


@pytest.mark.slow
def test_the_commands_cope_on_a_broker(project):
    project.configure("""
        label = "y"
        alpha = 0
        calibrate = false
        abstain_below = 0.55
        attributes = { colour = "category", tags = "set", at = "time" }
        scorer = { top = 2, keep = ["trace.id"], min_events = 0 }
    """)
    project.score([RED | {"id": "e"}])
    project.train(LABELLED)
    project.score([RED | {"trace": {"id": [7]}, "tags": ["x", "y"]}, BLUE])
    assert "2 predictions recomputed" in project.run("verify").stdout
    assert sorted(project.run("watch", "--from-beginning", "--until-idle").stdout.splitlines()) == [
        "b\t(abstained)\t50.0%\tcolour=blue (skipped: tags, at)",
        "e\t(none)\t-\tcolour=red (skipped: colour, tags, at)",
        'r\td\t56.2%\tcolour=red, tags=["x","y"] (skipped: tags, at) (kept: trace.id=[7])',
    ]

    config = project.folder / "stream-nb.toml"
    with Client(config, name=project.name, bootstrap_servers=project.address) as client:
        read = {p["id"]: p for p in client.predictions(from_beginning=True, until_idle=True)}
        assert [client.model().predict_one(event) for event in (RED, BLUE)] == ["d", None]
    assert (list(read["r"]["probabilities"]), read["r"]["kept"]) == (["d", "c"], {"trace.id": [7]})
    assert (read["b"]["prediction"], set(read["b"]["probabilities"])) == (None, {"a", "b"})
    for prediction in read.values():
        jsonschema.validate(prediction, json.loads((SCHEMAS / "prediction.json").read_text()))

    project.send("labels", [{"id": "r", "y": "a"}, {"id": "b", "y": "a"}])
    project.run("joiner", "--until-idle")
    served = project.json("status")["served"]
    assert (served["abstained"], served["graded"]) == (1, 1)
    assert served["log_loss"] == pytest.approx(-log(3 / 32))
    assert "Abstained: 1 (33.3%)" in project.run("status").stdout

    project.train([{"at": "2026-12-25T16:45Z", "y": "a"}])
    assert "23 labelled events counted" in project.run("verify").stdout
    days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
    rows = [f"{hour:02}:00" for hour in range(24)] + days
    assert [word for word in project.run("model").stdout.split() if word in rows] == rows
