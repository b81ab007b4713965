"""The sentence and the ranking that the page, `why` and `predict` share."""

import math

import pytest

from stream_nb.model.account import account_of
from stream_nb.model.scores import Explanation


def explained(moves, prediction="yes"):
    prior = {"no": math.log(0.75), "yes": math.log(0.25)}
    evidence = {name: {"no": min(0, -move), "yes": min(0, move)} for name, move in moves.items()}
    scores = {c: prior[c] + sum(logs[c] for logs in evidence.values()) for c in prior}
    total = sum(map(math.exp, scores.values()))
    probabilities = {c: math.exp(score) / total for c, score in scores.items()}
    event = {name: 1 for name in moves if "×" not in name}
    return account_of(Explanation(prediction, probabilities, scores, prior, evidence, []), event)


def titles(reasons):
    return [reason["title"] for reason in reasons]


def test_the_sentence_goes_from_the_start_to_the_end():
    account = explained({"a": math.log(2), "b": -math.log(2), "c": math.log(9), "d": 0})
    assert account["sentence"] == (
        "Before any evidence, yes has 25.0%. Most for it: c = 1 and a = 1. Most against it: b = 1. "
        "It ends at 75.0%, and the runner-up, no, at 25.0%."
    )
    assert titles(account["minor"]) == ["d = 1"]


def test_small_terms_and_pairs_are_folded_and_all_still_adds_up():
    moves = {"a": 3, "a × b": 2, "b": -1} | {f"x{n}": 0.01 for n in range(40)}
    account = explained(moves)
    assert titles([*account["main"], account["rest"]]) == ["a = 1", "b = 1", "41 other terms"]
    assert account["rest"]["size"] == pytest.approx(2.4)
    assert sum(reason["size"] for reason in account["minor"]) == pytest.approx(2.4)


def test_a_pair_that_decides_is_named():
    assert titles(explained({"a": 0.01, "b": 0.01, "a × b": 4})["main"]) == ["a × b"]


def test_a_term_may_rule_a_class_out_and_a_threshold_may_pick_the_less_likely():
    assert explained({"a": 1, "b": math.inf})["main"][0]["size"] == math.inf
    assert explained({"a": 0}, "yes")["sentence"].endswith("the likeliest class, no, at 75.0%.")
