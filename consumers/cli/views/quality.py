"""Live quality, drift and served quality, for `model` and `status`."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from rich.table import Table

from stream_nb.quality.input_drift import InputDrift, drift_alerts
from stream_nb.quality.quality import QualityReport
from stream_nb.quality.trend import Figures, lost_figures, ratio
from stream_nb.service.joining.served import ServedReport

from ..terminal import console, decimal, percent, safe, table


def figures_table(title: str, named: Mapping[str, Figures]) -> Table:
    rows = [
        [
            *(name, f"{figures['graded']:,}"),
            *(percent(figures["accuracy"]), percent(figures["majority"])),
            *(decimal(figures["log_loss"]), decimal(figures["majority_log_loss"])),
        ]
        for name, figures in named.items()
    ]
    # A trainer's baseline is the class that it had learned most. A joiner's comes from hindsight.
    baseline = "commonest label" if "served" in title else "majority class"
    return table([title, "events", "accuracy", baseline, "log loss", baseline], rows)


def show_figures(title: str, lifetime: Figures, recent: Figures | None = None) -> None:
    spans = {"lifetime": lifetime} | ({"recent": recent} if recent else {})
    console().print(figures_table(title, spans))
    lost = {span: lost_figures(figures) for span, figures in spans.items()}
    if losses := [f"{span} {' and '.join(names)}" for span, names in lost.items() if names]:
        console().print(f"Worse than the majority class: {'; '.join(losses)}.", style="bold")


def show_live_quality(quality: QualityReport) -> None:
    recent = quality["recent"] if quality["recent"]["graded"] else None  # A tenant has none.
    show_figures("graded before learning", quality, recent)
    if ungraded := quality["ungraded"]:
        share = f"{quality['graded']:,} of {quality['graded'] + ungraded:,}"
        console().print(f"The trainers were behind, so they graded only {share} events.")
    if last := quality["drift"]["last"]:
        when = datetime.fromtimestamp(last["time"] // 1000, UTC)
        console().print(
            f"\nDrift alerts: {quality['drift']['alerts']:,}. At {when:%Y-%m-%d %H:%M:%S} UTC the "
            f"error rose from {percent(last['error_before'])} to {percent(last['error_after'])}."
        )


def show_input_drift(drift: InputDrift) -> None:
    if drift["attributes"]:
        steady = f"The last {drift['events']:,} scored events show no input drift."
        console().print()
        for sentence in drift_alerts(drift).values() or [steady]:
            console().print(safe(sentence))


def show_served(served: ServedReport) -> None:
    out = console()
    show_figures("served predictions", served, served["recent"])
    share = "{labelled:,} of {predictions:,} predictions got a label".format_map(served)
    if served["labelled"]:
        delay = timedelta(seconds=round(served["mean_delay_seconds"] or 0))
        share += f" ({percent(served['labelled_share'])}), after {delay} on average"
    out.print(f"\n{share}.")
    out.print(
        "Corrected: {corrected:,}. Given the default label: {defaulted:,}. Unmatched labels: "
        "{unmatched:,}. Repeated ids: {repeated_ids:,}.".format_map(served)
    )
    if waiting := served.get("waiting_labels"):
        out.print(f"Labels that have found no prediction yet: {waiting:,}.")
    if withdrawn := served.get("withdrawn"):
        out.print(f"Withdrawn labels: {withdrawn:,}.")
    if shut_out := served.get("shut_out"):
        out.print(f"Predictions and labels skipped for erasures: {shut_out:,}.")
    if (abstained := served.get("abstained")) is not None:
        share = percent(ratio(abstained, served["predictions"]))
        out.print(f"Abstained: {abstained:,} ({share}). These are learned, but not graded.")
    if served["thresholds"]:
        out.print(safe(f"With positive = {served['positive']!r}:") if "positive" in served else "")
        out.print(threshold_table(served["thresholds"]))


def assumed_delay(delay: float | str | None) -> str:
    if not delay:
        return "That assumes that each label comes at once."
    return f"That is with labels {delay if isinstance(delay, str) else f'{delay:,.10g}'} late."


def threshold_table(rows: Sequence[Any]) -> Table:
    if "precision" not in rows[0]:
        cells = ([r["threshold"], percent(r["share"]), percent(r["accuracy"])] for r in rows)
        return table(["abstain_below", "answered", "right"], cells)
    rates = ("share", "precision", "recall")
    cells = ([r["threshold"], f"{r['flagged']:,}", *(percent(r[k]) for k in rates)] for r in rows)
    return table(["threshold", "flagged", *rates], cells)
