"""Long texts with a rare class, graded from early on, in the file's order and in several others."""

import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.accuracy.grading import log_loss
from benchmarks.accuracy.ours import command, evaluate
from benchmarks.tables import print_table

NAME, LABEL, FIRST_GRADED = "reuters-grain", "class-att", 100
ORDERS = [(), *(("--shuffle", str(seed)) for seed in range(1, 6))]


def measure(path):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = command(folder, "init", path.resolve(), "--label", LABEL)
        rows = [
            [
                " ".join(order) or "the file's",
                _loss(evaluate(folder, path.resolve(), config, *order)),
            ]
            for order in ORDERS
        ]
    print_table([f"Order of {NAME}", f"Log loss from event {FIRST_GRADED}"], rows)


def _loss(lines):
    losses = (log_loss(line["probabilities"], line["label"]) for line in lines[FIRST_GRADED - 1 :])
    return f"{mean(losses):.3f}"
