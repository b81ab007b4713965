"""stream-nb as a user gets it: `init`, then `evaluate`, through the installed program."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.grading import Run
from benchmarks.accuracy.streams import DELAYS
from stream_nb.common.values import canonical

PROGRAM = Path(sys.executable).with_name("stream-nb")


def whole_file(stream):
    """`init` sees rows that are graded later, as no peer does."""
    return _run(stream, stream.rows)


def first_quarter(stream):
    return _run(stream, stream.rows[: stream.quarter])


def plain(stream):
    return _run(stream, stream.rows, "--plain")._replace(choice="")


def _run(stream, shown, *options):
    lines, config, seconds = init_and_evaluate(stream, shown, *options)
    answers = [{canonical(c): p for c, p in line["probabilities"].items()} for line in lines]
    return Run(answers, describe(config), seconds)


def init_and_evaluate(stream, shown, *options, settings=""):
    """Gives the predictions, what `init` printed and its seconds. `settings` are added to that."""
    if delay := DELAYS.get(stream.name):
        options += ("--time", delay[0], "--label-delay", f"{delay[1]}h")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_rows(folder / "shown.csv", shown)
        write_rows(folder / "all.csv", stream.rows)
        began = time.monotonic()
        config = command(folder, "init", "shown.csv", "--label", stream.label, *options)
        seconds = time.monotonic() - began
        lines = evaluate(folder, "all.csv", settings + config)
    assert [canonical(line["label"]) for line in lines] == stream.labels
    return lines, config, seconds


def evaluate(folder, file, config, *options):
    """Gives the prediction for each row."""
    (folder / "chosen.toml").write_text(config, encoding="utf-8")
    command(folder, "evaluate", file, "--config", "chosen.toml", "--predictions", "out", *options)
    return list(map(json.loads, (folder / "out").read_bytes().splitlines()))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def command(folder, *arguments):
    # Settings in the environment would override what `init` chose.
    env = {name: value for name, value in os.environ.items() if not name.startswith("STREAM_NB_")}
    done = subprocess.run(
        [PROGRAM, *arguments], cwd=folder, env=env, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        sys.exit(f"stream-nb {arguments[0]} failed:\n{done.stderr}")
    return done.stdout


def describe(config):
    settings = tomllib.loads(config)
    chosen = [settings.get("model", "naive-bayes")]
    chosen += ["calibrated"] if settings.get("calibrate", True) else []
    chosen += ["trees"] if settings.get("trees") else []
    chosen += [f"{name} {settings[name]}" for name in ("alpha", "half_life") if name in settings]
    kinds = Counter(map(_kind, settings["attributes"].values()))
    return f"{', '.join(chosen)}; {', '.join(f'{n} {kind}' for kind, n in sorted(kinds.items()))}"


def _kind(setting):
    if isinstance(setting, str):
        return setting
    if setting["kind"] == "number" and "bins" in setting:
        return "binned"
    return setting["kind"] + (" with word pairs" if setting.get("ngrams", 1) > 1 else "")
