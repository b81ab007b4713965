"""Weights of formats 2 and 3.

Those of format 2 had a prior without smoothing, and gave a scaled term's starting weight to the
unscaled one. With a half-life they weighed only recent counts, whose terms are now called faded.
"""

from typing import NotRequired, TypedDict

from stream_nb.formats.stored.counts import StoredLabel
from stream_nb.formats.stored.weights import StoredWeights
from stream_nb.model.attributes.base import SCALED
from stream_nb.model.features import Features
from stream_nb.model.schema import Schema
from stream_nb.model.terms import Family, terms_of
from stream_nb.model.weights import INITIAL


class OldWeights(TypedDict):
    id: str
    events: int
    terms: dict[str, float]
    biases: list[tuple[StoredLabel, float]]
    legacy: NotRequired[bool]
    """Whether they are of format 2, which itself lacks this field and the next."""
    coverage: NotRequired[tuple[list[tuple[StoredLabel, int]], int] | None]


def renamed(old: OldWeights, schema: Schema) -> StoredWeights:
    terms, is_second_format = old["terms"], old.get("legacy", True)
    if is_second_format:
        end = Family.FADED.value if schema.is_timed else ""
        terms = {name + end: weight for name, weight in (_starts(schema) | terms).items()}
    return {
        "id": old["id"],
        "events": old["events"],
        "terms": terms,
        "biases": old["biases"],
        "imagined": 0.0 if is_second_format else 1.0,
        "coverage": old.get("coverage"),
    }


def first_weights(schema: Schema) -> StoredWeights:
    return renamed({"id": INITIAL, "events": 0, "terms": {}, "biases": []}, schema)


def _starts(schema: Schema) -> dict[str, float]:
    terms = terms_of(Features(schema).layout(), (Family.LIFETIME,))
    starts = {term.name: term.start for term in terms}
    for term in terms:
        if term.part.endswith(SCALED):
            starts[term.name.removesuffix(SCALED)], starts[term.name] = 2 * term.start, 0.0
    return starts
