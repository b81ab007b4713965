"""Warnings of labels that look like slips: a word for "missing", or a class spelled two ways."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from stream_nb.common.errors import quoted
from stream_nb.common.values import fold
from stream_nb.model.attributes.number import MISSING_WORDS

_MOST_NAMED = 5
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
