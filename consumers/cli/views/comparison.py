"""The report of `evaluate --compare`."""

from collections.abc import Sequence
from typing import Any

from stream_nb.common.times import ROW_NUMBER
from stream_nb.offline.trial.comparison import Trial
from stream_nb.offline.trial.evaluation import Baseline, EvaluationReport

from ..terminal import console, decimal, percent, safe, table
from .toml import assignment


class Variant(Baseline):
    model: str
    rebinned: bool
    half_life: float | None
    time: str | None


class ComparisonReport(EvaluationReport):
    """The best variant's report, with the figures of all."""

    variants: list[Variant]
    settings: dict[str, object]
    """As a configuration file has them."""


def describe_trials(ranked: Sequence[Trial]) -> ComparisonReport:
    variants = [
        Variant(
            model=trial.schema.model,
            rebinned=trial.rebinned,
            half_life=trial.schema.half_life,
            time=trial.schema.time,
            accuracy=trial.report["accuracy"],
            log_loss=trial.report["log_loss"],
        )
        for trial in ranked
    ]
    return {**ranked[0].report, "variants": variants, "settings": _settings(ranked[0])}


def show_comparison(report: ComparisonReport) -> None:
    out, settings = console(), dict(report["settings"])
    rows = [
        [
            variant["model"],
            "all in bins" if variant["rebinned"] else "as configured",
            _half_life(variant),
            *_figures(variant),
        ]
        for variant in report["variants"]
    ]
    baselines = report["baselines"]
    rows += [
        [],
        ["baseline", "majority class", "", *_figures(baselines["majority"])],
        ["baseline", "last label", "", *_figures(baselines["last_label"])],
    ]
    out.print(f"{report['events']:,} events, each predicted before it was learned.\n")
    out.print(table(["model", "numbers", "half-life", "log loss", "accuracy"], rows, left=2))

    attributes: Any = settings.pop("attributes", {})
    lines = [
        "",
        "# The best settings. Put them at the top of the configuration, in place of yours.",
    ]
    lines += [assignment(key, value) for key, value in settings.items()]
    if "half_life" not in settings:
        lines.append("# Forgetting does not help here: remove any half_life.")
    elif settings["time"] == ROW_NUMBER:
        lines.append('# "@row" is for files only. For live events, remove `time` or name a field')
        lines.append('# that has their time, and make half_life a duration such as "7d".')
    if attributes:
        lines += ["", "# And replace your whole [attributes] table with this one.", "[attributes]"]
        lines += [assignment(*entry) for entry in attributes.items()]
    print(*map(safe, lines), sep="\n")


def _half_life(variant: Variant) -> str:
    unit = "rows" if variant["time"] == ROW_NUMBER else "s"
    return f"{variant['half_life']:,.10g} {unit}" if variant["half_life"] else "-"


def _figures(figures: Baseline) -> tuple[str, str]:
    return decimal(figures["log_loss"]), percent(figures["accuracy"])


def _settings(trial: Trial) -> dict[str, Any]:
    shown = ("half_life", "time", *(["attributes"] if trial.rebinned else []))
    stored = trial.schema.stored()
    return {"model": trial.schema.model} | {key: stored[key] for key in shown if key in stored}
