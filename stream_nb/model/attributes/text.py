"""`text`: a multinomial over words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import regex

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.values import canonical, fold
from stream_nb.model.attributes.base import SCALED
from stream_nb.model.attributes.multinomial import Multinomial
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.tables import WordCounts

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_UNSPACED}]\p{{M}}{{0,8}}"
_TOKEN = regex.compile(
    rf"((?:[{_UNSPACED}--\p{{P}}]\p{{M}}*)+)"
    rf"|((?:{_LETTER}){{1,64}}(?:'(?:{_LETTER}){{1,64}})?|\p{{Extended_Pictographic}})",
    regex.VERSION1,
)
_ASCII_TOKEN = re.compile(r"\w{1,64}(?:'\w{1,64})?", re.ASCII)  # the same rule, much faster
_CHARACTER = regex.compile(r".\p{M}{0,8}")


def tokenize(text: str) -> list[str]:
    """Words and emoji. Scripts written without spaces give overlapping pairs of characters.

    >>> tokenize("Don’t PANIC, café 42! 東京都 👍")
    ["don't", 'panic', 'café', '42', '東京', '京都', '👍']
    """
    text = fold(text)
    if text.isascii():
        return _ASCII_TOKEN.findall(text)
    tokens = []
    for unspaced, word in _TOKEN.findall(text.replace("’", "'")):
        characters = _CHARACTER.findall(unspaced)
        tokens += [word] if word else [a + b for a, b in pairwise(characters)] or characters
    return tokens


def locate_tokens(text: str) -> Iterator[tuple[str, int, int]]:
    """Each token, with where it starts and ends in the text as that was written.

    >>> list(locate_tokens("Straße, 東京都"))
    [('strasse', 0, 6), ('東京', 8, 9), ('京都', 9, 11)]
    """
    for match in _TOKEN.finditer(text.replace("’", "'")):
        tokens = tokenize(match[0])
        starts = [match.start() + found.start() for found in _CHARACTER.finditer(match[0])]
        yield from zip(tokens, starts, [*starts[1 : len(tokens)], match.end()])


@dataclass(frozen=True)
class Text(Multinomial):
    kind: Literal["text"] = "text"
    ngrams: Literal[1, 2] | None = None
    """With 2, each two words in a row count as one more word."""

    def __post_init__(self) -> None:
        if self.ngrams == 1:  # the default, and so the same model
            object.__setattr__(self, "ngrams", None)

    def read(self, raw: Any) -> list[str] | None:
        """
        >>> Text(ngrams=2).read("Not so bad")
        ['not', 'so', 'bad', 'not so', 'so bad']
        """
        words = tokenize(raw if isinstance(raw, str) else canonical(raw) or "")
        return (words + list(map(" ".join, pairwise(words))) if self.ngrams else words) or None

    @property
    def terms(self) -> Mapping[str, float]:
        parts = ["words", "word pairs"] if self.ngrams else ["words"]
        return {p + end: w / len(parts) for p in parts for end, w in (("", 0.0), (SCALED, 0.5))}

    def log_lifts(
        self, table: WordCounts, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        parts = [values]
        if self.ngrams:  # n words are followed by n - 1 pairs
            cuts = [(len(value or ()) + 1) // 2 for value in values]
            parts = [
                [value and value[:cut] for value, cut in zip(values, cuts)],
                [value and value[cut:] for value, cut in zip(values, cuts)],
            ]
        found = [self._both_terms(table, part, prior) for part in parts]
        return [logs for both, _ in found for logs in both], found[0][1] | found[-1][1]
