"""An undeclared field counts as a category, until a sentence shows that it is text."""

from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.model.attributes import Category, Text
from stream_nb.model.counts import Counts
from stream_nb.model.model import Model
from stream_nb.model.sample import Sample, decode_events
from stream_nb.model.table import Cells, summed
from stream_nb.model.vocabulary import (
    TOTAL,
    Vocabulary,
    first_of,
    row_of,
    second_of,
    slot_of,
)

TEXT = Text().completed()
_LEAST_WORDS = 4
_LEAST_UNSPACED = 10  # characters, in a script that is written without spaces


def is_sentence(raw: Any) -> bool:
    """
    >>> [is_sentence(raw) for raw in ("New York City", "where is my card", 7)]
    [False, True, False]
    >>> is_sentence("我的银行卡什么时候能送到")
    True
    """
    if not isinstance(raw, str):
        return False
    if len(raw.split(maxsplit=_LEAST_WORDS)) >= _LEAST_WORDS:
        return True
    return not raw.isascii() and len(TEXT.splitter.words(raw)) >= _LEAST_UNSPACED


def is_guess(model: Model, name: str) -> bool:
    """Whether this is an undeclared field that counts as a category so far."""
    return name not in model.schema.attributes and model.attributes.get(name) == Category()


def make_text(model: Model, name: str) -> None:
    """Leaves the model as if this attribute, which was a category, had been text all along."""
    model.counts.merge(_as_text(model.counts, name))
    held = [event for event, copies in model.sample.items() for _ in range(copies)]
    events = decode_events(model.schema, model.attributes, held)
    columns = events.columns | {name: TEXT.read_column(events.columns[name])}
    sample = Sample(model.schema)
    sample.blur = model.sample.blur
    sample.learn(replace(events, columns=columns))
    sample.classes, sample.retractions = model.sample.classes, model.sample.retractions
    model.sample, model.weights = sample, replace(model.weights, events=0, coverage=None)


def _as_text(counts: Counts, name: str) -> Counts:
    """The change that takes out an attribute's values and pairs, and puts in the values' words."""
    change, vocabulary = counts.empty(), counts.vocabulary
    own = [tenant[name].symbol for tenant in vocabulary.tenants.values() if name in tenant]
    for part, table in counts.tables.items():
        cells = table.cells()
        first, second = (vocabulary.columns_of(of(cells.keys)) for of in (first_of, second_of))
        is_first, is_second = np.isin(first, own), np.isin(second, own)
        change.add(part, Cells(cells.keys, -cells.amounts).where(is_first | is_second))
        change.add(part, _words(vocabulary, cells.where(is_first & is_second)))
    change.refused = {limited: -n for limited, n in counts.refused.items() if name in limited[1:]}
    return change


def _words(vocabulary: Vocabulary, values: Cells) -> Cells:
    columns, texts = (vocabulary.meanings(of(values.keys)) for of in (first_of, second_of))
    found = [
        (place, symbol)
        for place, (column, text) in enumerate(zip(columns, texts))
        for word in TEXT.read(text) or ()
        for symbol in (column[word], TOTAL)
    ]
    places, symbols = np.array(found, np.intp).reshape(-1, 2).T
    keys, amounts = values.where(places)
    return summed(row_of(first_of(keys), symbols) + slot_of(keys), amounts)
