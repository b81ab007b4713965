"""One prediction, and how much each attribute moved it."""

import math
from collections.abc import Mapping
from typing import Any

from stream_nb.model.scoring import Explanation

from ..terminal import console, decimal, percent, safe, table

_MOST_CLASSES = 5
_BAR_WIDTH = 12


def show_explanation(answer: Explanation, event: Mapping[str, Any]) -> None:
    out, winner = console(), answer.prediction
    rivals = sorted(answer.probabilities, key=lambda label: -answer.probabilities[label])
    classes = [winner, *(label for label in rivals if label != winner)][:_MOST_CLASSES]
    out.print(safe(f"{winner} ({percent(answer.probabilities[winner])})") + "\n", style="bold")

    terms = [("prior", answer.prior)]
    terms += [(f"{name} = {event[name]}"[:60], logs) for name, logs in answer.evidence.items()]
    rival = classes[min(1, len(classes) - 1)]
    moves = [logs[winner] - logs[rival] for _, logs in terms]
    scale = max((abs(move) for move in moves if math.isfinite(move)), default=0) or 1
    rows = [
        [name, *(decimal(logs[label], 6) for label in classes), _move(move, scale, winner, rival)]
        for (name, logs), move in zip(terms, moves)
    ]
    rows += [
        [],
        ["log score", *(decimal(answer.scores[label], 6) for label in classes)],
        ["probability", *(decimal(answer.probabilities[label], 6) for label in classes)],
    ]
    grid = table(["log evidence", *classes, "moves the log odds"], rows)
    grid.columns[-1].justify = "left"
    out.print(grid)
    if answer.skipped:
        out.print("\n" + safe(f"Skipped, as missing or unseen: {', '.join(answer.skipped)}"))


def _move(move: float, scale: float, winner: object, rival: object) -> str:
    if math.isnan(move) or move == 0:
        return ""
    if math.isinf(move):
        return f"rules out {rival if move > 0 else winner}"
    bar = "█" * max(1, round(_BAR_WIDTH * abs(move) / scale))
    return f"{bar} {abs(move):.2f} to {winner if move > 0 else rival}"
