"""`bag`: words that were already counted, as by River's `BagOfWords`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import is_missing, is_number
from stream_nb.model.attributes.base import SCALED
from stream_nb.model.attributes.multinomial import Multinomial

MOST_WORDS = 1_000_000


@dataclass(frozen=True)
class Bag(Multinomial):
    """As in River's `MultinomialNB`, a word that was never seen is smoothed and not skipped."""

    skips_unseen = False
    terms = {"value": 0.0, "value" + SCALED: 0.5}

    kind: Literal["bag"] = "bag"

    def read(self, raw: Any) -> list[str] | None:
        """
        >>> Bag().read({"cheap": 2, "pills": 1, "lunch": 0})
        ['cheap', 'cheap', 'pills']
        """
        if is_missing(raw):
            return None
        if not isinstance(raw, Mapping):
            raise BadEvent("bad-value", f"{quoted(raw)} is not an object of word counts")
        words: list[str] = []
        for word, count in raw.items():
            if type(count) is not int and is_missing(count):
                continue
            if not (is_number(count) and count >= 0 and count % 1 == 0):
                detail = f"the count of {quoted(word)} is {quoted(count)}, not 0, 1, 2 or the like"
                raise BadEvent("bad-value", detail)
            if len(words) + count > MOST_WORDS:
                raise BadEvent("too-large", f"an event may have up to {MOST_WORDS:,} words")
            words += [str(word)] * int(count)
        return words or None
