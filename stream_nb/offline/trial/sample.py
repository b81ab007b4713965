"""An even sample of a file of any length, by column."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.common.values import canonical
from stream_nb.formats.events.fields import Event
from stream_nb.model.attributes import Number

SAMPLE_SIZE = 10_000
FEW_VALUES = 10


@dataclass
class Column:
    name: str
    raws: list[Any]
    """The raw values in the order of the file, with None where one is missing."""

    @cached_property
    def has_lists(self) -> bool:
        return any(isinstance(raw, list) for raw in self.raws)

    @cached_property
    def values(self) -> list[str | None]:
        return [None if isinstance(raw, list) else canonical(raw) for raw in self.raws]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.values))

    @cached_property
    def strays(self) -> set[str]:
        """The values that are not numbers."""
        strays, reader = set(), Number()
        for value in self.counts:
            try:
                reader.read(value)
            except BadEvent:
                strays.add(value)
        return strays

    @cached_property
    def numbers(self) -> list[float | None] | None:
        """The column as numbers, if that is what it mostly holds."""
        if any(value[0] == "0" and value[1:2].isdecimal() for value in self.counts):
            return None  # leading zeros mark a code, such as a postcode
        stray_share = sum(map(self.counts.__getitem__, self.strays)) / max(1, self.counts.total())
        if self.strays and (stray_share > 0.1 or len(self.counts) <= FEW_VALUES):
            return None
        numbers = Number().read_column([None if v in self.strays else v for v in self.values])
        return numbers if any(number is not None for number in numbers) else None

    @property
    def uniqueness(self) -> float:
        return len(self.counts) / max(1, self.counts.total())


@dataclass
class Sample:
    rows: int
    """The number of rows in the whole file. `classes` counts the whole file too."""
    classes: Counter[str]
    labels: list[str]
    row_numbers: list[int]
    columns: list[Column]


def take_sample(examples: Iterable[tuple[int, Event, str]], label_field: str) -> Sample:
    """Reservoir-sample (row number, event, label). A fixed seed gives a file one result."""
    rng, classes = random.Random(0), Counter[str]()
    kept: list[tuple[int, Event, str]] = []
    for seen, example in enumerate(examples):
        classes[example[2]] += 1
        if seen < SAMPLE_SIZE:
            kept.append(example)
        elif (place := rng.randrange(seen + 1)) < SAMPLE_SIZE:
            kept[place] = example
    kept.sort(key=lambda example: example[0])
    events = [dict(_leaves(event)) for _, event, _ in kept]
    names = dict.fromkeys(name for event in events for name in event if name != label_field)
    return Sample(
        rows=classes.total(),
        classes=classes,
        labels=[label for _, _, label in kept],
        row_numbers=[number for number, _, _ in kept],
        columns=[Column(name, [event.get(name) for event in events]) for name in names],
    )


def _leaves(event: Event, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in event.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
