"""Seeded streams of events. Each event has its own id, and its attributes are drawn afresh."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, count, islice
from typing import Any

import msgspec

from stream_nb.offline.passengers import passengers

Event = dict[str, Any]
PARTITIONS = 3


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    attributes: dict[str, Any]
    draw: Callable[[random.Random, int], Event]
    """An event with its label `y`, from a source of chance and the event's number."""
    training: int
    backlog: int
    """Events enough to keep the fastest contender busy while it is timed."""
    calibrate: bool = False
    encode: Callable[[Event], bytes] = msgspec.json.encode
    """For the backlog."""
    registry: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Further lines of the configuration."""
    partitions: int = PARTITIONS
    warm_up: float | None = None
    """The seconds before the timing starts, if not the usual ones."""

    def events(self, size: int | None, seed: int) -> Iterator[Event]:
        chance = random.Random(seed)
        for number in islice(count(), size):
            yield {"id": f"e{seed}-{number}", **self.draw(chance, number)}


_PEOPLE = [
    {"class": p["class"], "age": p["age"], "sex": p["sex"], "y": p["survived"]}
    for p in passengers()
]


def _mixed(chance: random.Random, _: int) -> Event:
    shift = chance.random() < 0.4
    categories = {f"c{at}": f"v{int(chance.random() * 9) + shift}" for at in range(15)}
    numbers = {f"n{at}": round(chance.gauss(shift / 4, 1), 4) for at in range(15)}
    return categories | numbers | {"y": "yes" if shift else "no"}


def _with_values(values: int) -> Workload:
    def draw(chance: random.Random, number: int) -> Event:
        # A stride that is prime to the number of values visits them all, far apart.
        return chance.choice(_PEOPLE) | {"ticket": f"t{number * 7919 % values:06}"}

    attributes = dict.fromkeys(("class", "age", "sex", "ticket"), "category")
    return Workload(f"{values:,} values", attributes, draw, 100_000, 700_000)


_WORDS = [f"w{rank}" for rank in range(20_000)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))


def _text(chance: random.Random, _: int) -> Event:
    label = chance.choice(["yes", "no"])
    words = chance.choices(_WORDS, cum_weights=_ZIPF, k=chance.randint(10, 30))
    return {"notes": " ".join([*words, f"{label}{chance.randrange(500)}"]), "y": label}


def _mixed_with(name: str, number: Any) -> Workload:
    kinds = {f"c{at}": "category" for at in range(15)} | {f"n{at}": number for at in range(15)}
    return Workload(name, kinds, _mixed, 5000, 250_000)


PASSENGERS = Workload(
    "passengers",
    dict.fromkeys(("class", "age", "sex"), "category"),
    lambda chance, _: chance.choice(_PEOPLE),
    5000,
    3_000_000,
)
BINNED = _mixed_with(
    "30 mixed, binned", {"kind": "number", "bins": [-1.2, -0.7, -0.3, 0, 0.3, 0.7, 1.2]}
)
GAUSSIAN = _mixed_with("30 mixed, Gaussian", "number")
HISTOGRAM = _mixed_with("30 mixed, histograms", "histogram")
NARROW, WIDE = _with_values(10), _with_values(100_000)
TEXT = Workload("text", {"notes": "text"}, _text, 20_000, 300_000)
