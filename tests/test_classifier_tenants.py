import pickle
import random

import pandas as pd
import pytest

from stream_nb import BadEvent, NaiveBayes
from tests.support.models import trained

SETTINGS = [{}, {"model": "aode"}, {"half_life": 30}, {"abstain_below": 0.7}]


def tickets(count=150):
    rng = random.Random(0)
    for _ in range(count):
        account, topic = rng.choice(["007", "7", "Acme"]), rng.randrange(3)
        event = {"account": account, "topic": "abc"[topic], "size": rng.gauss(topic, 1)}
        yield event | {"plan": rng.choice("xy")}, f"{account}/{topic if rng.random() < 0.8 else 0}"


@pytest.mark.parametrize("settings", SETTINGS[:3])
def test_a_tenant_has_the_model_of_its_own_events(settings):
    model = trained(tickets(), tenant="account", **settings)
    own = [(x, y) for x, y in tickets() if x.pop("account") == "007"]
    alone = trained(own, **settings)
    for x, _ in own[:10]:
        event = x | {"account": "007"}
        assert model.predict_proba_one(event) == pytest.approx(alone.predict_proba_one(x))
        assert model.explain(event).scores == pytest.approx(alone.explain(x).scores)


@pytest.mark.parametrize("settings", SETTINGS)
def test_frames_give_what_single_events_give(settings):
    events, labels = map(list, zip(*tickets()))
    one = trained(tickets(), tenant="account", **settings)
    many = NaiveBayes(tenant="account", calibrate=False, **settings)
    many.learn_many(pd.DataFrame(events), labels)
    asked = [x for x in events if x["account"] != "7"] + [{"account": "new", "topic": "a"}]
    assert many.predict_many(pd.DataFrame(asked)).tolist() == list(map(one.predict_one, asked))
    table = many.predict_proba_many(pd.DataFrame(asked))
    assert not [label for label in table if label.startswith("7/")]
    for x, row in zip(asked, table.to_dict("records")):
        assert row == pytest.approx(dict.fromkeys(row, 0) | one.predict_proba_one(x))


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_tenant_without_events_gets_no_answer(calibrate):
    model = trained(tickets(), tenant="account", calibrate=calibrate)
    event = {"account": "acme", "topic": "a"}
    assert (model.predict_one(event), model.predict_proba_one(event)) == (None, {})
    assert (model.explain(event).prediction, model.explain(event).probabilities) == (None, {})


@pytest.mark.parametrize("account", [None, " ", float("nan"), pd.NA, ["a"]])
def test_an_event_without_a_tenant_is_refused_and_leaves_nothing(account):
    model, event = NaiveBayes(tenant="account"), {"account": account, "topic": "a"}
    frame = pd.DataFrame([{"account": "a", "topic": "a"}, event])
    for call in (
        lambda: model.learn_one(event, "x"),
        lambda: model.unlearn_one(event, "x"),
        lambda: model.predict_one(event),
        lambda: model.explain(event),
        lambda: model.learn_many(frame, ["x", "y"]),
        lambda: model.predict_many(frame[["topic"]]),
    ):
        with pytest.raises(BadEvent, match="no tenant in 'account'"):
            call()
    assert not model.class_counts


def test_unlearning_takes_from_one_tenant_only():
    model = trained(tickets(), tenant="account", calibrate=True)
    event, label = next((x, y) for x, y in tickets() if x["account"] == "7")
    with pytest.raises(BadEvent, match="no such event"):
        model.unlearn_one(event | {"account": "007"}, label)
    model.learn_one(event | {"rare": "yes"}, label)
    model.unlearn_one(event | {"rare": "yes"}, label)
    for x, y in tickets():
        if x["account"] == "7":
            model.unlearn_one(x, y)
    assert model.predict_proba_one(event) == {}
    why = model.explain(event | {"account": "007"})
    assert (set(why.evidence), why.skipped) == ({"topic", "size", "plan"}, [])


def test_the_limit_on_classes_is_each_tenants_own():
    model = NaiveBayes(tenant="account", calibrate=False)
    model.learn_many(pd.DataFrame({"account": ["a", "b"] * 1000, "x": "x"}), range(2000))
    with pytest.raises(BadEvent, match=r"row 1: .* limit of 1,000 classes"):
        model.learn_many(pd.DataFrame({"account": ["c", "a"], "x": "x"}), ["new", "new"])
    assert len(model.class_counts) == 2000


def test_tenants_survive_saving_pickling_cloning_and_merging(tmp_path):
    events = list(tickets())
    model = trained(events, tenant="account", calibrate=True)
    model.save(tmp_path / "model.json")
    copies = [NaiveBayes.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))]
    for copy in [*copies, model.clone(include_attributes=True)]:
        assert copy.tenant == "account"
        for x, _ in events[:5]:
            assert copy.predict_proba_one(x) == pytest.approx(model.predict_proba_one(x))
    merged = trained(events[::2], tenant="account").merge(trained(events[1::2], tenant="account"))
    whole = trained(events, tenant="account")
    assert merged.predict_proba_one(x) == pytest.approx(whole.predict_proba_one(x))
