"""The report of `evaluate`."""

from collections.abc import Iterator

from rich.console import RenderableType

from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.evaluation import Baseline, EvaluationReport
from stream_nb.quality.ranking import HitRates

from ..terminal import console, decimal, percent, safe, table
from .verdict import advice, verdict

_MOST_CLASSES, _WIDEST_MATRIX = 12, 8


def show_evaluation(report: EvaluationReport, schema: Schema, scoring: Scoring) -> None:
    out = console()
    out.print(verdict(report), style="bold")
    for suggestion in advice(report, schema, scoring):
        out.print(suggestion)
    out.print()
    out.print(f"{report['events']:,} events, each predicted before it was learned.")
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
            f"With abstain_below it answers {percent(answered['share'])} of the events, and "
            f"{percent(answered['accuracy'])} of those rightly. Other figures are of all events."
        )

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
        yield safe(f"ROC AUC {decimal(report['roc_auc'])}. With positive = {report['positive']!r}:")
        yield table(
            ["threshold", "flagged", "precision", "recall"],
            ([r["threshold"], f"{r['flagged']:,}", *_hit_rates(r)] for r in report["thresholds"]),
        )


def _hit_rates(figures: HitRates) -> tuple[str, str]:
    return percent(figures["precision"]), percent(figures["recall"])
