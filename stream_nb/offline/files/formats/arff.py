"""Weka's ARFF, dense or sparse.

The readers of SciPy, River and liac-arff each lack one of dates, text and quoting, and they end
at the first bad row.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.offline.files.formats.base import Contents, Request, converted
from stream_nb.offline.files.header import declared_header
from stream_nb.offline.files.numerals import Exact, readings
from stream_nb.offline.files.table import read_table

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*([^\s%].*)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}'"]|[^\0- ,%{{}}'"]+""")
_BETWEEN_COMMAS = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,]*+)\s*+,""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_STRPTIME = {
    "yy": "%y",
    "y": "%Y",
    "M": "%m",
    "MM": "%m",
    "MMM": "%b",
    "MMMM": "%B",
    "d": "%d",
    "D": "%j",
    "E": "%a",
    "EEEE": "%A",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "z": "%z",
    "Z": "%z",
    "X": "%z",
    "%": "%%",
}


def read(lines: Iterator[str], request: Request) -> Contents:
    request.refuse_names("ARFF")
    trimmed = enumerate(map(str.strip, lines), 1)
    statements = ((number, line) for number, line in trimmed if line and line[0] != "%")
    names: list[str] = []
    kinds: list[_Kind] = []
    for number, line in statements:
        if line.lower().startswith("@data"):
            header = declared_header(names, request.columns)
            return read_table(header, converted(statements, partial(_cells, kinds)), request)
        if (attribute := _ATTRIBUTE.match(line)) and attribute[2][:10].lower() != "relational":
            names.append(_text(attribute[1]))
            kinds.append(_Kind(attribute[2]))
        elif not line.lower().startswith("@relation"):
            raise StreamNBError(f"line {number} is not a flat ARFF attribute: {quoted(line)}.")
    raise StreamNBError("it has no @data line.")


class _Kind:
    """The declared type of an attribute, which turns its values into cells."""

    def __init__(self, declaration: str) -> None:
        word, *rest = _tokens(declaration) or [""]
        self._nominal = declaration if word == "{" else None
        self._is_numeric = word.lower() in _NUMERIC
        self._written = " ".join(map(_text, rest)) if word.lower() == "date" else ""
        self._pattern = _strptime_pattern(self._written)
        self.zero = rest[0] if self._nominal and rest else "0" if self._is_numeric else ""
        """What a sparse row leaves out. For a nominal attribute it is the first value."""

    def allows(self, value: str) -> bool:
        return not self._nominal or _text(value) in self._nominal or value[0] in "'\""

    def cell(self, value: str) -> str:
        text = _text(value)
        if self._is_numeric and readings(text).get(".") == text:
            return Exact(text)
        if not (text and self._pattern):
            return text
        try:
            zoned = re.sub("(UTC|GMT)$", "Z", text) if "%z" in self._pattern else text
            moment = datetime.strptime(zoned, self._pattern)
        except (ValueError, re.error):
            with suppress(ValueError):
                return datetime.fromisoformat(text).isoformat()
            detail = f"{quoted(text)} does not fit the date format {quoted(self._written)}"
            raise BadEvent("bad-time", detail) from None
        return (moment if re.search("%[HI]", self._pattern) else moment.date()).isoformat()


def _strptime_pattern(java: str) -> str | None:
    """Translate a pattern of Java's SimpleDateFormat, unless it lacks a year or has a rare field.

    >>> _strptime_pattern("dd/MM/yyyy'T'HH:mm"), _strptime_pattern("yyyy-ww")
    ('%d/%m/%YT%H:%M', None)
    """

    def translate(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1].replace("%", "%%") or "'"
        return _STRPTIME.get(field[0]) or _STRPTIME[field[0][0]]

    try:
        return _JAVA_FIELD.sub(translate, java) if "y" in java else None
    except KeyError:
        return None


def _tokens(line: str) -> list[str]:
    """Split a line as Weka does: commas and white space separate, and % starts a comment."""
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _cells(kinds: list[_Kind], line: str) -> list[str]:
    tokens = _tokens(line)
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        if tokens[-2] not in ("1", "1.0"):
            raise BadEvent("bad-row", "the row has a weight, and weights are not read")
        del tokens[-3:]
    values = _sparse(tokens, kinds) if line[0] == "{" else _dense(tokens, line, kinds)
    return [kind.cell(value) for kind, value in zip(kinds, values)]


def _dense(tokens: list[str], line: str, kinds: list[_Kind]) -> list[str]:
    if len(tokens) == len(kinds) and not {"'", '"', "{", "}"}.intersection(tokens):
        return tokens
    # Weka refuses such a row, but other writers leave cells empty, or text without its quotes.
    values, text, at = [], line.removesuffix(",") + ",", 0
    while at < len(text) and (match := _BETWEEN_COMMAS.match(text, at)):
        values.append(match[1])
        at = match.end()
    if at < len(text):
        raise BadEvent("bad-row", f"the row cannot be read from {quoted(text[at:-1])}")
    if len(values) != len(kinds) or not all(map(_Kind.allows, kinds, values)):
        raise BadEvent("bad-row", f"the row has {len(tokens)} values, not {len(kinds)}")
    return values


def _sparse(tokens: list[str], kinds: list[_Kind]) -> list[str]:
    if tokens[-1] != "}":
        raise BadEvent("bad-row", "the sparse row does not end in }")
    if len(tokens) % 2 or {"'", '"'}.intersection(tokens):
        raise BadEvent("bad-row", "the sparse row is not pairs of a number and a value")
    values = [kind.zero for kind in kinds]
    for place, value in zip(tokens[1:-1:2], tokens[2:-1:2]):
        if not (place.isdecimal() and len(place) < 10 and int(place) < len(values)):
            raise BadEvent("bad-row", f"there is no attribute number {quoted(place)}")
        values[int(place)] = value
    return values


def _text(value: str) -> str:
    if value.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1]).strip()
    return "" if (value := value.strip()) == "?" else value
