"""One prediction, and how much each attribute moved it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from stream_nb.model.account import Account, Reason, account_of
from stream_nb.model.scores import Explanation
from stream_nb.model.words import Piece

from ..terminal import console, decimal, percent, safe, table

_MOST_CLASSES = 5
_MOST_MINOR = 5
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

    if not (account := account_of(answer, event)):
        out.print("The model knows only one class.")
        return
    out.print(safe(account["sentence"]) + "\n", soft_wrap=True)

    # The table is for checking the sum, so a few minor terms are listed, and many are added up.
    rest = account["rest"]
    others = [rest] if rest and len(account["minor"]) > _MOST_MINOR else account["minor"]
    reasons = [account["start"], *account["main"], *others]
    scale = max((each["size"] for each in reasons if math.isfinite(each["size"])), default=0) or 1
    rows = []
    for reason in reasons:
        terms = [answer.evidence[term] for term in reason["terms"]] or [answer.prior]
        logs = [decimal(sum(term[label] for term in terms), 6) for label in classes]
        title, weight = reason["title"] if reason["terms"] else "prior", reason["weight"]
        rows.append(
            [
                title,
                "" if weight is None else decimal(weight, 2),
                *logs,
                _bar(reason, scale, account),
            ]
        )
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


def _bar(reason: Reason, scale: float, account: Account) -> str:
    size, toward = reason["size"], reason["toward"]
    if math.isinf(size):
        return f"rules out {account['rival' if toward == account['leader'] else 'leader']}"
    return (
        f"{'█' * max(1, round(_BAR_WIDTH * size / scale))} {size:.2f} to {toward}" if size else ""
    )
