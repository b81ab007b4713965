"""What the peers are told of a stream's columns. The kinds are judged on its first quarter."""

import math
from datetime import datetime
from statistics import mean

from benchmarks.accuracy.streams import DELAYS

_IDS = ("id", "rownames")
_MISSING = ("", "na", "n/a", "nan", "null")
_WORDS_OF_TEXT = 5  # names of categories are shorter, on average


class Columns:
    def __init__(self, stream):
        self._time = DELAYS.get(stream.name, [None])[0]
        self.numbers, self.categories, self.texts = [], [], []
        for name in stream.rows[0]:
            cells = [row[name] for row in stream.rows[: stream.quarter] if _is_given(row[name])]
            if name == stream.label or name in _IDS or not cells:
                continue
            if name == self._time:
                self.categories += ["hour", "weekday"]
            elif all(_number(cell) is not None for cell in cells):
                self.numbers.append(name)
            elif mean(len(cell.split()) for cell in cells) >= _WORDS_OF_TEXT:
                self.texts.append(name)
            else:
                self.categories.append(name)

    def values(self, row):
        """Numbers as floats, and nothing for what is missing."""
        if self._time:
            at = datetime.fromisoformat(row[self._time])
            row = row | {"hour": str(at.hour), "weekday": str(at.weekday())}
        words = {name: row[name] for name in self.categories + self.texts if _is_given(row[name])}
        return words | {name: x for name in self.numbers if (x := _number(row[name])) is not None}


def _is_given(cell):
    return cell.strip().lower() not in _MISSING


def _number(cell):
    try:
        number = float(cell)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
