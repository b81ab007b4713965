"""The words of a text that decided a prediction."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.attributes.base import SCALED
from stream_nb.model.attributes.text import Text
from stream_nb.model.model import Model
from stream_nb.model.scoring import Explanation, Scoring
from stream_nb.model.tables import Label

_MOST_MARKED = 60
_LEAST_SHARE = 0.15  # of the strongest word's move
_CERTAIN = 50.0  # stands for an infinite move, which JSON cannot hold


class Piece(NamedTuple):
    text: str
    move: float
    """How far it moved the log odds toward the predicted class. Unmarked text has 0."""


def deciding_words(
    model: Model, event: Mapping[str, Any], explanation: Explanation, scoring: Scoring
) -> dict[str, list[Piece]]:
    """Cuts each text that was evidence into pieces, so that the deciding words can be marked."""
    marked, classes = {}, explanation.ranked()[:2]
    for name, attribute in model.attributes.items():
        was_used = isinstance(event.get(name), str) and name in explanation.evidence
        if isinstance(attribute, Text) and was_used and len(classes) == 2:
            located = list(attribute.splitter.locate(event[name]))
            moves = _moves(model, name, [token for token, _, _ in located], classes, scoring)
            marked[name] = list(_pieces(event[name], located, moves))
    return marked


def _moves(
    model: Model, name: str, words: list[str], classes: list[Label], scoring: Scoring
) -> Floats:
    """How far each word moved the log odds. A pair of words gives half of its move to each."""
    attribute, (counts, unit) = model.attributes[name], model.counts.current()
    table, alpha, weights = counts.tables[name], scoring.alpha * unit, {}
    if scoring.calibrate:
        reader = model.term_reader(scoring.alpha)
        table, alpha = reader.tables[name], reader.prior.alpha
        weights = dict(zip((t.name for t in reader.terms), model.weights.of_terms(reader.terms)))

    def of(part: str, tokens: Iterable[str]) -> Floats:
        alone = [[token] for token in tokens]
        logs, known = attribute.evidence_column(table, alone, classes, alpha)
        with np.errstate(invalid="ignore"):
            moves: Floats = np.nan_to_num(
                logs[:, 0] - logs[:, 1], posinf=_CERTAIN, neginf=-_CERTAIN
            )
        scaled = weights.get(f"{name}: {part}{SCALED}", 0.0) / max(1, int(known.sum())) ** 0.5
        return moves * float(weights.get(f"{name}: {part}", 1.0) + scaled)

    moves = of("words", words)
    if "word pairs" in attribute.terms and len(words) > 1:
        halves = of("word pairs", map(" ".join, pairwise(words))) / 2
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
