"""An Excel workbook: the sheet that has the expected columns."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from itertools import islice
from typing import IO, Any

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.offline.files.formats.base import Contents, Request, cell_text, needing_the_extra
from stream_nb.offline.files.header import MOST_TITLE_LINES, Header, find_header
from stream_nb.offline.files.opening import Source
from stream_nb.offline.files.table import read_table

_MOST_UNPACKED = 2**28  # its texts are held in memory
_MOST_ROWS = 2**20  # Excel's own limit


def read(source: Source, request: Request) -> Contents:
    with source.seekable() as stream, closing(_workbook(stream)) as workbook:
        sheet, header = _choose(workbook.worksheets, request)
        rows = islice(enumerate(_rows(sheet), 1), header.lines, None)
        padded = ((line, row + [""] * (len(header.names) - len(row))) for line, row in rows)
        yield from read_table(header, padded, request)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (StreamNBError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise StreamNBError(f"it is not a sound workbook, or has a password: {error}.") from None


def _workbook(stream: IO[bytes]) -> Any:
    with needing_the_extra("A workbook"):
        import openpyxl
    warnings.filterwarnings("ignore", module="openpyxl")  # of styles and the like
    with _explained():
        if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > _MOST_UNPACKED:
            raise StreamNBError(
                f"it unpacks to over {_MOST_UNPACKED >> 20} MiB. Save the sheet as CSV."
            )
        return openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)


def _choose(sheets: list[Any], request: Request) -> tuple[Any, Header]:
    def titles(some: list[Any]) -> str:
        return ", ".join(quoted(sheet.title) for sheet in some[:20])

    found, faults = {}, []
    for sheet in sheets:
        if sheet.title == request.sheet or (not request.sheet and sheet.sheet_state == "visible"):
            head = [{"": row} for row in islice(_rows(sheet), MOST_TITLE_LINES)]
            if not any(any(row[""]) for row in head):
                continue
            try:
                found[sheet] = find_header(head, request.columns, request.names)
            except StreamNBError as error:
                faults.append(f"in the sheet {quoted(sheet.title)}, {error}")
    if len(found) > 1:
        raise StreamNBError(f"the sheets {titles(list(found))} all fit. Name one with --sheet.")
    if not found:
        named = f" called {quoted(request.sheet)}" if request.sheet else ""
        none = f"no sheet{named} has rows; it has {titles(sheets)}."
        raise StreamNBError(faults[0] if faults else none)
    return found.popitem()


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers state too few rows
    with _explained():
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > _MOST_ROWS:
                raise StreamNBError(f"a sheet has over {_MOST_ROWS:,} rows.")
            cells = [cell_text(_day_if_midnight(value)) for value in values]
            while cells and not cells[-1]:
                cells.pop()
            yield cells


def _day_if_midnight(value: Any) -> Any:
    """Turn a time at midnight into a date, since Excel has no type for a date alone."""
    return value.date() if isinstance(value, datetime) and value.time() == time() else value
