"""Terminal output and logs. Users' text passes through `safe`, and is never read as markup."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from stream_nb.formats.predictions.record import to_json

from .. import PACKAGE

# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_LISTED = 20


def safe(text: object) -> str:
    r"""Text with JSON's escapes for whatever could steer a terminal, so JSON stays JSON.

    >>> print(safe("red\x1b[2J"))
    red\u001b[2J
    """
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def console() -> Console:
    width = None if sys.stdout.isatty() else 240  # a pipe has no reason to wrap
    return Console(markup=False, emoji=False, highlight=False, width=width)


def progress_bar() -> Progress:
    """Make a progress bar that shows only on a terminal, and disappears when it is done."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not sys.stderr.isatty()
    return Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden)


def print_json(data: Any) -> None:
    print(safe(to_json(data).decode()))


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(safe(line))
    sys.stdout.flush()


def list_lines(rows: Iterable[Sequence[object]]) -> None:
    """Print rows with tabs between cells. A terminal gets only the first rows; a pipe gets all."""
    most, count = _MOST_LISTED if sys.stdout.isatty() else sys.maxsize, 0
    for count, cells in enumerate(rows, 1):
        if count <= most:
            print("\t".join(safe(cell)[:300] for cell in cells))
    if count > most:
        print(f"... and {count - most:,} more. Send the output to a file or a pipe to see all.")


def table(heads: Sequence[object], rows: Iterable[Sequence[object]], left: int = 1) -> Table:
    """Make a table. Its first `left` columns hold words, and the rest right-aligned figures."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, head in enumerate(heads):
        grid.add_column(safe(head), justify="left" if place < left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(safe, row))
    return grid


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def decimal(number: float | None, places: int = 4) -> str:
    return "-" if number is None else f"{number:.{places}f}"


class _Readable(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        record.message = safe(record.message)
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        record.__dict__["level"] = level
        return super().formatMessage(record)


class _Json(logging.Formatter):
    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "command": self._command,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure_logs(command: str, log_format: str | None) -> None:
    """Set up logging. Only long-running commands have a `log_format`, and log the time."""
    prefix = f"%(asctime)s {command}: " if log_format else ""
    handler = logging.StreamHandler()
    readable = _Readable(f"{prefix}%(level)s%(message)s", "%H:%M:%S")
    handler.setFormatter(_Json(command) if log_format == "json" else readable)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("stream_nb", PACKAGE):
        logging.getLogger(package).setLevel(logging.INFO)
    # The client logs each retry as an error; we report what comes of them.
    logging.getLogger("kafka").propagate = False
