"""The search for settings as people see it: its progress, and the report on it."""

from typing import Any

from stream_nb.common.times import ROW_NUMBER
from stream_nb.model.schema import Schema
from stream_nb.offline.trial.evaluation import Baseline, EvaluationReport
from stream_nb.offline.trial.search import Found, Search
from stream_nb.offline.trial.trials import Trial

from ..terminal import console, decimal, percent, print_lines, progress_bar, safe, table
from .configuration import assignment, setting_lines
from .evaluation import verdict


def run_search(search: Search) -> Found:
    with progress_bar() as bar:
        task = bar.add_task("", total=len(search.steps), completed=-1)
        return search.run(lambda step: bar.update(task, advance=1, description=f"Trying {step}"))


class Variant(Baseline):
    """One trial, graded on the last two thirds of a sample."""

    model: str
    rebinned: bool
    """Whether some attributes have another kind than in the configuration."""
    kinds: list[str]
    """The kinds that those attributes have in this trial."""
    alpha: float
    calibrate: bool
    trees: bool
    half_life: float | None
    time: str | None
    chosen: bool


class ComparisonReport(EvaluationReport):
    """The chosen settings' report on the whole file, with all trials from the best down."""

    variants: list[Variant]
    settings: dict[str, Any]
    """The chosen settings, spelled as in a configuration file."""


def describe_search(found: Found, given: Schema, report: EvaluationReport) -> ComparisonReport:
    ranked = sorted(found.trials, key=lambda trial: trial.result.loss)
    variants = [_variant(trial, given, trial is found.chosen) for trial in ranked]
    schema = found.chosen.schema
    settings = {"model": schema.model} | found.chosen.settings()
    if schema.attributes != given.attributes:
        settings["attributes"] = schema.stored()["attributes"]
    return {**report, "variants": variants, "settings": settings}


def show_comparison(report: ComparisonReport) -> None:
    out, settings = console(), dict(report["settings"])
    rows = [
        [
            "chosen" if variant["chosen"] else "",
            variant["model"],
            ", ".join(variant["kinds"]) or "as configured",
            "yes" if variant["calibrate"] else "no",
            "yes" if variant["trees"] else "no",
            f"{variant['alpha']:g}",
            _half_life(variant),
            decimal(variant["log_loss"]),
            percent(variant["accuracy"]),
        ]
        for variant in report["variants"]
    ]
    out.print("Trials on the last two thirds of a sample. What costs speed has to gain.\n")
    heads = ["", "model", "attributes", "calibrate", "trees", "alpha", "half-life"]
    out.print(table([*heads, "log loss", "accuracy"], rows, left=5))
    out.print(f"\nWith the chosen settings, on all {report['events']:,} events:")
    out.print(safe(verdict(report)))

    attributes = settings.pop("attributes", {})
    if settings["model"] == "naive-bayes":
        del settings["model"]
    lines = [
        "",
        "# The best settings. Put them at the top of the configuration, and remove any",
        "# alpha, calibrate, trees, model or half_life that is there now.",
        *setting_lines(settings),
    ]
    if attributes:
        lines += ["", "# And replace your whole [attributes] table with this one.", "[attributes]"]
        lines += [assignment(*entry) for entry in attributes.items()]
    print_lines(lines)


def _variant(trial: Trial, given: Schema, chosen: bool) -> Variant:
    changed = [
        new for name, new in trial.schema.attributes.items() if new != given.attributes[name]
    ]
    kinds = sorted({"word pairs" if new.kind == "text" else f"{new.kind}s" for new in changed})
    return Variant(
        model=trial.schema.model,
        rebinned=bool(changed),
        kinds=kinds,
        alpha=trial.scoring.alpha,
        calibrate=trial.scoring.calibrate,
        trees=trial.scoring.trees,
        half_life=trial.schema.half_life,
        time=trial.schema.time,
        chosen=chosen,
        accuracy=trial.result.accuracy,
        log_loss=trial.result.loss,
    )


def _half_life(variant: Variant) -> str:
    unit = "rows" if variant["time"] == ROW_NUMBER else "s"
    return f"{variant['half_life']:,.10g} {unit}" if variant["half_life"] else "-"
