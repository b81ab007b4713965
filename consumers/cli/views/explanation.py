"""One prediction, and how much each attribute moved it."""

import math
from collections.abc import Mapping, Sequence

from rich.table import Table

from stream_nb.model.account import LEAST_MOVE, Account, Reason
from stream_nb.model.scores import Explanation
from stream_nb.model.words import Piece, strongest

from ..terminal import console, decimal, percent, safe, table

_MOST_CLASSES = 5
_MOST_WORDS = 8
_BAR_WIDTH = 12


def show_explanation(
    answer: Explanation, account: Account | None, words: Mapping[str, Sequence[Piece]]
) -> None:
    out, leader = console(), answer.ranked()[0]
    headline = f"{leader} ({percent(answer.probabilities[leader])})"
    if answer.prediction is None:
        headline = f"No answer: the likeliest class, {headline}, is below abstain_below."
    out.print(safe(headline) + "\n", style="bold")
    if not account:
        out.print("The model knows only one class.")
        return
    out.print(safe(account["sentence"]) + "\n", soft_wrap=True)
    out.print(_entries(account))
    for name, pieces in words.items():
        out.print()
        for side, sign in (("for", 1), ("against", -1)):
            if listed := _listed(pieces, sign):
                out.print(safe(f"Words in {name} {side} {leader}: {listed}"))
    out.print()
    out.print(_terms(answer, account))
    if answer.skipped:
        out.print("\n" + safe(f"Skipped, as missing or unseen: {', '.join(answer.skipped)}"))


def _entries(account: Account) -> Table:
    start, entries = account["start"], [*account["main"], *filter(None, [account["rest"]])]
    scale = max((each["size"] for each in entries if math.isfinite(each["size"])), default=0) or 1
    rows = [[start["title"], percent(start["probability"]), ""]]
    for entry in entries:
        side = "for" if entry["toward"] == account["leader"] else "against"
        rows.append([entry["title"], percent(entry["probability"]), _bar(entry, scale, side)])
    grid = table(["step by step", account["leader"], "moves the log odds"], rows)
    grid.columns[-1].justify = "left"
    return grid


def _bar(entry: Reason, scale: float, side: str) -> str:
    if math.isinf(size := entry["size"]):
        return f"certain, {side}"
    bar = "█" * max(1, round(_BAR_WIDTH * size / scale))
    return f"{bar} {size:.2f} {side}" if size >= LEAST_MOVE else ""


def _terms(answer: Explanation, account: Account) -> Table:
    """This table is for checking the sum."""
    classes = answer.ranked()[:_MOST_CLASSES]

    def row(title: str, *parts: Mapping[str, float], weight: float | None = None) -> list[str]:
        weights = ["" if weight is None else decimal(weight, 2)] if answer.weights else []
        sums = (sum(part[label] for part in parts) for label in classes)
        return [title, *weights, *(decimal(total, 6) for total in sums)]

    rows = [row("prior", answer.prior)]
    for term in account["minor"]:
        parts = (answer.evidence[name] for name in term["terms"])
        rows.append(row(term["title"], *parts, weight=term["weight"]))
    rows += [[], row("log score", answer.scores), row("probability", answer.probabilities)]
    return table(["log evidence", *(["weight"] if answer.weights else []), *classes], rows)


def _listed(pieces: Sequence[Piece], sign: int) -> str:
    ranked = strongest(pieces, sign)[:_MOST_WORDS]
    return ", ".join(f"{word} ({move:.2f})" for word, move in ranked)
