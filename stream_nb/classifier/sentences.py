"""An undeclared field counts as a category, until a sentence shows that it is text."""

from dataclasses import replace
from typing import Any

from stream_nb.model.attributes import Category, Text
from stream_nb.model.calibration.sample import Sample, decode_events
from stream_nb.model.counts import Counts
from stream_nb.model.model import Model
from stream_nb.model.pairs.counts import PAIRS, PairCounts
from stream_nb.model.tables import ValueCounts, WordCounts
from stream_nb.model.tenants.counts import tenants_of

TEXT = Text(tokenizer=2)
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
    return not raw.isascii() and len(TEXT.read(raw) or ()) >= _LEAST_UNSPACED


def guessed_categories(model: Model) -> list[str]:
    declared = model.schema.attributes
    return [n for n, kind in model.attributes.items() if n not in declared and kind == Category()]


def make_text(model: Model, name: str) -> None:
    """Leaves the model as if this category had been text all along."""
    for counts in tenants_of(model.counts).values() or [model.counts]:
        for part in (counts, *getattr(counts, "eras", {}).values()):
            _count_words(part, name)
    model.learner.change_attribute(name, TEXT)
    held = [event for event, copies in model.sample.items() for _ in range(copies)]
    events = decode_events(model.schema, model.attributes, held)
    columns = events.columns | {name: TEXT.read_column(events.columns[name])}
    sample = Sample(model.schema)
    sample.blur = model.sample.blur
    sample.learn(replace(events, columns=columns))
    sample.classes, sample.retractions = model.sample.classes, model.sample.retractions
    model.sample, model.weights = sample, replace(model.weights, events=0, coverage=None)


def _count_words(counts: Counts, name: str) -> None:
    words = WordCounts()
    for value, row in counts.table(name, ValueCounts).items():
        for word in TEXT.read(value) or ():
            words.add_rows({word: row})
    counts.tables[name] = words
    counts.revision += 1
    if isinstance(pairs := counts.tables.get(PAIRS), PairCounts):
        pairs.drop(name)
