"""`text`: a multinomial over words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np
import regex

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.values import canonical, fold
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import (
    describe_frequencies,
    log_frequencies,
    log_frequencies_column,
)
from stream_nb.model.tables import Label, WordCounts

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


@dataclass(frozen=True)
class Text(Attribute):
    kind: Literal["text"] = "text"

    table = WordCounts

    def read(self, raw: Any) -> list[str] | None:
        return tokenize(raw if isinstance(raw, str) else canonical(raw) or "") or None

    def evidence(
        self, table: WordCounts, value: list[str], classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        known = filter(None, (log_frequencies(table, word, classes, alpha) for word in value))
        return list(map(sum, zip(*known))) or None

    def evidence_column(
        self, table: WordCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        words = list(chain.from_iterable(filter(None, values)))
        owners = np.repeat(np.arange(len(values)), [len(value or ()) for value in values])
        logs, known = log_frequencies_column(table, words, classes, alpha)
        sums = [np.bincount(owners, column, len(values)) for column in logs.T]
        return np.array(sums, dtype=float).T, np.bincount(owners, known, len(values)) > 0

    def describe(
        self, counts: WordCounts, table: WordCounts, classes: Sequence[Label], alpha: float
    ) -> Learned:
        return describe_frequencies(counts, table, sorted(counts), classes, alpha)
