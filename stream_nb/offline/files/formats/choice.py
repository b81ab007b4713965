"""Choosing a file's format, by its name or else by its first line."""

import re
from itertools import chain
from pathlib import Path

from stream_nb.common.errors import StreamNBError
from stream_nb.offline.files.formats import arff, delimited, json, parquet, xlsx
from stream_nb.offline.files.formats.base import Contents, Request
from stream_nb.offline.files.opening import Source, whole_lines

_BINARY = {".parquet": parquet, ".parq": parquet, ".pq": parquet, ".xlsx": xlsx, ".xlsm": xlsx}
_TO_CONVERT = (".xls", ".xlsb", ".ods", ".numbers", ".tar", ".tgz", ".7z", ".zst")
_JSON = (".jsonl", ".ndjson", ".json")
_ARRAY = re.compile(r"\[\s*(\{|$)")


def _suffix(source: Source) -> str:
    return ".parquet" if source.path != "-" and Path(source.path).is_dir() else source.suffix


def read(source: Source, request: Request) -> Contents:
    if (suffix := _suffix(source)) in _TO_CONVERT:
        raise StreamNBError(f"{suffix} files are not read. Save the table as CSV or xlsx.")
    if request.sheet and _BINARY.get(suffix) is not xlsx:
        raise StreamNBError("only a workbook has sheets. Leave out --sheet.")
    if suffix in _BINARY:
        contents: Contents = _BINARY[suffix].read(source, request)
        return contents

    pieces, blank = source.pieces(), 0
    for first in pieces:
        if start := first.strip():
            break
        blank += 1
    else:
        raise StreamNBError("it is empty.")
    pieces = chain(("\n" for _ in range(blank)), [first], pieces)
    if _ARRAY.match(start) or (suffix in _JSON and start.startswith("[")):
        return json.read_array(pieces, request)
    if suffix == ".arff" or start[:9].lower() == "@relation":
        return arff.read(whole_lines(pieces), request)
    if suffix in _JSON or start.startswith("{"):
        return json.read_lines(whole_lines(pieces), start, request)
    return delimited.read(whole_lines(pieces), request)


def estimate_rows(source: Source) -> int | None:
    if (suffix := _suffix(source)) in _BINARY:
        return parquet.count_rows(source) if _BINARY[suffix] is parquet else None
    if suffix == ".json" or not Path(source.path).is_file():
        return None
    return sum(1 for _ in source.pieces())


def has_lines(source: Source) -> bool:
    return _suffix(source) not in _BINARY
