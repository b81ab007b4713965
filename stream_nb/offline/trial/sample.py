"""An even sample of a file of any length, by column."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic_core import from_json

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import BadEvent
from stream_nb.common.times import read_time
from stream_nb.common.values import canonical
from stream_nb.formats.events.fields import EACH, Event, field, flattened
from stream_nb.model.attributes import Number
from stream_nb.model.attributes.number import MISSING_WORDS

T = TypeVar("T")
SAMPLE_SIZE = 10_000
RUN_LENGTH = 500
FEW_VALUES = 10


class Runs(Generic[T]):
    """A reservoir of runs of consecutive rows. It spans the file, and keeps its local order."""

    def __init__(self, length: int = RUN_LENGTH) -> None:
        self._length, self._most = length, SAMPLE_SIZE // length
        self._random, self._seen = random.Random(0), 0  # A fixed seed gives a file one result.
        self._kept: list[tuple[int, list[T]]] = []
        self._latest: list[T] = []

    def append(self, row: T) -> None:
        number, within = divmod(self._seen, self._length)
        self._seen += 1
        if not within:
            self._latest = []
            place = number if number < self._most else self._random.randrange(number + 1)
            if place < self._most:
                self._kept[place : place + 1] = [(number, self._latest)]
        self._latest.append(row)

    def __iter__(self) -> Iterator[T]:
        return (row for _, run in sorted(self._kept) for row in run)


@dataclass
class Column:
    name: str
    raws: list[Any]
    """The raw values in the order of the file, with None where one is missing."""

    @cached_property
    def present(self) -> list[Any]:
        """The raw values that are not missing."""
        return [raw for raw in self.raws if raw is not None]

    @property
    def glimpse(self) -> list[Any]:
        """At most a hundred of the `present` values, from all over the column."""
        return self.present[:: 1 + len(self.present) // 100]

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
        strays, reader = set[str](), Number()
        with suppress(ValueError):  # This is the quick way for a column that has none.
            if all(float(value) is not None and "_" not in value for value in self.counts):
                return strays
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
        if self.strays and (len(self.counts) <= FEW_VALUES or not self.are_notes(self.strays)):
            return None
        floats = {v: float(v) for v in self.counts.keys() - self.strays - MISSING_WORDS}
        numbers = Number().read_column([floats.get(value or "") for value in self.values])
        return numbers if any(number is not None for number in numbers) else None

    @cached_property
    def present_numbers(self) -> list[float]:
        return [number for number in self.numbers or () if number is not None]

    @cached_property
    def powers(self) -> Floats:
        """The standardised `numbers` to the powers 0, 1 and 2, with zeros where one is missing."""
        numbers = np.array(self.numbers, float)
        scores = np.nan_to_num((numbers - np.nanmean(numbers)) / (np.nanstd(numbers) or 1))
        return np.array([~np.isnan(numbers), scores, scores**2])

    def share(self, values: Iterable[str]) -> float:
        """The share of the filled cells that hold one of these values."""
        return sum(map(self.counts.__getitem__, values)) / max(1, self.counts.total())

    def are_notes(self, others: set[str]) -> bool:
        """Whether these values, which are unlike the rest, are remarks such as "not weighed".

        Many different values with digits, such as "A17", are codes, and so the rest are too.
        """
        if (share := self.share(others)) <= 0.1:
            return True
        coded = sum(any(map(str.isdigit, value)) for value in others)
        rest = len(self.counts) - len(others)
        return rest > FEW_VALUES >= coded and (share <= 0.5 or rest > 2 * len(others))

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
    spellings: dict[str, str]
    """The most common spelling of each class, where that is not the canonical one."""
    ordered: set[str]
    """The fields that have a time or a number in every row of the file, and only rise or fall."""


class _Order:
    """Finds the fields that never turn, while the events go by."""

    def __init__(self) -> None:
        self.latest: dict[str, float] = {}
        self._rises: dict[str, bool] = {}

    def add(self, event: Event, is_first: bool) -> None:
        earlier, self.latest = self.latest, {}
        for name in dict(_leaves(event)) if is_first else earlier:
            with suppress(BadEvent):
                time = read_time(field(event, name))
                before = earlier.get(name, time)
                rises = time > before
                if time == before or self._rises.setdefault(name, rises) == rises:
                    self.latest[name] = time


def take_sample(examples: Iterable[tuple[int, Event, str]], label_field: str) -> Sample:
    """Sample from (row number, event, label)."""
    classes, spelled = Counter[str](), Counter[tuple[str, str]]()
    kept, order = Runs[tuple[int, Event, str]](length=1), _Order()
    for number, event, label in examples:
        order.add(event, is_first=not classes)
        classes[label] += 1
        if isinstance(raw := field(event, label_field), str):
            spelled[label, raw.strip()] += 1
        kept.append((number, event, label))
    events = [dict(_leaves(event)) for _, event, _ in kept]
    names = dict.fromkeys(name for event in events for name in event if name != label_field)
    # A list of objects that is empty or null in some rows is no column of its own.
    lists = {name[:at] for name in names for at in range(len(name)) if name.startswith(EACH, at)}
    commonest = dict(pair for pair, _ in reversed(spelled.most_common()))
    if set(commonest.values()) <= {"True", "False"}:  # Python's booleans are spelled as in JSON.
        commonest = {}
    return Sample(
        rows=classes.total(),
        classes=classes,
        labels=[label for _, _, label in kept],
        row_numbers=[number for number, _, _ in kept],
        columns=[
            Column(name, [event.get(name) for event in events])
            for name in names
            if name not in lists
        ],
        spellings={label: raw for label, raw in commonest.items() if raw != label},
        ordered=set(order.latest),
    )


def _leaves(event: Event, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in event.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        elif isinstance(value, list | str) and (paths := _paths_in_items(value)):
            for path in paths:
                yield prefix + name + EACH + path, field({name: value}, name + EACH + path)
        else:
            yield prefix + name, value


def _paths_in_items(items: list[Any] | str) -> list[str]:
    """The paths in the objects of a list, which a table's cell may hold as JSON."""
    if isinstance(items, str):
        if not (items.startswith("[") and "{" in items):
            return []
        with suppress(ValueError):
            items = from_json(items)
    objects = (item for item in flattened([items]) if isinstance(item, dict))
    return list(dict.fromkeys(path for item in objects for path, _ in _leaves(item)))
