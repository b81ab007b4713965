"""The words of a text that decided a prediction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.attributes.base import SCALED
from stream_nb.model.attributes.text import Text
from stream_nb.model.contrast import Contrast
from stream_nb.model.evidence import LEAST_ALPHA
from stream_nb.model.model import TenantModel
from stream_nb.model.scores import Explanation
from stream_nb.model.scoring import Scoring
from stream_nb.model.terms import Family, terms_of
from stream_nb.model.weights import PLAIN

_MOST_MARKED = 60
_MOST_CLASSES = 100  # Those that weigh less change little, and each takes a number for every word.
_LEAST_SHARE = 0.15  # of the strongest word's move
_CERTAIN = 50.0  # stands for an infinite move, which JSON cannot hold


class Piece(NamedTuple):
    text: str
    move: float
    """How far it moved the log odds toward the predicted class. Unmarked text has 0."""


def deciding_words(
    model: TenantModel, event: Mapping[str, Any], explanation: Explanation, scoring: Scoring
) -> dict[str, list[Piece]]:
    """Cuts each text that was evidence into pieces, so that the deciding words can be marked."""
    if len(explanation.scores) < 2:
        return {}
    marked, contrast = {}, Contrast(explanation, model)
    for name, attribute in model.attributes.items():
        was_used = isinstance(event.get(name), str) and name in explanation.evidence
        if isinstance(attribute, Text) and was_used:
            located = list(attribute.splitter.locate(event[name]))
            moves = _moves(model, name, [token for token, _, _ in located], contrast, scoring)
            marked[name] = list(_pieces(event[name], located, moves))
    return marked


def _moves(
    model: TenantModel, name: str, words: list[str], contrast: Contrast, scoring: Scoring
) -> Floats:
    """How far each word moved the log odds. A pair of words gives half of its move to each."""
    places = np.argsort(-abs(contrast.weights), kind="stable")[:_MOST_CLASSES]
    of_classes = np.append(1.0, contrast.weights[places[1:]] / -contrast.weights[places[1:]].sum())
    baseline = model.baseline(name, [contrast.classes[place] for place in places])
    attribute = cast(Text, model.attributes[name])
    weights = model.whole.weights if scoring.calibrate else PLAIN
    families = weights.families(model.schema)
    counts = baseline.counts if Family.LIFETIME in families else baseline.current
    alpha = max(scoring.alpha, LEAST_ALPHA) if scoring.calibrate else scoring.alpha
    terms = [t for t in terms_of(model.whole.features.layout(), families) if t.owner == name]
    of_parts = dict(zip((term.part for term in terms), weights.of_terms(terms).tolist()))

    def of(part: str, tokens: list[str]) -> Floats:
        counted, written = Counter(attribute.splitter.counted(tokens)), Counter(tokens)
        times = np.array(list(counted.values()))
        with np.errstate(all="ignore"):
            logs, known = attribute.likelihoods(counts.at([[token] for token in counted]), alpha)
        moves = of_classes @ np.nan_to_num(logs[:, 0], neginf=-_CERTAIN)
        scaled = of_parts.get(part + SCALED, 0.0) / max(1, int((known * times).sum())) ** 0.5
        totals = dict(zip(counted, moves * times * (of_parts.get(part, 1.0) + scaled)))
        return np.array([totals.get(token, 0.0) / written[token] for token in tokens])

    if not words:
        return np.zeros(0)
    moves = of("words", words)
    if "word pairs" in attribute.terms and len(words) > 1:
        halves = of("word pairs", list(map(" ".join, pairwise(words)))) / 2
        moves = moves + np.append(halves, 0) + np.insert(halves, 0, 0)
    return moves


def _pieces(text: str, located: list[tuple[str, int, int]], moves: Floats) -> Iterator[Piece]:
    sizes, done = abs(moves), 0
    strongest = np.argsort(-sizes, kind="stable")[:_MOST_MARKED]
    for place in sorted(strongest[sizes[strongest] > _LEAST_SHARE * sizes.max(initial=0)]):
        _, start, end = located[place]
        if start > done:
            yield Piece(text[done:start], 0.0)
        yield Piece(text[start:end], round(float(moves[place]), 4))
        done = end
    if done < len(text):
        yield Piece(text[done:], 0.0)


def strongest(pieces: Iterable[Piece], sign: int) -> list[Piece]:
    """Each word once, with its whole move, if that has this sign. The largest comes first.

    >>> strongest([Piece("No", -1), Piece("way", 3), Piece("no", -1)], sign=-1)
    [Piece(text='no', move=2.0)]
    """
    moves = defaultdict[str, float](float)
    for text, move in pieces:
        moves[text.lower()] += sign * move
    return [Piece(word, move) for word, move in Counter(moves).most_common() if move > 0]
