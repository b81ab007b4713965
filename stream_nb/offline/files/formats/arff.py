"""Weka's ARFF, dense or sparse.

The readers of SciPy, River and liac-arff each lack one of dates, text and quoting, and they end
at the first bad row.
"""

import re
from collections.abc import Iterator

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.offline.files.formats.base import Cells, Contents, Request
from stream_nb.offline.files.header import declared_header
from stream_nb.offline.files.numerals import Exact, readings
from stream_nb.offline.files.table import read_table

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,]*+)\s*+,""")
_ENTRY = re.compile(rf"""\s*+(\d{{1,9}})\s++({_QUOTED}|(?!['"])[^,]*+)\s*+,""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


def read(lines: Iterator[str], request: Request) -> Contents:
    request.refuse_names("ARFF")
    trimmed = enumerate(map(str.strip, lines), 1)
    statements = ((number, line) for number, line in trimmed if line and line[0] != "%")
    names: list[str] = []
    kinds: list[str] = []
    for number, line in statements:
        if line.lower().startswith("@data"):
            header = declared_header(names, request.columns)
            return read_table(header, _rows(statements, kinds), request)
        if (attribute := _ATTRIBUTE.match(line)) and attribute[2].lower() != "relational":
            names.append(_text(attribute[1]))
            kinds.append(attribute[2])
        elif not line.lower().startswith("@relation"):
            raise StreamNBError(f"line {number} is not a flat ARFF attribute: {quoted(line)}.")
    raise StreamNBError("it has no @data line.")


def _rows(lines: Iterator[tuple[int, str]], kinds: list[str]) -> Cells:
    numeric = [kind.split()[0].lower() in _NUMERIC for kind in kinds]
    # A sparse row leaves out zeros, and a nominal attribute's zero is its first value.
    firsts = [
        _VALUE.match(kind[1:].rstrip("}") + ",") if kind[0] == "{" else None for kind in kinds
    ]
    zeros = [first[1] if first else "0" if number else "" for first, number in zip(firsts, numeric)]
    for number, line in lines:
        try:
            values = _sparse(line, zeros) if line[0] == "{" else [m[1] for m in _all(_VALUE, line)]
            if len(values) != len(kinds):
                raise BadEvent("bad-row", f"the row has {len(values)} values, not {len(kinds)}")
            cells = zip(map(_text, values), numeric)
            yield number, [Exact(c) if n and readings(c).get(".") == c else c for c, n in cells]
        except BadEvent as error:
            yield number, error


def _sparse(line: str, zeros: list[str]) -> list[str]:
    if not line.endswith("}"):
        raise BadEvent("bad-row", "the sparse row does not end in }")
    values = list(zeros)
    for entry in _all(_ENTRY, line[1:-1]) if line[1:-1].strip() else ():
        if int(entry[1]) >= len(values):
            raise BadEvent("bad-row", f"there is no attribute number {entry[1]}")
        values[int(entry[1])] = entry[2]
    return values


def _all(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    text, at = text.removesuffix(",") + ",", 0
    while at < len(text):
        if not (match := pattern.match(text, at)):
            raise BadEvent("bad-row", f"the row cannot be read from {quoted(text[at:-1])}")
        yield match
        at = match.end()


def _text(value: str) -> str:
    if value.startswith(("'", '"')):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1]).strip()
    return "" if (value := value.strip()) == "?" else value
