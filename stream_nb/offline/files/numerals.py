"""Numbers as tables write them: with a decimal point or comma, and perhaps grouped."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import repeat

import regex

_SPACES = " '’"
_SIGN = r"(?:(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY)"
_UNIT = regex.compile(rf"(?<=^[-+−(]?){_SIGN}\s*|\s?(?:{_SIGN}|%)(?=\)?$)")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")


def _grammar(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|\d*"
    return re.compile(rf"[-+]?(?=[{decimal}]?\d)(?:{whole})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", "," + _SPACES), ",": str.maketrans(",", ".", "." + _SPACES)}


def readings(cell: str) -> dict[str, str]:
    """The cell as a plain number, under each decimal mark that it could be using.

    >>> readings("1,5"), readings("1,234"), readings("n/a")
    ({',': '1.5'}, {'.': '1234', ',': '1.234'}, {})
    """
    cell = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    return {
        mark: cell.translate(_TO_PLAIN[mark])
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(cell)
    }


def bare(cell: str) -> str:
    """An amount without its currency or per cent sign, and with a minus where accounts omit it.

    >>> [bare(cell) for cell in ("$1,200.50", "(30.00)", "12%", "-€ 5", "7 EUR", "8-")]
    ['1,200.50', '-30.00', '12', '-5', '7', '-8']
    """
    if cell[-1:].isdecimal() and cell[0].isdecimal():
        return cell
    cell = _UNIT.sub("", cell, count=1).strip()
    if negative := _NEGATIVE.fullmatch(cell):
        return f"-{(negative[1] or negative[2]).strip()}"
    return cell


def without_notes(cells: Collection[str], reads: Callable[[str], object]) -> list[str]:
    """The cells that can be read, if the others look like notes among them. Otherwise all."""
    others = {cell for cell in cells if not reads(cell)}
    coded = sum(any(map(str.isdigit, cell)) for cell in others)
    rest = [cell for cell in cells if cell not in others]
    return rest if len(set(rest)) > max(10, len(others)) and coded <= 10 else list(cells)


class Exact(str):
    """A number from a typed cell, whose point is a decimal point."""

    __slots__ = ()


class Ambiguous(Exception):
    """A cell can be read in two ways, and only the user can tell which is meant."""


class Numerals:
    """Decides what an ambiguous cell means, from the unambiguous cells of the file.

    "1,234" is 1.234 in a column that also holds "1,5", and 1234 in one that holds "1.5".
    """

    def __init__(self, decimal: str | None, delimiter: str) -> None:
        self._declared = decimal
        self._delimiter = delimiter
        self._decimal_marks: defaultdict[str, set[str]] = defaultdict(set)

    def observe(self, column: str, cell: str) -> dict[str, str]:
        found = {} if type(cell) is Exact else readings(cell)
        if len(found) == 1:
            self._decimal_marks[column].update(found)
        return found

    def observe_all(self, column: str, cells: Collection[str], as_amounts: bool) -> None:
        """Note the decimal marks of a column, reading no more cells than it takes."""
        text = "".join(cells)
        marks = [mark for mark in ".," if mark in text] if text.isascii() else [".", ","]
        # A lone mark that no cell repeats cannot be shown to group digits, so one cell settles it.
        is_simple = len(marks) == 1 and max(map(str.count, cells, repeat(marks[0]))) == 1
        for cell in cells if marks else ():
            self.observe(column, bare(cell) if as_amounts and type(cell) is not Exact else cell)
            if is_simple and self._decimal_marks[column]:
                return

    def plain(self, column: str, cell: str) -> str | None:
        """The cell as `float` would read it, or None if it is not a number."""
        found = self.observe(column, cell)
        if self._declared:
            return found.get(self._declared)
        if len(set(found.values())) <= 1:
            return next(iter(found.values()), None)
        marks = self._decimal_marks[column] or set().union(*self._decimal_marks.values())
        if len(marks) == 1:
            return found[next(iter(marks))]
        # Assume a decimal point, except with semicolons: spreadsheets use those in the locales
        # where 1.234 means 1234.
        if not marks and "." in cell and self._delimiter != ";":
            return found["."]
        raise Ambiguous(
            f"{cell!r} in {column!r} could be {' or '.join(found.values())}. "
            "Name the decimal mark: --decimal . or --decimal ,"
        )
