"""An explanation for people: a sentence, and the evidence from the strongest down."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from stream_nb.common.arrays import softmax
from stream_nb.model.attributes.vector import abridged
from stream_nb.model.scores import Explanation
from stream_nb.model.terms import Family

LATELY = Family.LATELY.value
_MOST_MAIN, _MOST_MINOR, _MOST_NAMED = 6, 15, 2
_LEAST_SHARE = 0.1  # of the strongest term's size
_LONGEST_TITLE = 60


class Reason(TypedDict):
    """How far one term moves the answer between the two leading classes."""

    title: str
    terms: list[str]
    """The names in `evidence` that it stands for."""
    toward: Any
    size: float
    """In log odds. It is infinite, or null in JSON, if it rules the other class out."""
    weight: float | None


class Account(TypedDict):
    sentence: str
    leader: Any
    """The predicted class, or the likeliest if the model abstained."""
    rival: Any
    start: Reason
    main: list[Reason]
    rest: Reason | None
    """The sum of all other terms."""
    minor: list[Reason]
    """Those other terms, for a reader who asks. The last may be the sum of the smallest."""


def account_of(answer: Explanation, event: Mapping[str, Any]) -> Account | None:
    """Returns None if the model has fewer than two classes, and so weighs nothing."""
    if len(answer.scores) < 2:
        return None
    leader, rival, *_ = answer.ranked()

    def reason(title: str, terms: list[str], logs: Sequence[Mapping[Any, float]]) -> Reason:
        move = sum(each[leader] for each in logs) - sum(each[rival] for each in logs)
        size, toward = 0.0 if math.isnan(move) else abs(move), rival if move < 0 else leader
        weight = answer.weights.get(terms[0]) if len(terms) == 1 else None
        return Reason(title=title, terms=terms, toward=toward, size=size, weight=weight)

    def summed(reasons: Sequence[Reason]) -> list[Reason]:
        if len(reasons) < 2:
            return list(reasons)
        terms = [term for each in reasons for term in each["terms"]]
        return [reason(f"{len(terms):,} other terms", terms, [answer.evidence[t] for t in terms])]

    ranked = [reason(_title(name, event), [name], [logs]) for name, logs in answer.evidence.items()]
    ranked.sort(key=lambda each: -each["size"])
    main = _main(ranked, event)
    others = [each for each in ranked if each not in main]
    return {
        "sentence": _sentence(answer, leader, rival, main),
        "leader": leader,
        "rival": rival,
        "start": reason("before any evidence", [], [answer.prior]),
        "main": main,
        "rest": summed(others)[0] if others else None,
        "minor": others[:_MOST_MINOR] + summed(others[_MOST_MINOR:]),
    }


def _title(name: str, event: Mapping[str, Any]) -> str:
    plain = name.removesuffix(LATELY)
    title = f"{plain} = {abridged(event[plain])}" if plain in event else plain
    cut = title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"
    return cut + name[len(plain) :]


def _main(ranked: Sequence[Reason], event: Mapping[str, Any]) -> list[Reason]:
    """The few large terms. A pair is hard to read, so it must outweigh every attribute."""
    alone = [each for each in ranked if each["terms"][0].removesuffix(LATELY) in event]
    strongest = alone[0]["size"] if alone else 0.0
    readable = [each for each in ranked if each["size"] > strongest] + alone
    top = max((each["size"] for each in readable if math.isfinite(each["size"])), default=0.0)
    return [each for each in readable[:_MOST_MAIN] if each["size"] >= _LEAST_SHARE * top]


def _sentence(answer: Explanation, leader: Any, rival: Any, main: Sequence[Reason]) -> str:
    prior = np.array(list(answer.prior.values()))
    start = dict(zip(answer.prior, softmax(prior, prior)))[leader]
    parts = [f"Before any evidence, {leader} has {start:.1%}."]
    for side, toward in (("for", leader), ("against", rival)):
        if named := [each["title"] for each in main if each["toward"] == toward and each["size"]]:
            parts.append(f"Most {side} it: {' and '.join(named[:_MOST_NAMED])}.")
    end, second = answer.probabilities[leader], answer.probabilities[rival]
    other = "the runner-up" if second <= end else "the likeliest class"
    return " ".join([*parts, f"It ends at {end:.1%}, and {other}, {rival}, at {second:.1%}."])
