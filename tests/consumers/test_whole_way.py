"""From a file to a model that learns its late labels, with only the settings that `init` wrote."""

import csv
import random
import tomllib
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from stream_nb import Client

FILLER = ["the", "my", "app", "is", "today", "please", "and", "it"]
HISTORY, DAY = 1500, 60
BEGAN = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=HISTORY + 3 * DAY)


def plan(rng, leaves):
    return {"plan": rng.choice(["free", "free", "trial"] if leaves else ["pro", "team", "trial"])}


def numbers(rng, leaves, place, line):
    spend = f"{rng.gauss(1900 if leaves else 1200, 200):,.2f}"
    return {"id": f"c-{place}", "spend": spend, "calls": rng.randrange(3) + 3 * leaves}


def text(rng, leaves, place, line):
    topic = ["cancel", "refund", "broken", "slow"] if leaves else ["thanks", "great", "more", "new"]
    words = [*rng.sample(topic, 2), *rng.choices(FILLER, k=6)]
    return {"ticket": f"{rng.getrandbits(64):x}", "message": " ".join(words)}


def no_id(rng, leaves, place, line):
    return plan(rng, leaves) | {"spend": round(rng.gauss(70 if leaves else 50, 10), 1)}


def few_values_and_no_id(rng, leaves, place, line):
    return plan(rng, leaves)


def row_numbers(rng, leaves, place, line):
    return {"row": line} | plan(rng, leaves)


def row_numbers_named_id(rng, leaves, place, line):
    return {"id": line} | plan(rng, leaves)


def times(rng, leaves, place, line):
    return {"at": f"{BEGAN + timedelta(hours=place):%d/%m/%Y %H:%M}"} | plan(rng, leaves)


def drift(rng, leaves, place, line):
    return plan(rng, leaves != place // 250 % 2)


def drift_in_time(rng, leaves, place, line):
    return times(rng, leaves, place, line) | drift(rng, leaves, place, line)


def tenants(rng, leaves, place, line):
    return {"account": rng.choice(["acme", "acme", "globex", "007"])} | no_id(rng, leaves, 0, 0)


def slow(shape, *flags, writes=None):
    name = " ".join([shape.__name__, *flags])
    return pytest.param(shape, flags, writes or {}, marks=pytest.mark.slow, id=name)


SHAPES = [
    pytest.param(drift, (), {"time": "@row"}, id="drift"),
    slow(numbers),
    slow(text),
    slow(no_id),
    slow(few_values_and_no_id),
    slow(row_numbers),
    slow(row_numbers_named_id),
    slow(times),
    slow(drift_in_time, "--time", "at", writes={"time": "at"}),
    slow(tenants, "--tenant", "account", writes={"tenant": "account"}),
    slow(drift, "--label-delay", "10", writes={"time": "@row"}),
    slow(times, "--time", "at", "--label-delay", "14d"),
]


def write_file(project, name, shape, places):
    """A fifth of the labels are wrong, so that no row's label follows from its values."""
    rng, rows = random.Random(name), []
    for line, place in enumerate(places, 1):
        leaves = rng.random() < 0.4
        label = "yes" if leaves != (rng.random() < 0.2) else "no"
        rows.append(shape(rng, leaves, place, line) | {"left": label})
    with (project.folder / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows


def tally(events):
    def spelled(name, value):
        return float(str(value).replace(",", "")) if name in ("spend", "calls") else value

    names = ("account", "plan", "spend", "calls", "message", "left")
    return Counter(tuple(spelled(n, event[n]) for n in names if n in event) for event in events)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "flags", "writes"), SHAPES)
def test_every_row_is_learned_once_with_its_own_label(project, shape, flags, writes):
    rows = write_file(project, "history.csv", shape, range(HISTORY))
    written = project.run("init", "history.csv", "--label", "left", *flags).stdout
    assert writes.items() <= tomllib.loads(written).items(), written
    project.configure(written)
    project.run("seed", "history.csv")
    project.run("trainer", "--until-idle")

    days = {"monday.csv": HISTORY, "tuesday.csv": HISTORY + DAY}
    for name, first in days.items():
        rows += write_file(project, name, shape, range(first, first + DAY))
        project.run("replay", name, "--unlabeled")
    project.run("scorer", "--until-idle")
    for name in days:
        project.run("replay", name, "--labels", "--shuffle", 1)
    project.run("joiner", "--until-idle")
    project.run("trainer", "--until-idle")

    assert project.dead_letters() == []
    assert tally(project.kafka.values(project.topic("labeled"))) == tally(rows)
    config = project.folder / "stream-nb.toml"
    with Client(config, name=project.name, bootstrap_servers=project.address) as client:
        assert client.model()._model.counts.events == len(rows)
    project.run("verify")
