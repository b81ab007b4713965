"""Reading rows and reporting bad ones, for all the commands that take a file."""

import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import inf
from typing import Any, NamedTuple, TypeVar

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.common.times import ROW_NUMBER, read_time, seconds_of
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import EventSource
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.attributes.time import Time
from stream_nb.model.schema import UNUSED_HALF_LIFE, Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile, Row

from ..terminal import progress_bar

log = logging.getLogger(__name__)

T = TypeVar("T")
_MOST_REPORTED = 100
_EARLIEST_DATE = 1e8  # 1973, in epoch seconds
_READ_AS_SECONDS = (
    "%s holds numbers such as %s, which are read as seconds since 1970. "
    "If they are dates, save them as dates, or give --time-format."
)


def data_file(args: Namespace, path: str) -> DataFile:
    first, last = getattr(args, "rows", None) or (1, None)
    selection = first, last, getattr(args, "shuffle", None)
    layout = args.columns, args.time_format, args.sheet
    return DataFile(path, args.encoding, args.decimal, *selection, *layout)


def columns_for(
    file: DataFile,
    source: EventSource,
    reader: EventReader,
    for_labels: bool = False,
    has_tenant: bool = False,
) -> Columns:
    """What the file must have for this reader, and how its cells are read."""
    schema, labeled = reader.schema, reader.labeled
    label = [schema.label] if schema.label else []
    numbers = [name for name, kind in schema.attributes.items() if isinstance(kind, Numeric)]
    time = [schema.time] if schema.time and schema.has_own_time else []
    tenant = [schema.tenant] if schema.tenant else []
    required = [*schema.attributes, *tenant, *([*label, *time] if labeled else [])]
    optional = [reader.id_field or "id", *label, *time]
    if for_labels:  # A file of labels needs the attributes only if it has no ids.
        required, optional = [*label, *tenant], [*optional, *required]
    if has_tenant:  # It was named for the whole file, so the column may be absent.
        required, optional = [name for name in required if name not in tenant], optional + tenant
    columns = Columns(required, optional, numbers, id=reader.id_field or "id")
    if source.transform:  # which may read any column, and make the required ones
        columns = replace(columns, required=[], optional=[*required, *optional], exploring=True)
    if labeled or for_labels:
        columns = replace(columns, label=schema.label, classes=list(schema.spellings))
    noted = [name for name, kind in schema.attributes.items() if getattr(kind, "notes", None)]
    columns = replace(columns, noted=frozenset(noted) - set(time), verbatim=tenant)
    if file.time_format or not source.transform:  # which may expect times as they are written
        columns = replace(columns, times=list(dict.fromkeys([*_hours(schema), *time])))
    return columns


def _hours(schema: Schema) -> list[str]:
    return [name for name, kind in schema.attributes.items() if isinstance(kind, Time)]


def rows_in(
    file: DataFile,
    source: EventSource,
    reader: EventReader,
    for_labels: bool = False,
    has_tenant: bool = False,
) -> Iterator[Row]:
    """Read the file's raw rows. If the time is the row number, number them as they come."""
    schema, hours = reader.schema, _hours(reader.schema)
    rows = file.rows(columns_for(file, source, reader, for_labels, has_tenant))
    rows = _noting_counts(rows, hours, _READ_AS_SECONDS) if hours else rows
    if schema.time_field == ROW_NUMBER:
        return _numbered(rows, file.first)
    if not (schema.time_field and reader.labeled):
        return rows
    unit = f"so the half-life is {schema.half_life:,.10g} of its units"
    if schema.half_life == UNUSED_HALF_LIFE:
        unit = "so durations are in its units"
    return _noting_counts(
        rows, [schema.time_field], f"%s holds counts such as %s, not dates, {unit}."
    )


def events_in(
    file: DataFile, source: EventSource, reader: EventReader, has_tenant: bool = False
) -> Iterator[Row]:
    """Read the file's rows, and apply the envelope and the transform to them."""
    rows = rows_in(file, source, reader, has_tenant=has_tenant)
    return rows if source.is_plain else _unpacked(rows, source, reader)


def _unpacked(rows: Iterator[Row], source: EventSource, reader: EventReader) -> Iterator[Row]:
    skipped = 0
    for row in rows:
        unpacked = list(_parts(row, source, reader))
        skipped += not unpacked
        yield from unpacked
    if skipped:
        log.info("The envelope or the transform left out %d rows.", skipped)


def _parts(row: Row, source: EventSource, reader: EventReader) -> Iterator[Row]:
    try:
        if isinstance(row.content, BadEvent):
            raise row.content
        for event, retracts in source.parts(row.content, reader):
            if ROW_NUMBER in row.content:
                event[ROW_NUMBER] = row.content[ROW_NUMBER]
            yield replace(row, content=event, retracts=retracts)
    except BadEvent as error:
        yield replace(row, content=error)


def _numbered(rows: Iterator[Row], first: int) -> Iterator[Row]:
    for number, row in enumerate(rows, first):
        if isinstance(row.content, dict):
            row.content[ROW_NUMBER] = number
        yield row


def _noting_counts(rows: Iterator[Row], names: list[str], warning: str) -> Iterator[Row]:
    """Warn if the first row has a small number as a time: it may be a spreadsheet's day count."""
    for row in islice(rows, 1):
        for name in names:
            raw = isinstance(row.content, dict) and field(row.content, name)
            with suppress(BadEvent):
                if 0 <= read_time(raw) < _EARLIEST_DATE:
                    log.warning(warning, name, quoted(raw))
        yield row
    yield from rows


def with_bar(rows: Iterable[Row], file: DataFile, description: str) -> Iterator[Row]:
    """Pass the rows on, with a progress bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from rows
        return
    with progress_bar() as bar:
        yield from bar.track(rows, file.estimate_rows(), description=description)


class BadRows:
    """Reports unusable rows by line, and counts them."""

    def __init__(self, file: DataFile) -> None:
        self.file = file
        self.count = self._listed = 0

    def skip(self, rows: Iterable[Row], read: Callable[[Event], T]) -> Iterator[tuple[Row, T]]:
        """Yield each row with the result of `read`. Report and skip the rows that it refuses."""
        for row in rows:
            try:
                if isinstance(row.content, BadEvent):
                    raise row.content
                result = read(row.content)
            except BadEvent as error:
                self.report(row, error)
            else:
                yield row, result

    def report(self, row: Row, error: BadEvent) -> None:
        self.count += 1
        if error.reason == "no-label" and row.no_label_mark:
            return  # The reader of the file says how many rows are marked as having no label.
        self._listed += 1
        if self._listed <= _MOST_REPORTED:
            log.warning("%s, %s %d: %s.", self.file, self.file.line_word, row.line, error)
        elif self._listed == _MOST_REPORTED + 1:
            log.warning("Further bad rows are counted, but not listed.")


class Example(NamedTuple):
    """What was read from a labelled row."""

    fields: dict[str, Any]
    label: str
    time: float
    tenant: str | None


def in_time_order(
    examples: Iterable[tuple[Row, Example]], schema: Schema, scoring: Scoring, file: DataFile
) -> Iterator[tuple[Row, Example]]:
    """With a label delay, refuse a file whose rows are out of order by more than a tenth of it."""
    delay = scoring.label_delay if schema.has_own_time else None
    slack, latest = seconds_of(delay) / 10 if delay else inf, -inf
    for row, example in examples:
        if example.time < latest - slack and not row.retracts:
            raise StreamNBError(
                f"{file} is not in time order: row {row.number:,} is earlier than a row before it. "
                f"A label delay needs the rows sorted by {schema.time}, oldest first, and not "
                "shuffled."
            )
        latest = max(latest, example.time)
        yield row, example
