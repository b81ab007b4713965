"""The report of `evaluate`: a verdict in words, advice on what to try, and the figures."""

from collections.abc import Iterator
from typing import Literal

from rich.console import RenderableType

from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.evaluation import Baseline, ClassReport, EvaluationReport, looks_sorted
from stream_nb.quality.tenants import ENOUGH_GRADED

from ..terminal import console, decimal, percent, safe, table
from .outlook import threshold_parts
from .quality import assumed_delay, figures_table

_MOST_CLASSES, _WIDEST_MATRIX = 12, 8
_NOTICEABLE = 0.005  # a smaller difference in accuracy is "about the same"
_POORLY_CALIBRATED = 0.05
_COVERAGE = (
    "These figures cover every row from the first, when the model knew nothing. Those of `init` "
    "cover only the later part of a sample, so they differ."
)


def show_evaluation(report: EvaluationReport, schema: Schema, scoring: Scoring) -> None:
    out = console()
    out.print(verdict(report), style="bold")
    for suggestion in advice(report, schema, scoring):
        out.print(suggestion)
    out.print()
    whose = f" of the tenant {report['tenant']!r}" if "tenant" in report else ""
    whose = f" of {report['tenants']['count']:,} tenants" if "tenants" in report else whose
    out.print(safe(f"{report['events']:,} events{whose}, each predicted before it was learned."))
    out.print(_COVERAGE)
    for part in _parts(report):
        out.print()
        out.print(part)


def _parts(report: EvaluationReport) -> Iterator[RenderableType]:
    contenders: dict[str, Baseline] = {
        "stream-nb": report,
        "baseline: majority class": report["baselines"]["majority"],
        "baseline: last label": report["baselines"]["last_label"],
    }
    yield table(
        ["", "accuracy", "log loss"],
        ([name, percent(c["accuracy"]), decimal(c["log_loss"])] for name, c in contenders.items()),
    )

    if answered := report["answered"]:
        yield (
            f"While it learned, it answered {percent(answered['share'])} of the events, and "
            f"{percent(answered['accuracy'])} of those rightly. Other figures count the answers "
            "that abstain_below held back too."
        )

    if "tenants" in report and (worst := report["tenants"]["worst"]):
        yield figures_table("worst tenants", {found["tenant"]: found for found in worst})
        yield f"Each has at least {ENOUGH_GRADED} graded events. --tenant shows any one tenant."

    classes = report["classes"]
    commonest = sorted(classes, key=lambda label: -classes[label]["events"])[:_MOST_CLASSES]
    shown = [label for label in classes if label in commonest]
    yield table(
        ["class", "events", "precision", "recall"],
        ([label, f"{classes[label]['events']:,}", *_hit_rates(classes[label])] for label in shown),
    )
    if len(shown) < len(classes):
        yield f"These are the commonest of {len(classes):,} classes; --json has all."
    if len(classes) > _WIDEST_MATRIX:
        yield table(
            ["most confused: true", "predicted", "events"],
            ([c["label"], c["prediction"], f"{c['events']:,}"] for c in report["most_confused"]),
            left=2,
        )
    else:
        confusion = report["confusion"]
        yield table(
            ["true \\ predicted", *shown],
            ([a, *(f"{confusion.get(a, {}).get(b, 0):,}" for b in shown)] for a in shown),
        )

    yield (
        f"Calibration error {decimal(report['calibration_error'], 3)}: the mean gap between "
        "confidence and accuracy."
    )
    yield table(
        ["calibration", "events", "confidence", "accuracy"],
        (
            [
                f"{band['from']:.0%} to {band['from'] + 0.1:.0%}",
                f"{band['events']:,}",
                percent(band["confidence"]),
                percent(band["accuracy"]),
            ]
            for band in report["calibration"]
        ),
    )
    if "roc_auc" in report:
        both = decimal(report["roc_auc"]), decimal(report["average_precision"]), report["positive"]
        yield safe("ROC AUC {}, average precision {} for {!r}.".format(*both))
    yield from threshold_parts(report)


def _hit_rates(figures: ClassReport) -> tuple[str, str]:
    return percent(figures["precision"]), percent(figures["recall"])


def verdict(report: EvaluationReport) -> str:
    return f"{_judgement(report)} {assumed_delay(report['label_delay'])}"


def _judgement(report: EvaluationReport) -> str:
    if not report["graded"] or len(report["classes"]) < 2:
        return "There is nothing to judge: that takes events of at least two classes."
    majority = report["baselines"]["majority"]
    loss = f"log loss {decimal(report['log_loss'], 3)} against {decimal(majority['log_loss'], 3)}"
    accuracy = f"accuracy {percent(report['accuracy'])} against {percent(majority['accuracy'])}"
    lead = _lead(report, "majority")
    if not _has_better_probabilities(report):
        if lead > _NOTICEABLE:
            return (
                f"The model is right more often than the majority class ({accuracy}), but its "
                f"probabilities are worse ({loss})."
            )
        return f"The model loses to always guessing the majority class: {loss}, and {accuracy}."
    if lead <= _NOTICEABLE:
        how = "less" if lead < -_NOTICEABLE else "no more"
        return (
            f"The model's probabilities beat the majority class's ({loss}), but it is right "
            f"{how} often ({accuracy})."
        )
    return f"The model beats always guessing the majority class: {loss}, and {accuracy}."


def advice(report: EvaluationReport, schema: Schema, scoring: Scoring) -> Iterator[str]:
    if not report["graded"] or len(report["classes"]) < 2:
        return
    better = _has_better_probabilities(report)
    is_poorly_calibrated = (report["calibration_error"] or 0) > _POORLY_CALIBRATED
    if not scoring.calibrate and (is_poorly_calibrated or not better):
        yield "Try `calibrate = true`. `evaluate --compare` tries it, and other settings too."
    elif not better:
        yield "Try `evaluate --compare`. If that does not help, it needs other or more data."
    elif _lead(report, "majority") <= _NOTICEABLE and scoring.threshold is None:
        yield "To catch a rare class, set `positive` and a `threshold` below 50%."
    if scoring.threshold is not None:  # That trades accuracy away.
        return
    if _lead(report, "last_label") < -_NOTICEABLE and not looks_sorted(report):
        last = percent(report["baselines"]["last_label"]["accuracy"])
        remedy = "a shorter `half_life`" if schema.is_timed else "a `half_life`"
        yield f"Repeating the last label is right more often ({last}). Try {remedy}."


def _has_better_probabilities(report: EvaluationReport) -> bool:
    return (report["log_loss"] or 0) < (report["baselines"]["majority"]["log_loss"] or 0)


def _lead(report: EvaluationReport, baseline: Literal["majority", "last_label"]) -> float:
    return (report["accuracy"] or 0) - (report["baselines"][baseline]["accuracy"] or 0)
