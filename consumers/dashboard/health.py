"""The verdict at the top of the page: what is wrong, or else which step is still missing."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from stream_nb.operations.status import ConsumerStatus
from stream_nb.quality.input_drift import InputDrift
from stream_nb.quality.quality import Drift
from stream_nb.quality.trend import ENOUGH_LABELS, Figures, lost_figures, ratio
from stream_nb.service.joining.served import ServedReport

from .shapes import ConsumerWithRate, Finding, Health, LetterSummary

WINDOW_SECONDS = 15  # longer than a rebalance, which also stops a group
_RATE_SECONDS = 8
_ORDINARY_SECONDS, _ORDINARY_LAG = 3, 100  # a busy consumer is always a little behind
_NEW_SECONDS = 600
_MOST_NAMED = 3


@dataclass(frozen=True)
class Lags:
    """The consumers' status over the last few seconds: their rates, and whether they keep up."""

    samples: tuple[tuple[float, dict[str, ConsumerStatus]], ...] = ()
    """Each sample's time and statuses, oldest first. Only the first may precede the window."""
    scorer_waited_at: float = -math.inf
    """When the scorers last had good reason to do nothing."""

    def after(
        self, now: float, consumers: dict[str, ConsumerStatus], scorer_waits: bool = False
    ) -> "Lags":
        older = sum(now - then >= WINDOW_SECONDS for then, _ in self.samples)
        samples = (*self.samples[max(0, older - 1) :], (now, consumers))
        return Lags(samples, now if scorer_waits else self.scorer_waited_at)

    @property
    def consumers(self) -> dict[str, ConsumerWithRate]:
        latest = self.samples[-1][1] if self.samples else {}
        return {role: {**status, "rate": self._rate(role)} for role, status in latest.items()}

    def is_stuck(self, role: str) -> bool:
        seen = self._window(role)
        return bool(seen) and all(s["lag"] and s["read"] == seen[0]["read"] for s in seen)

    def is_growing(self, role: str) -> bool:
        """Compare the lowest lag in each third of the window, since every commit lowers it."""
        if len(lags := [status["lag"] for status in self._window(role)]) < 3:
            return False
        ordinary = _ORDINARY_LAG + _ORDINARY_SECONDS * (self._rate(role) or 0)
        third = len(lags) // 3
        early, middle, late = map(min, (lags[:third], lags[third:-third], lags[-third:]))
        return early < middle < late > ordinary

    def _window(self, role: str) -> list[ConsumerStatus]:
        """Return the role's samples, or none unless it was running for the whole window."""
        if role == "scorer" and self.samples[0][0] <= self.scorer_waited_at:
            return []
        seen = [each[role] for _, each in self.samples if role in each and each[role]["members"]]
        is_long = seen and self.samples[-1][0] - self.samples[0][0] >= WINDOW_SECONDS
        return seen if is_long and len(seen) == len(self.samples) else []

    def _rate(self, role: str) -> float | None:
        now, latest = self.samples[-1]
        then, before = next(s for s in self.samples if now - s[0] <= _RATE_SECONDS and role in s[1])
        return ratio(max(0, latest[role]["read"] - before[role]["read"]), now - then)


class Facts(NamedTuple):
    lags: Lags
    has_model: bool
    """Whether the model has as many events as the scorers wait for."""
    has_predictions: bool
    letters: LetterSummary
    drift: Drift | None
    input_drift: InputDrift
    flags: str
    """The flags that a command needs to find this service, such as " --name churn"."""
    recent: Figures | None = None
    served: ServedReport | None = None
    has_threshold: bool = False
    stranded: int = 0
    """How many labels surely match no prediction."""

    def command(self, words: str) -> str:
        return f"stream-nb {words}{self.flags}"


def diagnose(facts: Facts) -> Health:
    checks = (_of_consumers, _of_quality, _of_labels, _of_dead_letters, _of_drift)
    troubles = [finding for check in checks for finding in check(facts)]
    commands = {trouble["command"] for trouble in troubles} - {None}
    steps = [step for step in _next_step(facts) if step["command"] not in commands]
    if troubles:
        return {"state": "trouble", "findings": troubles + steps}
    return {"state": "starting" if steps else "healthy", "findings": steps}


def trouble(title: str, detail: str) -> Health:
    return {"state": "trouble", "findings": [_finding(title, detail)]}


def _of_consumers(facts: Facts) -> Iterator[Finding]:
    for role, consumer in facts.lags.consumers.items():
        lag, start = f"Its lag is {consumer['lag']:,}.", facts.command(role)
        if consumer["lag"] and not consumer["members"]:
            yield _finding(f"No {role} is running", f"Work waits for one. {lag}", start, "tiles")
        elif consumer["read"] and not consumer["members"]:  # One that never ran may be unwanted.
            yield _finding(f"No {role} is running", "New events will wait for one.", start, "tiles")
        elif facts.lags.is_stuck(role):
            yield _finding(f"The {role} makes no progress", f"{lag} See its log.", card="tiles")
        elif facts.lags.is_growing(role):
            detail = f"{lag} Start another, up to one for each partition."
            yield _finding(f"The {role}'s lag is growing", detail, start, "tiles")


def scorer_waits(trainer: ConsumerStatus, has_model: bool, has_predictions: bool) -> bool:
    """Whether it waits for a model, or at its first start for the trainer's backlog."""
    is_learning = trainer["members"] > 0 and trainer["lag"] > 0
    return not has_model or (is_learning and not has_predictions)


def stranded_labels(
    before: int, served: ServedReport | None, consumers: Mapping[str, ConsumerStatus]
) -> int:
    """A lag can explain one waiting label for each of its events, but none that waited before."""
    if not served:
        return 0
    waiting = served.get("waiting_labels", 0)
    unexplained = waiting - sum(consumers[r]["lag"] for r in ("scorer", "joiner") if r in consumers)
    if unexplained >= max(ENOUGH_LABELS, served["labelled"] / 10):
        before = max(before, unexplained)
    return min(before, waiting) if waiting >= ENOUGH_LABELS else 0


def _of_quality(facts: Facts) -> Iterator[Finding]:
    spans = [
        ("Served predictions are", facts.served and facts.served["recent"], "tiles"),
        ("The model is", facts.recent, "quality"),
    ]
    for subject, figures, card in spans:
        lost = lost_figures(figures) if figures else []
        if figures and "accuracy" in lost and not facts.has_threshold:  # That trades accuracy away.
            how = "accuracy is {accuracy:.1%} against {majority:.1%}".format_map(figures)
        elif figures and "log loss" in lost:
            how = "log loss is {log_loss:.3f} against {majority_log_loss:.3f}".format_map(figures)
        else:
            continue
        detail = f"On the latest {figures['graded']:,} labels, {how}."
        yield _finding(f"{subject} worse than the majority", detail, card=card)


def _of_labels(facts: Facts) -> Iterator[Finding]:
    if facts.stranded:
        detail = (
            f"{facts.stranded:,} labels wait for a prediction. Check that the ids are the same."
        )
        yield _finding("Labels match no prediction", detail, card="tiles")


def _of_dead_letters(facts: Facts) -> Iterator[Finding]:
    new = [r for r in facts.letters["reasons"] if _is_new(r["last"])]
    if named := [f"{r['waiting']:,} {r['reason']}" for r in new if r["waiting"]]:
        detail = f"Waiting to be mended and sent back: {_some(named)}."
        yield _finding("New dead letters", detail, facts.command("redrive"), "letters")
    if cut := sum(reason["cut"] for reason in new):
        detail = f"{cut:,} were too large to keep, and cannot be sent back. Send smaller ones."
        yield _finding("Oversized events", detail, card="letters")


def _of_drift(facts: Facts) -> Iterator[Finding]:
    if (drift := facts.drift) and _is_new(drift["time"]):
        rise = f"The error rose from {drift['error_before']:.1%} to {drift['error_after']:.1%}."
        yield _finding("Drift in the labels", rise, card="quality")
    if names := [n for n, found in facts.input_drift["attributes"].items() if found["drifting"]]:
        detail = f"The latest scored events differ from the learned ones in {_some(names)}."
        yield _finding("Input drift", detail, card="input-drift")


def _next_step(facts: Facts) -> Iterator[Finding]:
    role = "scorer" if facts.has_model else "trainer"
    consumer, trainer = facts.lags.consumers[role], facts.lags.consumers["trainer"]
    if facts.has_model and facts.has_predictions:
        return
    missing = (
        "There are no predictions yet." if facts.has_model else "The scorers have no model yet."
    )
    if not consumer["members"]:
        yield _finding(f"Next: start a {role}", missing, facts.command(role))
    elif facts.has_model and consumer["lag"] and scorer_waits(trainer, True, False):
        yield _finding("The scorer waits for the trainer", "It starts once the backlog is learned.")
    elif consumer["lag"]:
        yield _finding(f"The {role} is starting on its events", f"Its lag is {consumer['lag']:,}.")
    elif facts.has_model:
        command = facts.command("replay FILE --unlabeled")
        yield _finding("Next: send events to score", missing, command)
    else:
        yield _finding("Next: send labelled events", missing, facts.command("replay FILE"))


def _finding(
    title: str, detail: str, command: str | None = None, card: str | None = None
) -> Finding:
    return {"title": title, "detail": detail, "command": command, "card": card}


def _is_new(epoch_ms: int) -> bool:
    return time.time() - epoch_ms / 1000 < _NEW_SECONDS


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
