"""The verdict at the top of the page: what is wrong, or else which step is still missing."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from stream_nb.quality.input_drift import InputDrift
from stream_nb.quality.quality import Drift

from .lags import Lags
from .shapes import Finding, Health, LetterSummary

_NEW_SECONDS = 600
_MOST_NAMED = 3


class Facts(NamedTuple):
    lags: Lags
    has_model: bool
    """One with as many events as the scorers wait for."""
    has_predictions: bool
    letters: LetterSummary
    drift: Drift | None
    input_drift: InputDrift
    flags: str
    """What a command needs to find this service, such as " --name churn"."""


def diagnose(facts: Facts) -> Health:
    troubles = [*_of_consumers(facts), *_of_dead_letters(facts), *_of_drift(facts)]
    commands = {trouble["command"] for trouble in troubles}
    steps = [step for step in _next_step(facts) if step["command"] not in commands]
    if troubles:
        return {"state": "trouble", "findings": troubles + steps}
    return {"state": "starting" if steps else "healthy", "findings": steps}


def trouble(title: str, detail: str) -> Health:
    return {"state": "trouble", "findings": [_finding(title, detail)]}


def _of_consumers(facts: Facts) -> Iterator[Finding]:
    for role, consumer in facts.lags.consumers.items():
        lag = f"Its lag is {consumer['lag']:,}."
        if consumer["lag"] and not consumer["members"]:
            yield _finding(f"No {role} is running", f"Work waits for one. {lag}", role, facts)
        elif role == "scorer" and not facts.has_model:
            continue  # it rightly waits, and the next step says for what
        elif facts.lags.is_stuck(role):
            yield _finding(f"The {role} makes no progress", f"{lag} See its log.")
        elif facts.lags.is_growing(role):
            detail = f"{lag} Start another, up to one for each partition."
            yield _finding(f"The {role}'s lag is growing", detail, role, facts)


def _of_dead_letters(facts: Facts) -> Iterator[Finding]:
    new = [r for r in facts.letters["reasons"] if _is_new(r["last"])]
    if named := [f"{r['waiting']:,} {r['reason']}" for r in new if r["waiting"]]:
        detail = f"Waiting to be mended and sent back: {_some(named)}."
        yield _finding("New dead letters", detail, "redrive", facts)


def _of_drift(facts: Facts) -> Iterator[Finding]:
    if (drift := facts.drift) and _is_new(drift["time"]):
        rise = f"The error rose from {drift['error_before']:.1%} to {drift['error_after']:.1%}."
        yield _finding("Drift in the labels", rise)
    if names := [n for n, found in facts.input_drift["attributes"].items() if found["drifting"]]:
        detail = f"The latest scored events differ from the learned ones in {_some(names)}."
        yield _finding("Input drift", detail)


def _next_step(facts: Facts) -> Iterator[Finding]:
    role = "scorer" if facts.has_model else "trainer"
    consumer = facts.lags.consumers[role]
    if facts.has_model and facts.has_predictions:
        return
    missing = (
        "There are no predictions yet." if facts.has_model else "The scorers have no model yet."
    )
    if not consumer["members"]:
        yield _finding(f"Next: start a {role}", missing, role, facts)
    elif facts.has_model:
        yield _finding("Next: send events to score", missing, "replay FILE --unlabeled", facts)
    else:
        yield _finding("Next: send labelled events", missing, "replay FILE", facts)


def _finding(title: str, detail: str, command: str = "", facts: Facts | None = None) -> Finding:
    whole = f"stream-nb {command}{facts.flags}" if facts else None
    return {"title": title, "detail": detail, "command": whole}


def _is_new(epoch_ms: int) -> bool:
    return time.time() - epoch_ms / 1000 < _NEW_SECONDS


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
