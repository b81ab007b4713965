"""The report of `status --against`."""

from stream_nb.operations.compare import ChallengeReport
from stream_nb.quality.paired import FEWEST_EVENTS

from ..terminal import console, decimal, percent, table


def show_challenge(report: ChallengeReport) -> None:
    out, models, events = console(), report["models"], report["events"]
    accuracy, loss = report["accuracy"], report["log_loss"]
    out.print(f"\nThis model, {models['this']}, against the other, {models['other']}.")
    if not (accuracy and loss):
        out.print(f"Too few labelled events to compare: {events}, and it takes {FEWEST_EVENTS}.")
        return
    out.print(f"On the latest {events:,} labelled events, each predicted before it was learned:\n")
    rows = [
        [
            name,
            show(found["this"]),
            show(found["other"]),
            f"{found['difference']:+{form}} ± {found['margin']:{form}}",
            found["better"] or "neither",
        ]
        for name, found, show, form in (
            ("accuracy", accuracy, percent, ".1%"),
            ("log loss", loss, decimal, ".4f"),
        )
    ]
    out.print(table(["", "this", "other", "difference (99% sure)", "better"], rows))
    more_often = "This model" if accuracy["better"] == "this" else "The other model"
    words = {
        "this": "This model is better, by more than noise.",
        "other": "The other model is better, by more than noise.",
        "mixed": f"{more_often} is right more often, but its probabilities are worse. "
        "Both differences are more than noise.",
        "noise": "Neither model is clearly better: the difference could be noise.",
    }
    out.print(f"\n{words[report['verdict']]}")
    if not report["whole_log"]:
        out.print("Both learned only the latest part of the labelled topic for this comparison.")
