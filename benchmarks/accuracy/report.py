"""The results as Markdown. They come as stream → contender → `Result`."""

from statistics import mean
from typing import NamedTuple

from benchmarks.accuracy.contenders import CONTENDERS, GROUPS
from benchmarks.accuracy.grading import Figures
from benchmarks.accuracy.streams import DELAYS
from benchmarks.tables import print_table

SIX_TABLES = ("credit", "telco", "lending", "hpc", "adult", "weather")


class Result(NamedTuple):
    figures: Figures
    choice: str
    seconds_to_choose: float | None


def report(results, who):
    _print_figure(results, who, "Accuracy, %", lambda figures: 100 * figures.accuracy, ".1f")
    _print_figure(results, who, "Log loss", lambda figures: figures.log_loss, ".3f")
    _print_figure(
        results, who, "Calibration error", lambda figures: figures.calibration_error, ".3f"
    )
    if rare := {name: found for name, found in results.items() if name in DELAYS}:
        _print_figure(rare, who, "Average precision", lambda f: f.average_precision, ".3f")
    if set(SIX_TABLES) <= set(results):
        print(f"The six are {', '.join(SIX_TABLES)}.\n")
    for name in who:
        _print_choices(results, name)
    if set(who) & set(GROUPS["peers"]):
        for name in (name for name in ("init", "quarter") if name in who):
            _print_losses(results, name)


def _print_figure(results, who, title, figure, form):
    rows = {
        stream: {name: figure(result.figures) for name, result in found.items()}
        for stream, found in results.items()
    }
    if set(SIX_TABLES) <= set(rows):
        ran = [name for name in who if all(name in rows[s] for s in SIX_TABLES)]
        rows["mean of six"] = {name: mean(rows[s][name] for s in SIX_TABLES) for name in ran}
    print_table(
        [title, *(CONTENDERS[name].title for name in who)],
        (
            [stream, *(f"{row[name]:{form}}" if name in row else "" for name in who)]
            for stream, row in rows.items()
        ),
    )


def _print_choices(results, name):
    rows = []
    for stream, found in results.items():
        if (result := found.get(name)) and result.choice:
            seconds = result.seconds_to_choose
            rows.append([stream, result.choice, *([] if seconds is None else [f"{seconds:.1f}"])])
    if rows:
        print_table([CONTENDERS[name].title, "Chose", "Seconds"][: len(rows[0])], rows)


def _print_losses(results, ours):
    lines = []
    for stream, found in results.items():
        losses = {name: result.figures.log_loss for name, result in found.items()}
        ahead = [name for name in GROUPS["peers"] if name in losses and losses[name] < losses[ours]]
        peers = [f"{CONTENDERS[n].title} {losses[n]:.4f}" for n in sorted(ahead, key=losses.get)]
        if peers:
            lines.append(f"- {stream}: {', '.join(peers)}, against {losses[ours]:.4f}")
    count = f"{len(lines)} of {len(results)} streams"
    print(f"A peer has a lower log loss than {CONTENDERS[ours].title} on {count}.\n")
    if lines:
        print(*lines, "", sep="\n")
