"""An explanation for people: from the class's share of the events to its probability."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from stream_nb.model.attributes.vector import abridged
from stream_nb.model.contrast import CERTAIN, Contrast
from stream_nb.model.model import TenantModel
from stream_nb.model.scores import Explanation
from stream_nb.model.scoring import Scoring
from stream_nb.model.terms import Family
from stream_nb.model.words import Piece, strongest

LATELY = Family.LATELY.value
_MOST_ENTRIES, _MOST_TERMS, _MOST_NAMED, _MOST_WORDS = 20, 15, 2, 3
_LEAST_SHARE = 0.1  # of the largest move, for an entry to be named in the sentence
LEAST_MOVE = 0.005
"""A smaller move of the log odds is shown as 0.00, so nothing is said of it."""
_ROUNDING = 1e-9
_LONGEST_TITLE = 60


class Reason(TypedDict):
    """How far something moved the leader's probability."""

    title: str
    terms: list[str]
    """The names in `evidence` that have a part in it."""
    toward: Any
    """The leader, if it rose. If it fell, the other class, or null if there are several."""
    size: float
    """In log odds. It is infinite, or null in JSON, if it leaves no doubt."""
    weight: float | None
    probability: float | None
    """In the start and the entries: the leader's, once this and all before it are counted."""


class Account(TypedDict):
    sentence: str
    leader: Any
    """The predicted class, or the likeliest if the model abstained."""
    rival: Any
    start: Reason
    main: list[Reason]
    """An entry for each attribute, with its part in pairs, recent counts and trees."""
    rest: Reason | None
    """The sum of the smallest entries, if there are very many."""
    minor: list[Reason]
    """The terms of `evidence`, for a reader who asks. The last may be the sum of the smallest."""


class _Move(NamedTuple):
    title: str
    terms: list[str]
    odds: float


def account_of(
    answer: Explanation,
    event: Mapping[str, Any],
    scoring: Scoring,
    model: TenantModel | None = None,
    words: Mapping[str, Sequence[Piece]] | None = None,
) -> Account | None:
    """Returns None if the model has fewer than two classes, and so weighs nothing."""
    if len(answer.scores) < 2:
        return None
    contrast = Contrast(answer, model)
    leader, rival, *others = contrast.classes
    is_ignored = max(answer.scores.values()) == -math.inf  # Evidence rules out every class.
    evidence = {} if is_ignored else answer.evidence
    terms = [
        _Move(_title(name, event), [name], contrast.move(contrast.logs(logs)))
        for name, logs in evidence.items()
    ]
    entries = _by_attribute(terms, model.attributes if model else event)
    entries = _with_the_prior(entries, answer, contrast, model)
    entries = [_titled(entry, event, words or {}) for entry in entries]

    def reason(move: _Move, odds: float | None = None) -> Reason:
        against = None if others else rival
        is_one_term = odds is None and not move.terms[1:]
        return Reason(
            title=move.title,
            terms=move.terms,
            toward=leader if move.odds >= 0 else against,
            size=abs(move.odds) if abs(move.odds) < CERTAIN else math.inf,
            weight=answer.weights.get(move.terms[0]) if is_one_term else None,
            probability=None if odds is None else (1 + math.tanh(odds / 2)) / 2,
        )

    odds = contrast.start_odds
    steps = [reason(_Move("before any evidence", [], odds), odds)]
    for entry in _largest(entries, _MOST_ENTRIES, "attributes"):
        odds += entry.odds
        steps.append(reason(entry, odds))
    start, main, rest = steps[0], steps[1 : _MOST_ENTRIES + 1], steps[_MOST_ENTRIES + 1 :]
    sentences = [
        f"Before any evidence, {leader} has {start['probability']:.1%}.",
        *(["The evidence rules out every class, so it is ignored."] if is_ignored else []),
        *_for_and_against(main, leader),
        _ending(answer, leader, rival),
        *_decision(answer, scoring),
    ]
    return {
        "sentence": " ".join(sentences),
        "leader": leader,
        "rival": rival,
        "start": start,
        "main": main,
        "rest": rest[0] if rest else None,
        "minor": list(map(reason, _largest(terms, _MOST_TERMS, "terms"))),
    }


def _by_attribute(terms: Sequence[_Move], attributes: Collection[str]) -> list[_Move]:
    """Each of a pair's attributes gets half of it."""
    odds, parts = defaultdict[str, float](float), defaultdict[str, list[str]](list)
    for term in terms:
        owners = _owners(term.terms[0], attributes)
        for name in owners:
            odds[name] += term.odds / len(owners)
            parts[name] += term.terms
    return [_Move(name, parts[name], odds[name]) for name in odds]


def _owners(term: str, attributes: Collection[str]) -> Sequence[str]:
    for name in (term, term.removesuffix(LATELY)):
        if name in attributes:
            return [name]
    pieces = name.split(" × ")  # An attribute's own name may have that sign too.
    pairs = ([" × ".join(pieces[:at]), " × ".join(pieces[at:])] for at in range(1, len(pieces)))
    return next((pair for pair in pairs if all(each in attributes for each in pair)), [name])


def _with_the_prior(
    entries: list[_Move], answer: Explanation, contrast: Contrast, model: TenantModel | None
) -> list[_Move]:
    """Accounts for the way from the classes' shares to the model's own prior.

    A fit moves the prior to make up for what the attributes say on average. So that part goes back
    to them, by their sizes, unless it would turn them round.
    """
    left, more = contrast.move(contrast.logs(answer.prior) - contrast.start), []
    if model and model.schema.is_timed:
        recent = dict(zip(model.classes, model.gathers()[1].events[:, 0].tolist()))
        drift = contrast.move(contrast.logs_of_shares(recent) - contrast.start)
        left, more = left - drift, [_Move("the recent mix of classes", [], drift)]
    if abs(left) < (total := sum(abs(entry.odds) for entry in entries)):
        entries = [e._replace(odds=e.odds + left * abs(e.odds) / total) for e in entries]
    else:
        more.append(_Move("calibration", [], left))
    return entries + [move for move in more if abs(move.odds) > _ROUNDING]


def _titled(entry: _Move, event: Mapping[str, Any], words: Mapping[str, Sequence[Piece]]) -> _Move:
    name = entry.title
    if not entry.terms:
        return entry
    if name not in words:
        return entry._replace(title=_title(name, event))
    ranked = strongest(words[name], 1 if entry.odds >= 0 else -1)
    deciding = [f"“{word}”" for word, _ in ranked[:_MOST_WORDS]]
    return entry._replace(title=f"{', '.join(deciding)} in {name}" if deciding else name)


def _title(name: str, event: Mapping[str, Any]) -> str:
    plain = name if name in event else name.removesuffix(LATELY)
    title = f"{plain} = {_shown(event[plain])}" if plain in event else plain
    cut = title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…"
    return cut + name[len(plain) :]


def _shown(raw: Any) -> str:
    if isinstance(raw, list):
        return f"[{', '.join(map(str, raw[:_LONGEST_TITLE]))}]"
    return "blank" if raw is None else str(abridged(raw))


def _largest(moves: Sequence[_Move], most: int, what: str) -> list[_Move]:
    """The largest first, and after `most` of them the sum of the others."""
    ranked = sorted(moves, key=lambda move: -abs(move.odds))
    if len(small := ranked[most:]) < 2:
        return ranked
    terms = list(dict.fromkeys(term for move in small for term in move.terms))
    total = sum(move.odds for move in small)
    return [*ranked[:most], _Move(f"{len(small):,} other {what}", terms, total)]


def _for_and_against(entries: Sequence[Reason], leader: Any) -> list[str]:
    top = max((each["size"] for each in entries if math.isfinite(each["size"])), default=0.0)
    large = [each for each in entries if each["size"] > max(_LEAST_SHARE * top, LEAST_MOVE)]
    sides = {
        "for": [each["title"] for each in large if each["toward"] == leader],
        "against": [each["title"] for each in large if each["toward"] != leader],
    }
    return [
        f"Most {side} it: {' and '.join(titles[:_MOST_NAMED])}."
        for side, titles in sides.items()
        if titles
    ]


def _ending(answer: Explanation, leader: Any, rival: Any) -> str:
    end, second = answer.probabilities[leader], answer.probabilities[rival]
    other = "the runner-up" if second <= end else "the likeliest class"
    return f"It ends at {end:.1%}, and {other}, {rival}, at {second:.1%}."


def _decision(answer: Explanation, scoring: Scoring) -> list[str]:
    classes = list(answer.probabilities)
    if answer.prediction is None:
        if not scoring.abstain_below:
            return []
        needed = f"There is no answer, as that needs {scoring.abstain_below:.1%}"
        if scoring.abstains(max(answer.probabilities.values())):
            return [f"{needed}."]
        return [f"{needed} after the chance of a class that this tenant has not met is taken off."]
    if scoring.threshold is None or (place := scoring.positive_place(classes)) is None:
        return []
    positive = classes[place]
    cause = "it reaches" if answer.prediction == positive else f"{positive} stays below"
    return [
        f"The answer is {answer.prediction}, as {cause} the threshold of {scoring.threshold:.1%}."
    ]
