"""Finds the columns that would teach the model nothing, or the same thing twice."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import correlation
from typing import Any

import numpy as np

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import is_number
from stream_nb.model.attributes import Attribute, Set, Time
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.model.attributes.text import tokenize
from stream_nb.model.attributes.vector import CUT_SHORT, is_cut_short, numbers_of
from stream_nb.offline.trial.sample import FEW_VALUES, Column, Sample

_GLANCE = 20  # These first rows are enough to tell most columns apart.
_LONG_LIST = 32  # Embeddings that were rounded to whole numbers have at least so many.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$)|[a-z](Id|ID)$")
_CODE_NAME = re.compile(
    r"(?i)(^|[\W_])(id|no|nr|number|ref|account|card|phone|(bar)?code|ean|upc|isbn|imei)($|[\W_])"
)
_ROW_NAME = re.compile(r"(?i)row[\W_]?(names?|num(ber)?|no)?|index|unnamed: ?\d+|\.\.\.1")
_WITH_UNIT = re.compile(r"-?[$€£¥] ?-?[\d.,]+|[-+]?[\d.,]+ ?[^\d\s.,]{1,5}")
_LIST = re.compile(r"\[.*\]|[^|]{1,60}(\|[^|]{1,60})+")
_LINK = re.compile(r"(?i)([a-z]+://|www\.|[a-z\d-]+(\.[a-z\d-]+)*\.[a-z]{2,}/|/[\w.-]+/)\S*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIMESTAMP = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?:\d\d"
    rf"|([a-z]{{3}},? )?(\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}))"
    r"([t ,]+\d\d?:\d\d)?(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|gmt|[-+]\d\d:?\d\d)?"
)


def why_useless(column: Column, sample: Sample) -> str | None:
    if column.has_lists:
        return "it holds lists"
    if _mostly(is_cut_short, column):
        return f"it {CUT_SHORT}"
    if len(column.counts) < 2:
        return "it is constant" if column.counts else "it is empty"
    if is_rounded_id(column):
        return "it looks like an id that a spreadsheet has rounded"
    if _is_timestamp(column):
        return "it is a timestamp"
    if is_row_number(column, sample):
        return "it is a row number"
    if example := _number_with_unit(column):
        return f"its numbers have units, as in {example!r}; remove those to use it"
    if is_identifier(column, sample):
        return "it looks like an id"
    return None


def vector_size(column: Column) -> int | None:
    """If nearly all cells are lists of as many numbers, that size. Short lists of ids are not."""
    some, lists = column.glimpse, []
    for raw in some:
        with suppress(BadEvent):
            if all(map(is_number, numbers := numbers_of(raw))):
                lists.append(numbers)
    sizes = Counter(len(numbers) for numbers in lists if numbers)
    if len(lists) < 0.9 * len(some) or not sizes:
        return None
    size, cells = sizes.most_common(1)[0]
    has_fractions = any(number % 1 for numbers in lists for number in numbers)
    is_long = size >= _LONG_LIST and all(min(n, default=0) < 0 or len(set(n)) < size for n in lists)
    is_one_size = cells >= 0.9 * sizes.total()
    return size if is_one_size and size > 1 and (has_fractions or is_long) else None


def holds_sets(column: Column) -> bool:
    """Whether the column holds lists, or text that spells a list, such as "a|b"."""
    listed = [raw for raw in column.present if isinstance(raw, list) or _LIST.fullmatch(str(raw))]
    return len(listed) > 0.1 * len(column.present) and _reads(Set(), column.present)


def time_kind(column: Column) -> Time | None:
    """The kind that reads the column as times, if it holds them."""
    if len(column.counts) < 2 or column.has_lists or not _is_timestamp(column):
        return None
    # A date such as 20261225 would pass for seconds, and fall in 1970.
    is_epoch = min(filter(None, column.numbers), default=0) >= 1e9 if column.numbers else True
    if not is_epoch or is_rounded_id(column):
        return None
    if _reads(Time(), column.raws):
        return Time()
    unread = {v for v, raw in zip(column.values, column.raws) if v and not _reads(Time(), [raw])}
    noted = Time(notes="missing")
    return noted if column.are_notes(unread) and _reads(noted, column.raws) else None


def is_rounded_id(column: Column) -> bool:
    """Whether it holds long ids that were cut to six digits, as in 5.70306E+17."""
    numbers = column.present_numbers
    cut = [number for number in numbers if number >= 1e11 and float(f"{number:.5e}") == number]
    if is_named_like_id(column) or _CODE_NAME.search(column.name):
        return len(cut) > 0.1 * len(numbers)
    # With no such name, the ids must be of one length, and too large to be amounts.
    lengths = {len(str(int(number))) for number in cut}
    return len(cut) > 0.9 * len(numbers) and len(lengths) == 1 and 15 <= min(lengths) <= 20


def lists_ids(column: Column) -> bool:
    """Whether the members of a column's lists hardly ever recur."""
    members = Counter(member for cell in Set().read_column(column.raws) for member in cell or ())
    return len(members) >= max(20, 0.95 * members.total())


def telling_gaps(column: Column, labels: Sequence[str], classes: Counter[str]) -> str | None:
    """Says so if a column is filled, or is empty, for one class only and not by chance."""
    if column.has_lists:
        present = [bool(raw) for raw in column.raws]
    elif column.numbers:
        present = [number is not None for number in column.numbers]
    else:
        present = [(value or "") not in MISSING_WORDS - {"none"} for value in column.values]
    filled = Counter(label for label, has in zip(labels, present) if has)
    if not filled or len(classes) < 2:
        return None
    for state, rows in (("filled", filled), ("empty", classes - filled)):
        for label, count in rows.most_common(1):
            share, total = classes[label] / len(labels), rows.total()
            whole_class = count >= max(5, 0.9 * classes[label])
            beyond_chance = state == "filled" and share**count < 1e-6
            if total - count <= 0.02 * total * (1 - share) and (whole_class or beyond_chance):
                return f"it is {state} for the class {quoted(label)} only"
    return None


def _mostly(holds: Callable[[Any], object], column: Column) -> bool:
    return sum(bool(holds(raw)) for raw in column.glimpse) > len(column.glimpse) / 2


def _reads(attribute: Attribute, raws: Sequence[object]) -> bool:
    try:
        attribute.read_column(raws)
    except BadEvent:
        return False
    return True


def is_named_like_id(column: Column) -> bool:
    return bool(_ID_NAME.search(column.name))


def is_id_within(column: Column, tenants: Sequence[object]) -> bool:
    """Whether a column is named like an id, and no tenant has one of its values twice."""
    if not is_named_like_id(column) or None in column.values or is_rounded_id(column):
        return False
    return len(set(zip(map(str, tenants), column.values))) == len(column.values)


def is_identifier(column: Column, sample: Sample) -> bool:
    if is_named_like_id(column) and column.uniqueness > 0.5:
        return True
    if column.uniqueness < 0.95 or len(column.counts) < 20:
        return False
    if not column.numbers:
        return not is_prose(column)
    whole = _integers(column)
    if not whole or column.uniqueness < 1:
        return False
    # Measurements leave gaps and vary in length. Serial and account numbers do not.
    dense = max(whole) - min(whole) < 1.1 * sample.rows
    return dense or len(str(min(whole))) == len(str(max(whole))) >= 8


def is_prose(column: Column) -> bool:
    """Whether cells have several words and seldom repeat. A link has words, and a UUID has none."""
    if column.uniqueness > 0.3 and _mostly(lambda raw: _LINK.fullmatch(str(raw)), column):
        return True
    texts = [str(raw) for raw in column.present[:1000]]
    wordy = [text for text in texts if " " in text or not text.isascii()]
    words = sum(len(tokenize(text)) for text in wordy) / len(texts)
    return words >= 5 or (words >= 2 and column.uniqueness > 0.3)


def is_copy(column: Column, other: Column) -> bool:
    """Whether two columns say the same, in another coding of the categories or another unit."""
    if column.values == other.values:
        return True
    if len(column.counts) == len(other.counts) and column.uniqueness <= 1 / 3:
        starts = column.values[:_GLANCE], other.values[:_GLANCE]
        return recodes(*starts) and recodes(column.values, other.values)
    if not (column.numbers and other.numbers) or min(len(column.counts), len(other.counts)) < 5:
        return False
    # A wide file has very many pairs of columns, so one product of matrices rules out most.
    (n, y, yy), (x, xy, _), (xx, _, _) = (column.powers @ other.powers.T).tolist()
    if (n * xy - x * y) ** 2 < 0.9 * (n * xx - x * x) * (n * yy - y * y):
        return False
    pairs = np.array([column.numbers, other.numbers], dtype=float)
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    if pairs.shape[1] < 0.9 * column.counts.total() or not pairs.std(axis=1).all():
        return False
    # Ranks must agree too, since one shared outlier alone can make a correlation perfect.
    ranks = pairs.argsort(kind="stable").argsort()
    return abs(correlation(*pairs.tolist())) > 0.99999 and abs(correlation(*ranks.tolist())) > 0.9


def recodes(values: Sequence[object], others: Sequence[object]) -> bool:
    return len(set(zip(values, others))) == len(set(values)) == len(set(others))


def _integers(column: Column) -> list[int]:
    numbers = column.present_numbers
    return list(map(int, numbers)) if all(number.is_integer() for number in numbers) else []


def is_row_number(column: Column, sample: Sample) -> bool:
    whole = _integers(column)
    if len(whole) != len(sample.row_numbers) or column.uniqueness < 1:
        return False
    in_step = len({value - row for value, row in zip(whole, sample.row_numbers)}) == 1
    rising = all(a < b for a, b in pairwise(whole)) and whole[-1] - whole[0] < 2 * sample.rows
    return bool(in_step or _ROW_NAME.fullmatch(column.name) or (rising and len(whole) >= 20))


def starts_afresh(column: Column, sample: Sample) -> bool:
    """Whether a column counts the rows from the start, in any order, as the next file will too."""
    whole = _integers(column)
    if not whole or column.uniqueness < 1:
        return False
    usual_step = max(whole) / len(whole)  # Rows may be filtered out, or not in the sample.
    return 0 <= min(whole) <= 10 * usual_step and max(whole) < 2 * sample.rows


def _number_with_unit(column: Column) -> str | None:
    found = [value for value in column.counts if _WITH_UNIT.fullmatch(value)]
    units = {re.sub(r"[-+\d., ]", "", value) for value in found}
    mostly = len(found) > max(FEW_VALUES, 0.8 * len(column.counts))
    return found[0] if mostly and len(units) == 1 else None


def _is_timestamp(column: Column) -> bool:
    if not column.numbers:
        return column.are_notes({v for v in column.counts if not _TIMESTAMP.fullmatch(v)})
    numbers = column.present_numbers
    # Epoch seconds, milliseconds and finer, from 2001 to 2039; or YYYYMMDD.
    spans = [(1e9 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(19700101, 20991231)]
    return any(low <= min(numbers) and max(numbers) <= high for low, high in spans)
