"""A described model as tables."""

from collections.abc import Iterator, Sequence

from stream_nb.model.description import AttributeReport, highlights
from stream_nb.operations.status import LiveModelReport

from ..terminal import console, decimal, safe, table
from .quality import show_live_quality

_MOST_VALUES = 20
_MOST_CLASSES = 8


def show_model(model: LiveModelReport, with_quality: bool = True) -> None:
    out, counts = console(), model["classes"]
    commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:_MOST_CLASSES]
    classes = [label for label in counts if label in commonest]
    title = "Model {id} predicts {label}. It has learned {events:,} events; alpha is {alpha:g}."
    if model["model"] == "aode":
        title += " It also counts pairs, which are not shown."
    if model["half_life"]:
        title += " Its probabilities forget with a half-life of {half_life:g}."
    out.print(safe(title.format_map(model)) + "\n")

    rows: list[Sequence[str]] = [
        ["", "events", *(f"{counts[label]:,}" for label in classes)],
        ["", "prior", *(decimal(model["priors"][label], 6) for label in classes)],
    ]
    for name, attribute in model["attributes"].items():
        rows.append([])
        rows += (
            [name if place == 0 else "", *row]
            for place, row in enumerate(_attribute_rows(attribute, classes))
        )
    out.print(table(["attribute", "P(value | class)", *classes], rows, left=2))

    if len(counts) > len(classes):
        out.print(f"\nThese are the commonest of {len(counts):,} classes; --json has all.")
    if model["class_limit_reached"]:
        out.print("\nThe class limit was reached: events of further classes became dead letters.")
    if with_quality and model["quality"]["graded"]:
        out.print()
        show_live_quality(model["quality"])


def _attribute_rows(attribute: AttributeReport, classes: list[str]) -> Iterator[list[str]]:
    if fitted := attribute.get("gaussians"):
        yield ["mean", *(f"{fitted[label]['mean']:.6g}" for label in classes)]
        yield ["sd", *(f"{fitted[label]['sd']:.6g}" for label in classes)]
        return
    shown = highlights(attribute, _MOST_VALUES)
    for value in shown:
        yield [value, *(decimal(attribute["probabilities"][value][c], 6) for c in classes)]
    if not shown:
        yield ["(no value yet)"]
    if more := len(attribute["counts"]) - len(shown):
        yield [f"(and {more:,} more)"]
    if attribute["over_limit"]:
        yield [f"({attribute['over_limit']:,} over the limit, counted as missing)"]
