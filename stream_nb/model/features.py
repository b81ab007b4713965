"""A model's features: its attributes, in groups that share their formulas, and their pairs."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.errors import BadEvent
from stream_nb.model.attributes import Attribute
from stream_nb.model.schema import MOST_PAIRED, Schema
from stream_nb.model.vocabulary import Pair

_MOST_LAYOUTS = 256


class Group(NamedTuple):
    """Attributes that are worked on together. `kind` is the first one's, and stands for all."""

    kind: Attribute
    names: tuple[str, ...]
    is_paired: bool


class Layout:
    """The order in which some of a model's attributes, and all its pairs, are worked on."""

    def __init__(self, features: "Features", names: Collection[str]) -> None:
        self.features, paired = features, set(features.paired)
        self.names = sorted({*names, *paired}, key=features.places.__getitem__)
        families = defaultdict[Hashable, list[str]](list)
        for name in self.names:
            family = features.attributes[name].family
            families[family, name in paired, None if family else name].append(name)
        self.groups = [
            Group(features.attributes[own[0]], tuple(own), own[0] in paired)
            for own in families.values()
        ]
        self.paired = [name for group in self.groups if group.is_paired for name in group.names]
        self.pairs = [Pair(*both) for both in combinations(sorted(paired), 2)]
        self.titles = [pair.title for pair in self.pairs]
        places = [list(map(self.paired.index, pair)) for pair in self.pairs]
        self.firsts, self.seconds = np.array(places, np.intp).reshape(-1, 2).T
        """The places of each pair's two attributes among the `paired`."""
        self.cache: dict[Hashable, Any] = {}


class Features:
    """In Python, a model can gain and lose attributes that its schema does not declare."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.attributes: dict[str, Attribute] = {}
        self.places: dict[str, int] = {}
        """The place of each attribute, in the order in which they were added."""
        self.paired: list[str] = []
        self._layouts: dict[tuple[str, ...] | None, Layout] = {}
        self.add(schema.attributes)

    def add(self, attributes: Mapping[str, Attribute]) -> None:
        """Adds attributes, or gives them other kinds."""
        paired = [name for name in self.paired if name not in attributes]
        paired += [name for name, kind in attributes.items() if self.schema.pairs_up(kind)]
        if len(paired) > MOST_PAIRED:
            raise BadEvent("too-large", f"aode takes up to {MOST_PAIRED} categories")
        self.attributes.update(attributes)
        for name in attributes:
            self.places.setdefault(name, len(self.places))
        self.paired, self._layouts = paired, {}

    def remove(self, name: str) -> None:
        del self.attributes[name]
        self.paired, self._layouts = [other for other in self.paired if other != name], {}

    def layout(self, names: Collection[str] | None = None) -> Layout:
        """That of all attributes, or of these alone, so that a sparse event is little work."""
        key = None if names is None or len(names) >= len(self.attributes) else tuple(names)
        if (layout := self._layouts.get(key)) is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts = {}
            layout = self._layouts[key] = Layout(self, self.attributes if key is None else key)
        return layout
