"""The verdict at the top of the page: what is wrong, or else which step is still missing."""

import time
from collections.abc import Iterator

from stream_nb.quality.quality import Quality
from stream_nb.quality.trend import lost_figures

from .lags import scorer_waits
from .live import Live
from .shapes import Finding, Health, LetterSummary

_STALE_SECONDS = 10
_NEW_SECONDS = 600
_MOST_NAMED = 3


def diagnose(live: Live, quality: Quality, letters: LetterSummary) -> Health:
    if live.problem:
        return {"state": "trouble", "findings": [_finding("Kafka is not readable", live.problem)]}
    if live.loading:
        return {"state": "starting", "findings": []}
    if (age := time.monotonic() - live.refreshed_at) > _STALE_SECONDS:
        detail = f"What you see is {age:.0f} seconds old."
        return {"state": "trouble", "findings": [_finding("Waiting for Kafka", detail)]}
    troubles = [
        *_of_consumers(live),
        *_of_quality(live, quality),
        *_of_labels(live.stranded),
        *_of_dead_letters(live, letters),
        *_of_drift(live, quality),
    ]
    commands = {trouble["command"] for trouble in troubles} - {None}
    steps = [step for step in _next_step(live) if step["command"] not in commands]
    if troubles:
        return {"state": "trouble", "findings": troubles + steps}
    return {"state": "starting" if steps else "healthy", "findings": steps}


def _of_consumers(live: Live) -> Iterator[Finding]:
    lags = live.lags
    for role, consumer in lags.consumers.items():
        lag, start = f"Its lag is {consumer['lag']:,}.", live.command(role)
        if consumer["lag"] and not consumer["members"]:
            yield _finding(f"No {role} is running", f"Work waits for one. {lag}", start, "tiles")
        elif consumer["read"] and not consumer["members"]:  # One that never ran may be unwanted.
            yield _finding(f"No {role} is running", "New events will wait for one.", start, "tiles")
        elif lags.is_stuck(role):
            yield _finding(f"The {role} makes no progress", f"{lag} See its log.", card="tiles")
        elif lags.is_growing(role):
            detail = f"{lag} Start another, up to one for each partition."
            yield _finding(f"The {role}'s lag is growing", detail, start, "tiles")


def _of_quality(live: Live, quality: Quality) -> Iterator[Finding]:
    served, has_threshold = live.served, live.settings.scoring.threshold is not None
    spans = [
        ("Served predictions are", served and served["recent"], "tiles"),
        ("The model is", quality.recent().figures(), "quality"),
    ]
    for subject, figures, card in spans:
        lost = lost_figures(figures) if figures else []
        if figures and "accuracy" in lost and not has_threshold:  # That trades accuracy away.
            how = "accuracy is {accuracy:.1%} against {majority:.1%}".format_map(figures)
        elif figures and "log loss" in lost:
            how = "log loss is {log_loss:.3f} against {majority_log_loss:.3f}".format_map(figures)
        else:
            continue
        detail = f"On the latest {figures['graded']:,} labels, {how}."
        yield _finding(f"{subject} worse than the majority", detail, card=card)


def _of_labels(stranded: int) -> Iterator[Finding]:
    if stranded:
        detail = f"{stranded:,} labels wait for a prediction. Check that the ids are the same."
        yield _finding("Labels match no prediction", detail, card="tiles")


def _of_dead_letters(live: Live, letters: LetterSummary) -> Iterator[Finding]:
    new = [r for r in letters["reasons"] if _is_new(r["last"])]
    if named := [f"{r['waiting']:,} {r['reason']}" for r in new if r["waiting"]]:
        detail = f"Waiting to be mended and sent back: {_some(named)}."
        yield _finding("New dead letters", detail, live.command("redrive"), "letters")
    if cut := sum(reason["cut"] for reason in new):
        detail = f"{cut:,} were too large to keep, and cannot be sent back. Send smaller ones."
        yield _finding("Oversized events", detail, card="letters")


def _of_drift(live: Live, quality: Quality) -> Iterator[Finding]:
    if (drift := quality.last_drift) and _is_new(drift["time"]):
        rise = f"The error rose from {drift['error_before']:.1%} to {drift['error_after']:.1%}."
        yield _finding("Drift in the labels", rise, card="quality")
    if names := [n for n, found in live.input_drift["attributes"].items() if found["drifting"]]:
        detail = f"The latest scored events differ from the learned ones in {_some(names)}."
        yield _finding("Input drift", detail, card="input-drift")


def _next_step(live: Live) -> Iterator[Finding]:
    has_model, consumers = live.has_model, live.lags.consumers
    if has_model and live.predictions:
        return
    role = "scorer" if has_model else "trainer"
    consumer = consumers[role]
    missing = "There are no predictions yet." if has_model else "The scorers have no model yet."
    if not consumer["members"]:
        yield _finding(f"Next: start a {role}", missing, live.command(role))
    elif has_model and consumer["lag"] and scorer_waits(consumers["trainer"], True, False):
        yield _finding("The scorer waits for the trainer", "It starts once the backlog is learned.")
    elif consumer["lag"]:
        yield _finding(f"The {role} is starting on its events", f"Its lag is {consumer['lag']:,}.")
    elif has_model:
        command = live.command("replay FILE --unlabeled")
        yield _finding("Next: send events to score", missing, command)
    else:
        yield _finding("Next: send labelled events", missing, live.command("replay FILE"))


def _finding(
    title: str, detail: str, command: str | None = None, card: str | None = None
) -> Finding:
    return {"title": title, "detail": detail, "command": command, "card": card}


def _is_new(epoch_ms: int) -> bool:
    return time.time() - epoch_ms / 1000 < _NEW_SECONDS


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more
