"""Terms are the pieces of evidence that a score is the weighted sum of.

A model's terms come in one or two families, each of which reads the counts in its own way.
"""

from collections.abc import Iterator
from enum import Enum
from math import comb
from typing import NamedTuple

from stream_nb.model.attributes.base import SCALED
from stream_nb.model.features import Features, Layout
from stream_nb.model.schema import Schema

MOST_TERMS = 1000
"""A fit's time grows with the square of their number. Past this, each kind shares its weights."""
PRESENT = "present"
_INDEPENDENT_ATTRIBUTES = 5  # Until there is a fit, more attributes are taken to repeat each other.


class Family(Enum):
    """Each value is how the names of the family's terms end."""

    PLAIN = ", plain"
    """The likelihoods of textbook Naive Bayes. Their weights are always 1."""
    LIFETIME = ""
    """Lifts, from counts in which all events weigh the same."""
    LATELY = ", lately"
    """What the recent counts of a model with a half-life add to the lifetime lifts."""
    FADED = ", faded"
    """The lifts of `LIFETIME`, but from the recent counts. A fit never chooses these."""


class Term(NamedTuple):
    name: str
    """That of its weight, which several terms may share."""
    owner: str | None
    """The attribute or pair that it is listed under in an explanation. A prior has none."""
    start: float
    """Its weight before any is fitted."""
    part: str = ""
    """Which of its attribute's terms it is."""


def fitted_families(schema: Schema) -> tuple[Family, ...]:
    return (Family.LIFETIME, Family.LATELY) if schema.is_timed else (Family.LIFETIME,)


def prior_name(family: Family) -> str:
    return f"prior{family.value}"


def terms_of(layout: Layout, families: tuple[Family, ...]) -> list[Term]:
    """The terms, in the order in which their evidence is read."""
    if families not in layout.cache:
        share = min(1.0, _INDEPENDENT_ATTRIBUTES / max(1, len(layout.features.attributes)))
        share /= len(families)
        layout.cache[families] = [t for family in families for t in _terms(layout, family, share)]
    terms: list[Term] = layout.cache[families]
    return terms


def _terms(layout: Layout, family: Family, share: float) -> Iterator[Term]:
    yield Term(prior_name(family), None, 1.0)
    if family is Family.PLAIN:
        alone = [name for group in layout.groups if not group.is_paired for name in group.names]
        yield from (Term(name + family.value, name, 1.0) for name in [*alone, *layout.paired])
        return
    end, lately = family.value, family.value if family is Family.LATELY else ""
    are_shared = _are_too_many(layout.features)
    for kind, names, _ in layout.groups:
        for part, start in (kind.recent_terms if lately else {**kind.terms, PRESENT: 0.0}).items():
            for name in names:
                whose = f"every {layout.features.attributes[name].kind}" if are_shared else name
                yield Term(f"{whose}: {part}{end}", name + lately, share * start, part)
    for pair in layout.pairs:
        yield Term(("every pair" if are_shared else pair.name) + end, pair.title + lately, 0.0)


def _are_too_many(features: Features) -> bool:
    """The limit leaves out the terms that only vary another: scaled, falling and recent ones."""
    parts = [part for kind in features.attributes.values() for part in (*kind.terms, PRESENT)]
    counted = sum(not part.endswith((SCALED, "fall")) for part in parts)
    return 1 + counted + comb(len(features.paired), 2) > MOST_TERMS
