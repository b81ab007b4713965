"""`text`: a multinomial over words."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal, Self

from stream_nb.common.values import canonical
from stream_nb.model.attributes.base import SCALED, Attribute
from stream_nb.model.attributes.multinomial import Multinomial
from stream_nb.model.attributes.tokenizers import SecondTokenizer, ThirdTokenizer, Tokenizer

_TOKENIZERS = {1: Tokenizer(), 2: SecondTokenizer(), 3: ThirdTokenizer()}
BEST_TOKENIZER: Literal[3] = 3
tokenize = Tokenizer().words


@dataclass(frozen=True)
class Text(Multinomial):
    kind: Literal["text"] = "text"
    ngrams: Literal[1, 2] | None = None
    """With 2, each two words in a row count as one more word."""

    tokenizer: Literal[1, 2, 3] | None = None
    """How the text is split into words. By default as the stored model does, or else by 3."""

    def __post_init__(self) -> None:
        if self.ngrams == 1:  # That is the default, and so the same model.
            object.__setattr__(self, "ngrams", None)

    def completed(self, stored: Attribute | None = None) -> Self:
        inherited = stored.tokenizer if isinstance(stored, Text) else None
        return replace(self, tokenizer=self.tokenizer or inherited or BEST_TOKENIZER)

    @property
    def splitter(self) -> Tokenizer:
        return _TOKENIZERS[self.tokenizer or BEST_TOKENIZER]

    def read(self, raw: Any) -> list[str] | None:
        """
        >>> Text(ngrams=2).read("Not so bad")
        ['not', 'so', 'bad', 'not so', 'so bad']
        """
        words = self.splitter.words(raw if isinstance(raw, str) else canonical(raw) or "")
        counted = self.splitter.counted(words)
        if self.ngrams:
            counted = counted + self.splitter.counted(list(map(" ".join, pairwise(words))))
        return counted or None

    @property
    def terms(self) -> Mapping[str, float]:
        parts = ["words", "word pairs"] if self.ngrams else ["words"]
        return {p + end: w / len(parts) for p in parts for end, w in (("", 0.0), (SCALED, 0.5))}

    def parts(self, texts: Sequence[Any]) -> list[Sequence[Any]]:
        if not self.ngrams:
            return [texts]
        cuts = [bisect_left(text or (), True, key=_is_pair) for text in texts]
        return [
            [text and text[:cut] for text, cut in zip(texts, cuts)],
            [text and text[cut:] for text, cut in zip(texts, cuts)],
        ]


def _is_pair(token: str) -> bool:
    return " " in token
