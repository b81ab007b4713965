"""Tables whose columns are set apart by spaces, as in the UCI repository's `.data` files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.offline.files.formats.base import Cells, Contents, Request
from stream_nb.offline.files.header import Header, find_header
from stream_nb.offline.files.table import read_table

_NARROW, _WIDE = " ", "  "
_QUOTED = r""""((?:[^"\\]|\\.|"")*+)"(?!\S)|'([^']*+)'(?!\S)"""
_CELLS = {
    _NARROW: re.compile(rf"{_QUOTED}|(\S+)"),
    _WIDE: re.compile(rf'{_QUOTED}|(\S++(?: (?!")\S++)*+)'),
}
_RULE = re.compile(r"\s*(?:[-=]{2,}+\s*+)*+")


def read(head: list[str], rest: Iterator[str], request: Request) -> Contents | None:
    """Read the table, or return None if spaces do not give most of `head` the header's width."""
    shares: dict[float, Header] = {}
    for gap in (_WIDE, _NARROW):  # the later one wins a tie
        splits = ({gap: _split(line, gap)} for line in head)
        with suppress(StreamNBError):
            header = find_header(splits, request.columns, request.names)
            below = [line for line in head[header.lines :] if not _RULE.fullmatch(line)]
            fitting = sum(_fits(_split(line, gap), header) for line in below)
            if 2 * fitting > len(below):
                shares[fitting / len(below)] = header
    if not shares:
        return None
    header = shares[max(shares)]
    return read_table(header, _rows(chain(head, rest), header), request)


def _split(line: str, gap: str) -> list[str]:
    return [
        plain or single or re.sub(r'[\\"]"', '"', double).strip()
        for double, single, plain in _CELLS[gap].findall(line)
    ]


def _fits(cells: list[str], header: Header) -> bool:
    extra = len(cells) - len(header.names)  # R and pandas number the rows, and name no column so
    return extra == 0 or (extra == 1 and header.is_found and cells[0].isdecimal())


def _rows(lines: Iterator[str], header: Header) -> Cells:
    width = len(header.names)
    for number, line in islice(enumerate(lines, 1), header.lines, None):
        if _RULE.fullmatch(line):
            continue
        cells = _split(line, header.delimiter)
        if len(cells) > width and len(wider := _split(line, _WIDE)) == width:
            is_numbered = header.is_found and all(" " not in cell for cell in wider[1:])
            cells = cells if is_numbered and _fits(cells, header) else wider
        if _fits(cells, header):
            yield number, cells
        else:
            detail = f"the row has {len(cells)} cells between spaces, and the header {width}"
            yield number, BadEvent("bad-row", detail)
