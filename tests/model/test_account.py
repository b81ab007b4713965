"""The account that the page, `why` and `predict` share."""

import math
import random

import pytest

from stream_nb import NaiveBayes
from stream_nb.formats.events.reader import EventReader
from stream_nb.model.account import account_of
from stream_nb.model.scores import Explanation
from stream_nb.model.scoring import Scoring
from stream_nb.model.words import deciding_words

KINDS = {"plan": "category", "a × b": "category", "size": "histogram", "note": "text"}


def explained(moves, prediction="yes", **scoring):
    prior = {"no": math.log(0.75), "yes": math.log(0.25)}
    evidence = {name: {"no": min(0, -move), "yes": min(0, move)} for name, move in moves.items()}
    scores = {c: prior[c] + sum(logs[c] for logs in evidence.values()) for c in prior}
    total = sum(map(math.exp, scores.values()))
    probabilities = {c: math.exp(score) / total for c, score in scores.items()}
    event = {name: 1 for name in moves if "×" not in name and "lately" not in name}
    answer = Explanation(prediction, probabilities, scores, prior, evidence, [])
    return account_of(answer, event, Scoring(**scoring))


def titles(reasons):
    return [reason["title"] for reason in reasons]


def told(classifier, event):
    model, scoring = classifier._model.of(None), classifier._scoring()
    answer = model.explain(EventReader(model.schema).values(event), scoring)
    words = deciding_words(model, event, answer, scoring)
    return answer, account_of(answer, event, scoring, model, words)


def test_the_sentence_goes_from_the_start_to_the_end():
    account = explained({"a": math.log(2), "b": -math.log(2), "c": math.log(9), "d": 0})
    assert account["sentence"] == (
        "Before any evidence, yes has 25.0%. Most for it: c = 1 and a = 1. Most against it: b = 1. "
        "It ends at 75.0%, and the runner-up, no, at 25.0%."
    )
    assert account["main"][0]["probability"] == pytest.approx(0.75)


def test_an_attribute_has_one_entry_with_its_pairs_and_recent_counts():
    account = explained({"a": 1, "b": -1, "a × b": 4, "a, lately": -0.5, "a × b, lately": 1})
    assert {e["title"]: e["size"] for e in account["main"]} == {"a = 1": 3, "b = 1": 1.5}
    assert titles(account["minor"])[0] == "a × b"


def test_very_many_attributes_are_folded_and_still_add_up():
    account = explained({"a": 3} | {f"x{n}": 0.01 for n in range(40)})
    assert account["rest"]["title"] == "21 other attributes"
    assert account["rest"]["probability"] == pytest.approx(1 / (1 + 3 * math.exp(-3.4)))


def test_a_term_may_rule_a_class_out():
    first = explained({"a": 1, "b": math.inf})["main"][0]
    assert (first["title"], first["size"], first["probability"]) == ("b = 1", math.inf, 1)


@pytest.mark.parametrize(
    ("prediction", "scoring", "ending"),
    [
        ("yes", {"threshold": 0.2}, "The answer is yes, as it reaches the threshold of 20.0%."),
        ("no", {"threshold": 0.3}, "The answer is no, as yes stays below the threshold of 30.0%."),
        (None, {"abstain_below": 0.9}, "There is no answer, as that needs 90.0%."),
    ],
)
def test_what_decided_the_answer_is_named(prediction, scoring, ending):
    assert explained({"a": 0}, prediction, positive="yes", **scoring)["sentence"].endswith(ending)


def test_the_only_evidence_is_for_a_class_that_it_raised_though_a_rival_rose_more():
    model = NaiveBayes({"note": "text"}, calibrate=False)
    examples = {"failed": ["my refund", "my top up"] * 4, "refund": ["my refund"] * 3}
    for label, notes in (examples | {f"other{n}": ["my card"] * 9 for n in range(20)}).items():
        for note in notes:
            model.learn_one({"note": note}, label)
    _, account = told(model, {"note": "My refund"})
    assert account["leader"] == "failed"
    assert "Most for it: “refund” in note." in account["sentence"]
    assert "against" not in account["sentence"]


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "settings",
    [
        {"calibrate": False, "alpha": 0},
        {"calibrate": False, "model": "aode"},
        {"model": "aode", "trees": True},
        {"model": "aode", "half_life": 100, "time": "t"},
    ],
    ids=str,
)
def test_the_entries_lead_from_the_share_to_the_probability(classes, settings):
    rng, model, labels = random.Random(classes), NaiveBayes(KINDS, **settings), []

    def draw(time):
        label = min(rng.randrange(classes), rng.randrange(classes))
        hints = [label if rng.random() < 0.5 else rng.randrange(9) for _ in range(4)]
        values = [hints[0], hints[1], rng.gauss(label), f"w{hints[2]} and v{hints[3]}"]
        return {n: v for n, v in zip(KINDS, values) if rng.random() < 0.9} | {"t": time}, label

    for event, label in map(draw, range(400)):
        model.learn_one(event | {"plan": event.get("plan")}, label)
        labels.append(label)
    for event, _ in map(draw, range(400, 440)):
        answer, account = told(model, event | {"plan": event.get("plan")})
        leader, steps = account["leader"], [account["start"], *account["main"]]
        assert steps[0]["probability"] == pytest.approx(labels.count(leader) / 400)
        assert steps[-1]["probability"] == pytest.approx(answer.probabilities[leader])
        assert len([entry for entry in account["main"] if entry["terms"]]) <= len(KINDS)
        named_for, _, named_against = account["sentence"].partition("Most against it")
        for before, entry in zip(steps, account["main"]):
            rise, is_for = entry["probability"] - before["probability"], entry["toward"] == leader
            assert rise >= 0 if is_for else rise <= 0
            assert entry["title"] not in (named_against if is_for else named_for)
