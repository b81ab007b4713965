"""One prediction, and how much each attribute moved it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from stream_nb.model.attributes.vector import abridged
from stream_nb.model.calibration.terms import LATELY
from stream_nb.model.scoring import Explanation
from stream_nb.model.words import Piece

from ..terminal import console, decimal, percent, safe, table

_MOST_CLASSES = 5
_MOST_PAIRS = 5
_MOST_WORDS = 8
_BAR_WIDTH = 12


def show_explanation(
    answer: Explanation, event: Mapping[str, Any], of_tenant: bool = False
) -> None:
    out, probabilities = console(), answer.probabilities
    classes = answer.ranked()[:_MOST_CLASSES]
    winner = classes[0]
    headline = f"{winner} ({percent(probabilities[winner])})"
    if answer.prediction is None:
        headline = f"No answer: the likeliest class, {headline}, is below abstain_below."
        if of_tenant:
            headline += " The chance of a class that this tenant has not met is taken off first."
    out.print(safe(headline) + "\n", style="bold")

    rival = classes[min(1, len(classes) - 1)]
    terms = _terms(answer, event, winner, rival)
    moves = [logs[winner] - logs[rival] for _, logs, _ in terms]
    scale = max((abs(move) for move in moves if math.isfinite(move)), default=0) or 1
    rows = [
        [name, weight, *(decimal(logs[c], 6) for c in classes), _move(move, scale, winner, rival)]
        for (name, logs, weight), move in zip(terms, moves)
    ]
    rows += [
        [],
        ["log score", "", *(decimal(answer.scores[label], 6) for label in classes)],
        ["probability", "", *(decimal(probabilities[label], 6) for label in classes)],
    ]
    rows.insert(0, ["log evidence", "weight", *classes, "moves the log odds"])
    heads, *rows = rows if answer.weights else ([*row[:1], *row[2:]] for row in rows)
    grid = table(heads, rows)
    grid.columns[-1].justify = "left"
    out.print(grid)
    if answer.skipped:
        out.print("\n" + safe(f"Skipped, as missing or unseen: {', '.join(answer.skipped)}"))


def show_words(words: Mapping[str, Sequence[Piece]], answer: Explanation) -> None:
    for name, pieces in words.items():
        console().print()
        for label, sign in zip(answer.ranked(), (1, -1)):
            strongest = sorted(pieces, key=lambda piece: -sign * piece.move)[:_MOST_WORDS]
            if listed := [
                f"{text} ({sign * move:.2f})" for text, move in strongest if sign * move > 0
            ]:
                console().print(safe(f"Words in {name} for {label}: {', '.join(listed)}"))


def _terms(
    answer: Explanation, event: Mapping[str, Any], winner: object, rival: object
) -> list[tuple[str, Mapping[Any, float], str]]:
    """List each row's name, evidence and weight. The weaker pairs are summed into one row."""
    evidence = answer.evidence
    own = [name for name in evidence if name.removesuffix(LATELY) in event]
    pairs = [name for name in evidence if name not in own]
    pairs.sort(key=lambda name: -abs(evidence[name][winner] - evidence[name][rival]))
    terms: list[tuple[str, Mapping[Any, float], str]] = [("prior", answer.prior, "")]
    for name in (*own, *pairs[:_MOST_PAIRS]):
        plain = name.removesuffix(LATELY)
        title = f"{plain} = {abridged(event[plain])}" if name in own else plain
        terms.append(
            (title[:60] + name[len(plain) :], evidence[name], decimal(answer.weights.get(name), 2))
        )
    if rest := pairs[_MOST_PAIRS:]:
        summed = {label: sum(evidence[name][label] for name in rest) for label in answer.prior}
        terms.append((f"{len(rest):,} more pairs", summed, ""))
    return terms


def _move(move: float, scale: float, winner: object, rival: object) -> str:
    if math.isnan(move) or move == 0:
        return ""
    if math.isinf(move):
        return f"rules out {rival if move > 0 else winner}"
    bar = "█" * max(1, round(_BAR_WIDTH * abs(move) / scale))
    return f"{bar} {abs(move):.2f} to {winner if move > 0 else rival}"
