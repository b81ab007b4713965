"""How classes are spelled, and what a map does to them."""

import pytest

from consumers.trainer import Trainer
from stream_nb import NaiveBayes
from stream_nb.formats.stored import export
from stream_nb.operations.classes import Classes
from stream_nb.service.settings import Settings
from tests.support.driver import Driver


def driver_with(*labels):
    driver = Driver(Settings(label="y", calibrate=False, attributes={"x": "category"}))
    driver.run(Trainer, [{"x": "a", "y": label} for label in labels])
    return driver


def test_a_class_keeps_the_spelling_of_its_first_label():
    driver = driver_with("Welcome Team", "WELCOME TEAM", "sales", "True", 1.0)
    driver.restart()
    driver.run(Trainer, [{"x": "a", "y": y} for y in ("welcome team", "Sales")], partition=1)
    assert driver.store().model.counts.classes == {"Welcome Team": 3, "sales": 2, "true": 1, "1": 1}


def test_two_trainers_that_begin_a_class_at_once_agree_on_its_spelling():
    one, other = driver_with("vip"), driver_with()
    other.run(Trainer, [{"x": "a", "y": "VIP"}], partition=1)
    for log in (one.log + other.log, other.log + one.log):
        assert one.store(log).model.counts.classes == {"VIP": 2}


def test_a_model_from_the_service_learns_on_under_its_spellings(tmp_path):
    store = driver_with("Welcome Team", "sales").store()
    export.save(tmp_path / "model.json", store.model, store.scoring)
    model = NaiveBayes.load(tmp_path / "model.json")
    model.learn_one({"x": "a"}, "Welcome Team")
    assert model.predict_proba_one({"x": "a"}) == pytest.approx(
        {"Welcome Team": 2 / 3, "sales": 1 / 3}
    )


@pytest.mark.parametrize(
    ("renames", "served"),
    [
        (["A B", "B New"], ["New", "New", "C"]),
        (["A New", "New A"], ["A", "B", "C"]),
        (["A b", "A b"], ["B", "B", "C"]),
        (["A B", "B b"], ["b", "b", "C"]),
    ],
)
def test_renames_follow_each_other(renames, served):
    classes = Classes(driver_with("A", "B", "C").store(), None)
    for rename in renames:
        classes.rename(*rename.split())
    found = {row["label"]: row["served_as"] for row in classes.listed()}
    assert [found[label] for label in "ABC"] == served
