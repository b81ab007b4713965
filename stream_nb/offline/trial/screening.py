"""Finds the columns that would teach the model nothing, or the same thing twice."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import correlation

import numpy as np

from stream_nb.common.errors import BadEvent
from stream_nb.common.times import read_time
from stream_nb.model.attributes import Attribute, Set, Time
from stream_nb.model.attributes.text import tokenize
from stream_nb.offline.trial.sample import FEW_VALUES, Column, Sample

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$)|[a-z](Id|ID)$")
_ROW_NAME = re.compile(r"(?i)row[\W_]?(names?|num(ber)?|no)?|index|unnamed: ?\d+|\.\.\.1")
_WITH_UNIT = re.compile(r"-?[$€£¥] ?-?[\d.,]+|[-+]?[\d.,]+ ?[^\d\s.,]{1,5}")
_LIST = re.compile(r"\[.*\]|[^|]{1,60}(\|[^|]{1,60})+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIMESTAMP = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?:\d\d"
    rf"|([a-z]{{3}},? )?(\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}))"
    r"([t ,]+\d\d?:\d\d)?(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|gmt|[-+]\d\d:?\d\d)?"
)


def why_useless(column: Column, sample: Sample) -> str | None:
    if column.has_lists:
        return "it holds lists"
    if len(column.counts) < 2:
        return "it is constant" if column.counts else "it is empty"
    if _is_timestamp(column):
        return "it is a timestamp"
    if _is_row_number(column, sample):
        return "it is a row number"
    if example := _number_with_unit(column):
        return f"its numbers have units, as in {example!r}; remove those to use it"
    if is_identifier(column, sample):
        return "it looks like an id"
    return None


def holds_sets(column: Column) -> bool:
    """Whether the column holds lists, or text that spells a list, such as "a|b"."""
    present = [raw for raw in column.raws if raw is not None]
    listed = [raw for raw in present if isinstance(raw, list) or _LIST.fullmatch(str(raw))]
    return len(listed) > 0.1 * len(present) and _reads(Set(), present)


def holds_times(column: Column) -> bool:
    if column.has_lists or len(column.counts) < 2 or not _is_timestamp(column):
        return False
    # A date such as 20261225 would pass for seconds, and fall in 1970.
    is_epoch = min(filter(None, column.numbers), default=0) >= 1e9 if column.numbers else True
    return is_epoch and _reads(Time(), column.raws)


def is_clock(column: Column) -> bool:
    """Whether every row has a time, and none is before the one above it."""
    try:
        return all(a <= b for a, b in pairwise(map(read_time, column.raws)))
    except BadEvent:
        return False


def _reads(attribute: Attribute, raws: Sequence[object]) -> bool:
    try:
        attribute.read_column(raws)
    except BadEvent:
        return False
    return True


def is_named_like_id(column: Column) -> bool:
    return bool(_ID_NAME.search(column.name))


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
    """Whether cells have several words and seldom repeat. A UUID or an address has no spaces."""
    texts = [str(raw) for raw in column.raws if raw is not None][:1000]
    wordy = [text for text in texts if " " in text or not text.isascii()]
    words = sum(len(tokenize(text)) for text in wordy) / len(texts)
    return words >= 5 or (words >= 2 and column.uniqueness > 0.3)


def is_copy(column: Column, other: Column) -> bool:
    """Whether two columns say the same, in another coding of the categories or another unit."""
    if column.values == other.values:
        return True
    if len(column.counts) == len(other.counts) and column.uniqueness <= 1 / 3:
        return recodes(column.values, other.values)
    if not (column.numbers and other.numbers) or min(len(column.counts), len(other.counts)) < 5:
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
    numbers = [number for number in column.numbers or () if number is not None]
    return list(map(int, numbers)) if all(number.is_integer() for number in numbers) else []


def _is_row_number(column: Column, sample: Sample) -> bool:
    whole = _integers(column)
    if len(whole) != len(sample.row_numbers) or column.uniqueness < 1:
        return False
    in_step = len({value - row for value, row in zip(whole, sample.row_numbers)}) == 1
    rising = all(a < b for a, b in pairwise(whole)) and whole[-1] - whole[0] < 2 * sample.rows
    return bool(in_step or _ROW_NAME.fullmatch(column.name) or (rising and len(whole) >= 20))


def _number_with_unit(column: Column) -> str | None:
    found = [value for value in column.counts if _WITH_UNIT.fullmatch(value)]
    units = {re.sub(r"[-+\d., ]", "", value) for value in found}
    mostly = len(found) > max(FEW_VALUES, 0.8 * len(column.counts))
    return found[0] if mostly and len(units) == 1 else None


def _is_timestamp(column: Column) -> bool:
    if not column.numbers:
        dated = sum(n for value, n in column.counts.items() if _TIMESTAMP.fullmatch(value))
        return dated >= 0.9 * column.counts.total()
    numbers = [number for number in column.numbers if number is not None]
    # Epoch seconds, milliseconds and finer, from 2001 to 2039; or YYYYMMDD.
    spans = [(1e9 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(19700101, 20991231)]
    return any(low <= min(numbers) and max(numbers) <= high for low, high in spans)
