"""The rows of totals that spreadsheets put below a table."""

import logging
import re

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.offline.files.formats.base import Cells
from stream_nb.offline.files.numerals import bare, readings

log = logging.getLogger(__name__)

_MOST_TOTALS = 10
_TOTAL = re.compile(
    r"(?:(?:grand|sub|overall)[- ]?)?"
    r"(?:totals?|sum|average|mean|count|summe|gesamt(?:summe|ergebnis)?|totale|totaal|summa|suma"
    r"|razem|toplam|итого|всего|合计|总计|合計|総計|합계)"
    r"(?: (?:general|général|geral|result))?(?: ?\(.{0,30}\))? ?:?",
    re.IGNORECASE,
)


def without_totals(rows: Cells) -> Cells:
    """Point out the last rows if they start with a word such as Total that no earlier row does.

    Only rows that start with such a word are held back, so a live stream keeps flowing.
    """
    held: list[tuple[int, list[str]]] = []
    ordinary: set[str] = set()
    has_data = False
    for line, cells in rows:
        if has_data and isinstance(cells, list) and len(held) < _MOST_TOTALS:
            word = _first(cells)
            if _TOTAL.fullmatch(word) and word not in ordinary:
                held.append((line, cells))
                continue
        if held:
            if isinstance(cells, list):
                ordinary.update(_first(row) for _, row in held)
                yield from held
            else:  # a note below the totals
                yield from ((number, _judged(number, row)) for number, row in held)
            held = []
        if not has_data and isinstance(cells, list):
            has_data, ordinary = True, {_first(cells)}
        yield line, cells
    yield from ((number, _judged(number, row)) for number, row in held)


def _first(cells: list[str]) -> str:
    return next(filter(None, cells), "")


def _judged(line: int, cells: list[str]) -> list[str] | BadEvent:
    word, *others = filter(None, cells)
    if all(cell.lower() in MISSING_WORDS or readings(bare(cell)) for cell in others):
        return BadEvent("bad-row", f"{quoted(word)} marks a row of totals, not an event; remove it")
    log.warning("Line %d starts with %s. If it is a row of totals, remove it.", line, quoted(word))
    return cells
