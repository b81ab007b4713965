"""An evaluation in words: whether the model is any good, and what to try if it is not."""

from collections.abc import Iterator
from typing import Literal

from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.evaluation import EvaluationReport, looks_sorted

from ..terminal import decimal, percent

_NOTICEABLE = 0.005  # a smaller difference in accuracy is "about the same"
_POORLY_CALIBRATED = 0.05


def verdict(report: EvaluationReport) -> str:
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
    if not scoring.calibrate and (
        not better or (report["calibration_error"] or 0) > _POORLY_CALIBRATED
    ):
        yield "Try `calibrate = true`. `evaluate --compare` tries it, and other settings too."
    elif not better:
        yield "Try `evaluate --compare`. If that does not help, it needs other or more data."
    elif _lead(report, "majority") <= _NOTICEABLE and scoring.threshold is None:
        yield "To catch a rare class, set `positive` and a `threshold` below 50%."
    if _lead(report, "last_label") < -_NOTICEABLE and not looks_sorted(report):
        last = percent(report["baselines"]["last_label"]["accuracy"])
        remedy = "a shorter `half_life`" if schema.is_timed else "a `half_life`"
        yield f"Repeating the last label is right more often ({last}). Try {remedy}."


def _has_better_probabilities(report: EvaluationReport) -> bool:
    return (report["log_loss"] or 0) < (report["baselines"]["majority"]["log_loss"] or 0)


def _lead(report: EvaluationReport, baseline: Literal["majority", "last_label"]) -> float:
    return (report["accuracy"] or 0) - (report["baselines"][baseline]["accuracy"] or 0)
