"""Warnings of labels that look like slips: a word for "missing", a class spelled two ways, or
several classes in one cell.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from stream_nb.common.errors import quoted
from stream_nb.common.values import fold
from stream_nb.model.attributes.number import MISSING_WORDS

_MOST_NAMED = 5
_SEPARATORS = regex.compile(r"[|,;]")
_JOINERS = regex.compile(r"""[|,;/+&\s\[\]"']+""")
# Signs are left in, since A+ and A-, or 1 and -1, are different classes.
_TRIVIAL = regex.compile(r"""^['"“”‘’\s]+|['"“”‘’.,;:!?。\s]+$|(?<=\pL)[-_\s]+(?=\pL)|\p{Cf}""")


def label_warnings(classes: Iterable[str]) -> Iterator[str]:
    """Yield a warning for each likely slip. Signs and decimal points tell classes apart.

    >>> list(label_warnings(["1", "-1", "a+", "a-", "1.5", "15", "+", "-"]))
    []
    """
    labels = sorted(map(str, classes))
    alike = defaultdict(list)
    for label in labels:
        if fold(label) in MISSING_WORDS | {"\\n"} and not (label == "-" and "+" in labels):
            yield (
                f"The label {quoted(label)} is learned as a class. "
                "If it means that there is no label, empty those cells."
            )
        alike[_TRIVIAL.sub("", fold(label)) or label].append(label)
    for spellings in [group for group in alike.values() if len(group) > 1][:_MOST_NAMED]:
        yield (
            f"The labels {' and '.join(map(quoted, spellings[:_MOST_NAMED]))} are learned as "
            "different classes. If they are one, spell them alike."
        )
    if several := _several_classes(labels):
        yield (
            f"Labels such as {' and '.join(map(quoted, several[:2]))} seem to list several "
            "classes. An event has one class, so each such list is learned as a class of its own. "
            "To predict the parts apart, train a model for each."
        )


def _several_classes(labels: list[str]) -> list[str]:
    """The labels that list the same parts in another order, or else that list other classes."""
    orders = defaultdict[frozenset[str], dict[tuple[str, ...], str]](dict)
    for label in labels:
        parts = tuple(filter(None, _JOINERS.split(fold(label))))
        if len(set(parts)) == len(parts) > 1:
            orders[frozenset(parts)][parts] = label
    if reordered := next((found for found in orders.values() if len(found) > 1), None):
        return list(reordered.values())
    known = set(map(fold, labels))
    lists = {label: set(map(fold, _SEPARATORS.split(label))) for label in labels}
    return [label for label, parts in lists.items() if len(parts) > 1 and parts <= known]
