"""What `evaluate` says of the model at the file's end: its thresholds, and the setting to use."""

from collections.abc import Iterator

from rich.console import RenderableType

from stream_nb.offline.trial.evaluation import EvaluationReport
from stream_nb.quality.cutoffs import Search
from stream_nb.quality.thresholds import AtThreshold

from ..terminal import console, percent, print_lines, safe
from .configuration import assignment
from .quality import threshold_table


def threshold_parts(report: EvaluationReport) -> Iterator[RenderableType]:
    if report["thresholds"]:
        positive = f" With positive = {report['positive']!r}:" if "positive" in report else ""
        yield safe(f"The model at the end of the file, {_measured_on(report)}.{positive}")
        yield threshold_table(report["thresholds"])


def show_suggestion(report: EvaluationReport) -> None:
    if search := report["target"]:
        console().print()
        console().print(safe(_outcome(search, report)), style="bold")
    if suggested := report["suggested"]:
        print_lines(["", *(assignment(*setting) for setting in suggested.items())])


def _measured_on(report: EvaluationReport) -> str:
    events = report["thresholds_from"]["events"]
    if report["thresholds_from"]["method"] == "latest":
        return f"on {events:,} events of the last quarter, each predicted before it was learned"
    return f"on {events:,} events from all over it, each held out in turn"


def _outcome(search: Search, report: EvaluationReport) -> str:
    is_precision, at = search["kind"] == "precision", search["at"]
    share = f"{100 * search['value']:.10g}%"
    goal = f"reaches a precision of {share}" if is_precision else f"flags at most {share}"
    if len(report["classes"]) < 2:
        return f"It takes events of at least two classes to tell which setting {goal}."
    if search["outcome"] == "too-few":
        return (
            f"There are too few events to tell which setting {goal}. The "
            f"{report['thresholds_from']['events']:,} that were tried are not enough; use a longer "
            "file."
        )
    if search["outcome"] == "reached" and at:
        return (
            f"This setting {goal}. Expect that the final model {_effect(at, report)}. "
            "Put it above [attributes]:"
        )
    if is_precision:
        refusal = f"No setting {goal} on {search['needed']:,} events or more. Fewer prove nothing."
    else:
        refusal = f"No setting {goal}, short of none: too many events get the same probability."
    if not at:
        return refusal
    name = "threshold" if "precision" in at else "abstain_below"
    return f"{refusal} The nearest is {name} = {at['threshold']}, which {_effect(at, report)}."


def _effect(at: AtThreshold, report: EvaluationReport) -> str:
    share = at["share"] or 0.0
    if "precision" in at:
        return (
            f"flags {percent(share)} of the events as {report['positive']!r}, with a precision of "
            f"{percent(at['precision'])} and a recall of {percent(at['recall'])}"
        )
    return (
        f"answers {percent(share)} of the events, {percent(at['accuracy'])} of those rightly, and "
        f"leaves {percent(1 - share)} for review"
    )
