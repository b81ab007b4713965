"""Today's code beside an earlier release, on short backlogs and the settings in `settings/`."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.accuracy import tenants as help_desk
from benchmarks.accuracy.ours import PROGRAM, write_rows
from benchmarks.accuracy.streams import streams
from benchmarks.chosen import data_file, fixed_workloads
from benchmarks.contenders import Contender
from benchmarks.release import launcher
from benchmarks.tables import print_table, spread
from benchmarks.targets import Target
from benchmarks.tenants import TENANTS, with_tenants
from benchmarks.throughput import race
from benchmarks.vectors import VECTORS
from benchmarks.workloads import PASSENGERS, Workload

_TASKS = {"Scorer": "score", "Trainer": "test-then-train"}
_TIMED_SECONDS = 2.0
_NO_WORSE = 0.9
_ERASURES, _WORDS_EACH = 11, 20


def _new_words(_, number):
    words = range(number * _WORDS_EACH, (number + 1) * _WORDS_EACH)
    return {"text": " ".join(f"w{word}" for word in words), "y": f"c{number % 1000}"}


_WORDS = Workload(
    "250,000 words on 1,000 classes", {"text": "text"}, _new_words, 250_000 // _WORDS_EACH, 0
)


def core(bench, repeats):
    """The work that the model's table is built to make fast."""
    many, one = (replace(with_tenants(n), training=50_000, backlog=200_000) for n in (TENANTS, 1))
    _race_release(bench, repeats, "Trainer", many, 10)
    ours, alone = (_ours("Scorer", workload) for workload in (many, one))
    _race(bench, repeats, ours, alone, Target("Scorer: many tenants ÷ one", 0.5))
    for telco in fixed_workloads(bench, telco=0):
        _probe(bench, repeats, "one_event", telco, 0.25)
    _probe(bench, repeats, "one_event", replace(PASSENGERS, training=50_000), 4)
    for adult in fixed_workloads(bench, adult=250_000):
        adult = replace(adult, warm_up=3.0)  # A new model is fitted often at first.
        peer = Contender(adult, "learn", "confluent", "vowpal")
        target = Target("Trainer ÷ Vowpal Wabbit: adult", 0.8)
        _race(bench, repeats, _ours("Trainer", adult), peer, target)
    _race_release(bench, repeats, "Trainer", replace(VECTORS, backlog=60_000, warm_up=5.0), 3)
    _verify(bench, repeats, replace(with_tenants(2000), training=40_000))
    _probe(bench, repeats, "memory", _WORDS, 1)


def release(bench, repeats):
    """The other main work, which must be no slower than it was."""
    passengers = replace(PASSENGERS, backlog=400_000)
    telco, banking, electricity = (
        list(fixed_workloads(bench, **{name: backlog}))
        for name, backlog in (("telco", 100_000), ("banking", 80_000), ("electricity", 150_000))
    )
    for workload in (passengers, *telco, *banking):
        _race_release(bench, repeats, "Scorer", workload, _NO_WORSE)
    for workload in (passengers, *banking, *electricity):
        _race_release(bench, repeats, "Trainer", workload, _NO_WORSE)
    _probe(bench, repeats, "data_frames", PASSENGERS, 1 / _NO_WORSE)


def init(bench, repeats):
    """The wait for `init`, on many classes, on late labels and on tenants."""
    if banking := data_file(bench, "banking"):
        _race_init(bench, repeats, "banking", banking, "--label", "category")
        (stream,) = streams(bench.data, (), ["banking"])
        tickets = bench.folder / "tickets.csv"
        write_rows(tickets, help_desk.spread(stream, own_classes=True))
        _race_init(bench, repeats, "tenants", tickets, "--label", "category", "--tenant", "account")
    if flights := data_file(bench, "flights"):
        options = ("--label", "late", "--time", "at", "--label-delay", "3h")
        _race_init(bench, repeats, "flights", flights, *options)


def _race_init(bench, repeats, name, file, *options):
    def seconds(revision):
        command = [*launcher(bench.folder, revision), PROGRAM, "init", file.resolve(), *options]
        began = time.monotonic()
        subprocess.run(command, cwd=bench.folder, check=True, capture_output=True)
        return time.monotonic() - began

    ours, theirs = zip(*((seconds(None), seconds(bench.release)) for _ in range(repeats)))
    _compare(bench, f"{name}: seconds to `init`", {"today": ours, bench.release: theirs}, 0.5)


def _ours(service, workload):
    return Contender(workload, _TASKS[service], "confluent")


def _race(bench, repeats, ours, other, target):
    contenders = [replace(each, seconds=_TIMED_SECONDS) for each in (ours, other)]
    race(bench, repeats, contenders, {contenders[1]: target})


def _race_release(bench, repeats, service, workload, least):
    ours = _ours(service, workload)
    target = Target(f"{service} ÷ {bench.release}: {workload.name}", least)
    _race(bench, repeats, ours, replace(ours, release=bench.release), target)


def _probe(bench, repeats, name, workload, most):
    """Runs a function of `probes.py` on both, each time in a new process."""
    events = list(workload.events(workload.training, seed=1))
    for event in events:
        del event["id"]
    settings = {"attributes": workload.attributes, "calibrate": workload.calibrate}
    job = bench.folder / "probe.json"
    job.write_text(json.dumps({"events": events, "settings": settings | workload.settings}))
    command = (sys.executable, "-P", Path(__file__).with_name("probes.py"), name, job)

    def figures(revision):
        return json.loads(subprocess.check_output([*launcher(bench.folder, revision), *command]))

    ours, theirs = zip(*((figures(None), figures(bench.release)) for _ in range(repeats)))
    for measure in ours[0]:
        now, then = ([turn[measure] for turn in turns] for turns in (ours, theirs))
        _compare(bench, f"{workload.name}: {measure}", {"today": now, bench.release: then}, most)


def _verify(bench, repeats, workload):
    with bench.project(workload) as before, bench.project(workload) as after:
        for project in (before, after):
            project.train(list(workload.events(workload.training, seed=1)))
        for tenant in range(_ERASURES):
            after.run("erase", "--tenant", f"t{tenant}", "--yes")
        after.train()
        turns = [(_seconds_to_verify(after), _seconds_to_verify(before)) for _ in range(repeats)]
    samples = dict(zip((f"after {_ERASURES} erasures", "before them"), zip(*turns)))
    _compare(bench, f"{workload.name}: seconds to `verify`", samples, 1.2)


def _seconds_to_verify(project):
    began = time.monotonic()
    project.run("verify")
    return time.monotonic() - began


def _compare(bench, measure, samples, most):
    """The first of the two lists of costs may be at most so many times the second."""
    first, second = map(median, samples.values())
    target = Target(f"{measure}, {' ÷ '.join(samples)}", most, is_ceiling=True)
    bench.reached[target] = first / second
    row = [measure, *(spread(each, ",.2f") for each in samples.values()), f"{first / second:.2f}"]
    print_table(["Measure", *samples, "Ratio"], [row])
