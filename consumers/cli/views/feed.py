"""Predictions or dead letters as they arrive: a live table on a terminal, lines in a pipe."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import NamedTuple

from rich.console import Group
from rich.live import Live

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.events import dead_letters
from stream_nb.formats.predictions.record import decode_prediction, to_json
from stream_nb.model.attributes.vector import abridged
from stream_nb.model.schema import Schema

from ..terminal import console, percent, safe, table

Show = Callable[[Sequence[Record]], None]
_MOST_ROWS = 15


class Rows(NamedTuple):
    """How records are shown. The totals under the live table count their second cells."""

    heads: Sequence[str]
    cells: Callable[[Record], Sequence[str]]


def prediction_rows(schema: Schema) -> Rows:
    whose = ["tenant"] if schema.tenant else []
    heads = ["id", "prediction", "probability", *whose, "attributes"]
    return Rows(heads, partial(_prediction_cells, schema))


def _prediction_cells(schema: Schema, record: Record) -> Sequence[str]:
    no_tenant = ["-"] if schema.tenant else []
    try:
        seen = decode_prediction(record.value)
    except BadEvent:
        return "-", "(not a prediction)", "-", *no_tenant, repr(record.value)
    skipped = f" (skipped: {', '.join(seen.skipped)})" if seen.skipped else ""
    kept = f" (kept: {_fields(seen.kept)})" if seen.kept else ""
    if seen.abstained:
        answer = "(abstained)", percent(max(seen.probabilities.values()))
    else:
        probability = seen.probabilities.get(seen.prediction or "")
        answer = seen.prediction or "(none)", percent(probability)
    name = "-" if seen.id is None else str(seen.id)
    whose = [seen.tenant] if seen.tenant else no_tenant
    return name, *answer, *whose, _fields(seen.attributes) + skipped + kept


def _letter_cells(record: Record) -> Sequence[str]:
    letter = dead_letters.describe(record)
    place = "{role} {topic}/{partition}@{offset}".format_map(letter)
    return place, letter["reason"], letter["detail"], letter["value"]


LETTER_ROWS = Rows(("from", "reason", "detail", "value"), _letter_cells)


@contextmanager
def feed(rows: Rows) -> Iterator[Show]:
    if not sys.stdout.isatty():
        yield lambda records: _print_lines([rows.cells(record) for record in records])
        return

    screen = console()
    latest: deque[Sequence[str]] = deque(maxlen=max(3, min(_MOST_ROWS, screen.height - 6)))
    totals: Counter[str] = Counter()

    def show(records: Sequence[Record]) -> None:
        for record in records:
            cells = rows.cells(record)
            totals[cells[1]] += 1
            clock = datetime.fromtimestamp(max(0, record.time) / 1000).strftime("%H:%M:%S")
            latest.append([clock, *(cell[:200] for cell in cells)])
        if records:
            live.update(_screenful(rows.heads, latest, totals))

    with Live("Waiting for the first record ...", console=screen, refresh_per_second=8) as live:
        yield show


def _fields(fields: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name}={to_json(value).decode() if isinstance(value, list | dict) else abridged(value)}"
        for name, value in fields.items()
    )


def _print_lines(rows: Sequence[Sequence[str]]) -> None:
    for cells in rows:
        print("\t".join(map(safe, cells)))
    sys.stdout.flush()


def _screenful(heads: Sequence[str], rows: Sequence[Sequence[str]], totals: Counter[str]) -> Group:
    grid = table(["time", *heads], rows, left=len(heads) + 1)
    grid.expand = True
    for column in grid.columns:
        column.no_wrap, column.overflow, column.max_width = True, "ellipsis", 36
    grid.columns[-1].ratio, grid.columns[-1].max_width = 1, None
    shares = ", ".join(f"{name} {count:,}" for name, count in totals.most_common(6))
    return Group(grid, "", safe(f"{totals.total():,} so far: {shares}"))
