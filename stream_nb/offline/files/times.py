"""Times as people and spreadsheets write them, rewritten as ISO 8601."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.times import read_time
from stream_nb.formats.events.fields import Event, field
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.offline.files.formats.base import Contents, Request, converted
from stream_nb.offline.files.numerals import Ambiguous, without_notes

log = logging.getLogger(__name__)

_DAY_FIRST, _MONTH_FIRST = "day-first", "month-first"
_ORDERED = {_DAY_FIRST: ["%d %m %Y", "%d %m %y"], _MONTH_FIRST: ["%m %d %Y", "%m %d %y"]}
_DATES = ["%Y %m %d"] + [
    f"{weekday}{order.replace('M', month)} {year}"
    for weekday in ("", "%a ", "%A ")
    for order in ("M %d", "%d M")
    for month in ("%b", "%B")
    for year in ("%Y", "%y")
]
_CLOCKS = [
    clock + zone
    for zone in ("", "%z")
    for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p", "%I:%M:%S.%f%p")
]
_BEFORE_CLOCK = r",?\s+(?:at\s)?|[T:]|-(?=\d\d\.\d\d\.\d\d)"
_PARTS = re.compile(rf"(.{{6,40}}?)(?:(?:{_BEFORE_CLOCK})(\d\d?[:.h]\d\d.{{0,25}}))?")
_DOTTED_CLOCK = re.compile(r"^(\d\d?)[.H](\d\d)(?:\.(\d\d)(?!\d))?")
_DOTTED_ISO = re.compile(r"\d{4}-\d\d-\d\d.\d\d\.")
_COMPACT = re.compile(r"(?:19|20)\d{12}")


def readings(cell: str) -> dict[str, datetime]:
    """The time under each order of day and month that it could be using.

    >>> list(readings("25/12/2025 14:30")), list(readings("1/2/2025")), list(readings("soon"))
    (['day-first'], ['day-first', 'month-first'], [])
    """
    if _COMPACT.fullmatch(cell):
        with suppress(ValueError):
            return dict.fromkeys(_ORDERED, datetime.fromisoformat(f"{cell[:8]}T{cell[8:]}"))
    if not (parts := _PARTS.fullmatch(cell)) or (clock := _clock(parts[2] or "0:00")) is None:
        return {}
    return {order: datetime.combine(day, clock) for order, day in _days(parts[1]).items()}


@lru_cache(maxsize=2**14)
def _days(text: str) -> dict[str, date]:
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|[-/.,]", " ", text).strip()
    days = {order: _parse(words, forms) for order, forms in _ORDERED.items()}
    if any(days.values()):
        return {order: day.date() for order, day in days.items() if day}
    return dict.fromkeys(_ORDERED, day.date()) if (day := _parse(words, _DATES)) else {}


@lru_cache(maxsize=2**17)
def _clock(text: str) -> time | None:
    text = re.sub(r"([AP])\.M\.?", r"\1M", "".join(text.upper().split()))
    text = _DOTTED_CLOCK.sub(lambda clock: ":".join(filter(None, clock.groups())), text)
    text = re.sub(r"(?<=\.\d{6})\d+", "", text)  # Python has no nanoseconds
    moment = _parse(re.sub("(UTC|GMT)$", "Z", text), _CLOCKS)
    return moment.timetz() if moment else None


def _parse(text: str, forms: list[str]) -> datetime | None:
    for form in forms:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, form)
    return None


def _is_standard(cell: str) -> bool:
    # `fromisoformat` may take a digit for the T, and 11.35 for a fraction of a second past 11.
    if _COMPACT.fullmatch(cell) or _DOTTED_ISO.match(cell):
        return False
    try:
        return bool(datetime.fromisoformat(cell))  # the usual case, and the quickest test
    except ValueError:
        pass
    try:
        read_time(cell)
    except BadEvent:
        return False
    return True


def _text(event: Event | BadEvent, name: str) -> str:
    """The field as text, or "" if it is missing or of a type that cannot be a time."""
    raw = field(event, name) if isinstance(event, dict) else None
    text = str(raw).strip() if isinstance(raw, str | int) else ""
    return "" if text.lower() in MISSING_WORDS else text


class Times:
    """Rewrites the columns of times. One day past the 12th settles the order for its column."""

    def __init__(self, declared: str | None, reread: Callable[[], Contents] | None) -> None:
        self._pattern = declared if declared not in _ORDERED else None
        self._declared = declared if declared in _ORDERED else None
        self._reread = reread
        self._orders: dict[str, str | None] = {}
        self._noted: set[str] = set()

    def rewrite(self, contents: Contents, request: Request) -> Contents:
        names = list(request.columns.times)
        self._noted |= request.columns.noted
        if request.columns.guessing:
            ahead = list(islice(contents, request.look_ahead))
            contents = chain(ahead, contents)
            names += self._discover(ahead, request)
        return converted(contents, partial(self._rewritten, names)) if names else contents

    def _discover(self, sample: list[tuple[int, Any]], request: Request) -> Iterator[str]:
        events = [event for _, event in sample if isinstance(event, dict)]
        for name in dict.fromkeys(chain.from_iterable(events)):
            cells = {line: cell for line, event in sample if (cell := _text(event, name))}
            if name not in request.columns.required and self._holds_times(name, cells):
                self._noted.add(name)
                yield name

    def _holds_times(self, name: str, cells: dict[int, str]) -> bool:
        dated = (cell for cell in cells.values() if any(map(str.isdigit, cell)))
        if not any(map(self._could_be_time, islice(dated, 20))):
            return False
        times = set(without_notes(set(cells.values()), self._could_be_time))
        if not all(map(self._could_be_time, times)):
            return False
        for line, cell in cells.items():
            try:
                if cell in times:
                    self._standard(name, cell)
            except BadEvent:
                return False  # in both orders, so they may be something else, such as versions
            except Ambiguous as ambiguity:
                log.warning("%s is not read as times: on line %d, %s", name, line, ambiguity)
                return False
        return True

    def _could_be_time(self, cell: str) -> bool:
        return bool(_parse(cell, [self._pattern]) if self._pattern else readings(cell))

    def _rewritten(self, names: list[str], event: Event) -> Event:
        for name in names:
            if (cell := _text(event, name)) and (iso := self._standard(name, cell)):
                _replace(event, name, iso)
        return event

    def _standard(self, name: str, cell: str) -> str | None:
        """The time in ISO 8601, or None if the cell is to stay as it is."""
        if self._pattern and (moment := _parse(cell, [self._pattern])):
            return moment.isoformat()
        if _is_standard(cell):
            return None
        if self._pattern and (name not in self._noted or readings(cell)):
            raise BadEvent("bad-time", f"{name}: {quoted(cell)} does not fit --time-format")
        if not (found := readings(cell)):
            return None
        if len(found) == 2 and found[_DAY_FIRST] == found[_MONTH_FIRST]:
            return found[_DAY_FIRST].isoformat()
        if not (order := self._declared or self._order(name, found)):
            raise Ambiguous(
                f"{quoted(cell)} in {name!r} could have the day or the month first. "
                "Add --time-format day-first or --time-format month-first."
            )
        if order not in found:
            raise BadEvent("bad-time", f"{name}: {quoted(cell)} is not {order}, as the rest are")
        return found[order].isoformat()

    def _order(self, name: str, found: dict[str, datetime]) -> str | None:
        if name not in self._orders:
            cells = (_text(event, name) for _, event in self._reread()) if self._reread else ()
            settled = (each for each in chain([found], map(readings, cells)) if len(each) == 1)
            self._orders[name] = next(chain.from_iterable(settled), None)
        return self._orders[name]


def _replace(event: Any, path: str, value: str) -> None:
    while path not in event:
        head, _, path = path.partition(".")
        event = event[head]
    event[path] = value
