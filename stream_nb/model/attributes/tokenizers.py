"""The ways to split a text into words.

A retraction must find the words that were counted, so a released tokenizer never changes.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import regex

from stream_nb.common.values import fold

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_RUN = rf"((?:[{_UNSPACED}--\p{{P}}]\p{{M}}*)+)"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_UNSPACED}]\p{{M}}{{0,8}}"
_EMOJI = r"\p{Extended_Pictographic}"
_CHARACTER = regex.compile(r".\p{M}{0,8}")


def _word(letter: str) -> str:
    return rf"(?:{letter}){{1,64}}(?:'(?:{letter}){{1,64}})?"


class Tokenizer:
    """Finds words and emoji. Scripts written without spaces give overlapping pairs of characters.

    >>> Tokenizer().words("Don’t PANIC, café 42! 東京都 👍")
    ["don't", 'panic', 'café', '42', '東京', '京都', '👍']
    """

    _token = regex.compile(rf"{_RUN}|({_word(_LETTER)}|{_EMOJI})", regex.VERSION1)
    _ascii_token = re.compile(r"\w{1,64}(?:'\w{1,64})?", re.ASCII)  # The same rule, but faster.

    def words(self, text: str) -> list[str]:
        text = self._folded(text)
        if text.isascii():
            return self._ascii_token.findall(text)
        tokens = []
        for unspaced, word in self._token.findall(text.replace("’", "'")):
            characters = _CHARACTER.findall(unspaced)
            tokens += [word] if word else [a + b for a, b in pairwise(characters)] or characters
        return tokens

    def locate(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each word, with where it starts and ends in the text as that was written.

        >>> list(Tokenizer().locate("Straße, 東京都"))
        [('strasse', 0, 6), ('東京', 8, 9), ('京都', 9, 11)]
        """
        places = self._visible(text)
        for match in self._token.finditer("".join([text[at] for at in places]).replace("’", "'")):
            tokens, end = self.words(match[0]), places[match.end() - 1] + 1
            starts = [places[match.start() + c.start()] for c in _CHARACTER.finditer(match[0])]
            yield from zip(tokens, starts, [*starts[1 : len(tokens)], end])

    def counted(self, words: list[str]) -> list[str]:
        """Those of a text's words, or of its pairs of words, that the model counts."""
        return words

    def _folded(self, text: str) -> str:
        return fold(text)

    def _visible(self, text: str) -> list[int]:
        return list(range(len(text)))


# Joiners matter within emoji, and in scripts such as Persian and Hindi. Tags spell a region's flag.
_UNJOINED = rf"[\p{{Latin}}\p{{Greek}}\p{{Cyrillic}}\p{{Inherited}}\p{{Common}}{_UNSPACED}]"
_JOINING = rf"[[\p{{L}}\p{{M}}]--{_UNJOINED}]"
_TAG = r"[\U000e0020-\U000e007f]"
_INVISIBLE = regex.compile(
    rf"(?:(?<={_JOINING})[\u200c\u200d](?={_JOINING})|\u200d(?={_EMOJI})(?<={_EMOJI}..?)"
    rf"|🏴{_TAG}{{1,8}})(*SKIP)(*FAIL)"
    r"|[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}]",
    regex.VERSION1,
)
_JOINED_LETTER = _LETTER + r"[\u200c\u200d]?"
_SIGNS = r"(?:\+\+|[+#])(?![\w+#])"  # These end C++, C# and A+.
_FACE = r"(?:[:;=]'?-?(?:[()]|[dDpPoO/|*](?![\w/]))(?!\w)|</?3(?!\w))"


class SecondTokenizer(Tokenizer):
    """It also sees through invisible characters and Turkish case, and keeps signs that matter.

    >>> SecondTokenizer().words("Lot\u200btery IŞIK :-) C++ or C#? £5 🇧🇷")
    ['lottery', 'işik', ':-)', 'c++', 'or', 'c#', '£', '5', '🇧🇷']
    """

    _token = regex.compile(
        rf"{_RUN}|({_word(_JOINED_LETTER)}(?:{_SIGNS})?|{_FACE}|\p{{Sc}}"
        rf"|\p{{Regional_Indicator}}{{2}}|{_EMOJI}{_TAG}{{0,8}}(?:\u200d{_EMOJI}){{0,8}})",
        regex.VERSION1,
    )
    _ascii_token = re.compile(rf"\w{{1,64}}(?:'\w{{1,64}})?(?:{_SIGNS})?|{_FACE}|\$", re.ASCII)

    def _folded(self, text: str) -> str:
        if text.isascii():
            return fold(text)
        # Turkish has a dotted and a dotless i, in both cases. The language is unknown, so all
        # four letters become one.
        return fold(_INVISIBLE.sub("", text)).replace("i\u0307", "i").replace("\u0131", "i")

    def _visible(self, text: str) -> list[int]:
        hidden = {match.start() for match in _INVISIBLE.finditer(text)}
        return [at for at in range(len(text)) if at not in hidden]


_MOST_WORDS, _MOST_WITH_DIGITS = 300, 20
_MOST_REPEATS = 3
"""How often a word may count. In a text that mostly repeats itself, it counts once."""
_ENCODED = r"[A-Za-z0-9+/]{60,}(?:\r?\n[A-Za-z0-9+/]{16,})*"  # Base64 or hex, also in lines.
_ENCODING = r"data:[\w/+.-]{1,99};base64,|\nContent-[A-Z][\w-]+: .*"
_STYLE_SHEET = r"<(?i:style)\b[^<]*(?:<!--[^<]*)?"
_MARKUP = r"</?(?![aA]\s)[A-Za-z][\w:]*(?:\s[^<>]*)?/?>"  # Where a link leads does matter.
_NO_WORDS = re.compile("|".join([_STYLE_SHEET, _MARKUP, _ENCODING, _ENCODED]))
_DIGIT = re.compile(r"\d")


class ThirdTokenizer(SecondTokenizer):
    """It also keeps any one text, such as a mail with a picture, from filling its class's counts.

    >>> tokenizer = ThirdTokenizer()
    >>> tokenizer.counted(tokenizer.words("<p>Help, see! " * 99 + "iVBORw0K+" * 50))
    ['help', 'see']
    """

    def words(self, text: str) -> list[str]:
        return super().words(_blanked(text))

    def locate(self, text: str) -> Iterator[tuple[str, int, int]]:
        return super().locate(_blanked(text))

    def counted(self, words: list[str]) -> list[str]:
        counts = Counter(words)
        if len(words) <= _MOST_WITH_DIGITS and len(words) - len(counts) < _MOST_REPEATS:
            return words
        most = 1 if len(words) > _MOST_REPEATS * len(counts) else _MOST_REPEATS
        # Logs, tables and dumps consist of numbers and codes that never recur.
        for code in list(filter(_DIGIT.search, counts))[_MOST_WITH_DIGITS:]:
            del counts[code]
        return [word for word, n in counts.items() for _ in range(min(n, most))][:_MOST_WORDS]


def _blanked(text: str) -> str:
    """Spaces stand in for what is no words, so that the rest keeps its place."""
    return _NO_WORDS.sub(lambda run: " " * len(run[0]), text)
