"""The rules that decide whether two spellings are the same category, label or id."""

import hashlib
import numbers
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from pydantic import StrictBool, StrictInt

from stream_nb.common.errors import BadEvent, quoted

ClassName = str | StrictBool | StrictInt
"""A class as a configuration may name it."""

LARGEST_NUMBER = 1e100
_LONGEST_VALUE = 256
_REMEMBERED_VALUES = 250_000
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


def fold(text: str) -> str:
    """The text trimmed, normalised and without case."""
    if text.isascii():
        return text.lower().strip()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).strip()


def canonical(raw: object) -> str | None:
    """The one spelling of a category or label, or None if the value is missing.

    >>> [canonical(raw) for raw in (" Red ", 1, 1.0, "1.0", "007", True, "", float("nan"))]
    ['red', '1', '1', '1', '007', 'true', None, None]
    """
    return _spellings[raw] if type(raw) is str or type(raw) is int else _spell(raw)


def canonical_column(raws: Sequence[Any]) -> list[str | None]:
    """`canonical` of every value."""
    # True == 1 in a dict, so booleans must stay out of the cache.
    cacheable = set(map(type, raws)) <= {str, int, float, type(None)}
    return list(map(_spellings.__getitem__ if cacheable else canonical, raws))


def as_spelled(raw: object, label: str) -> str:
    """A label in the case that it came in. `label` is what it was read as.

    >>> as_spelled(" Welcome Team", "welcome team"), as_spelled("True", "true")
    ('Welcome Team', 'true')
    """
    is_text = isinstance(raw, str) and label not in ("true", "false")
    return str(raw).strip() if is_text and fold(str(raw)) == label else label


def is_missing(raw: object) -> bool:
    """Whether a value is None, or a marker that equals nothing: NaN, `pd.NaT` or `pd.NA`."""
    try:
        return raw is None or bool(raw != raw)
    except (TypeError, ArithmeticError):  # pd.NA and a signalling NaN refuse to be compared
        return True
    except ValueError:  # an array is compared element by element
        return False


def is_number(raw: object) -> bool:
    return isinstance(raw, numbers.Real | Decimal) and not isinstance(raw, bool)


def require_scalar(raw: object) -> None:
    if isinstance(raw, list | dict):
        found = "a list" if isinstance(raw, list) else "an object"
        raise BadEvent("bad-value", f"{quoted(raw)} is {found} where a single value belongs")


def _spell(raw: object) -> str | None:
    require_scalar(raw)
    if is_missing(raw):
        return None
    if isinstance(raw, numbers.Real) and not isinstance(raw, numbers.Integral):
        if not abs(float(raw)) <= LARGEST_NUMBER:
            return None
        raw = format(Decimal(str(float(raw))), "f")
    text = fold(str(raw))
    if _DECIMAL.fullmatch(text):
        text = text.rstrip("0").removesuffix(".")
    if len(text) > _LONGEST_VALUE:  # stays distinct, in bounded memory
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
        text = f"{text[: _LONGEST_VALUE - 20]}...{digest}"
    return "0" if text == "-0" else text or None


class _Spellings(dict[object, str | None]):
    """A bounded cache of `_spell`. A hit costs one dict lookup and no Python call."""

    def __missing__(self, raw: object) -> str | None:
        if len(self) >= _REMEMBERED_VALUES:
            self.clear()
        spelling = _spell(raw)
        # A large float equals an int that is spelled differently, so it may not speak for it.
        large = isinstance(raw, int | float) and not abs(raw) < 2**53
        if not large and len(str(raw)) <= _LONGEST_VALUE:
            self[raw] = spelling
        return spelling


_spellings = _Spellings()


def id_text(raw: object) -> str | None:
    """The text by which ids are compared: 7 and "7" are the same id, but case matters."""
    return (raw.strip() or None) if isinstance(raw, str) else canonical(raw)


def required_id(raw: object, name: str) -> str:
    if (text := id_text(raw)) is None:
        raise BadEvent("no-id", f"there is no {name!r} to join by")
    return text


def read_tenant(raw: object, name: str) -> str:
    """A tenant's name, from the field `name`. Tenants are told apart as ids are."""
    if isinstance(raw, list | dict) or (text := id_text(raw)) is None:
        raise BadEvent("no-tenant", f"the event has no tenant in {name!r}")
    if len(text) > _LONGEST_VALUE:
        raise BadEvent("no-tenant", f"the tenant in {name!r} has over {_LONGEST_VALUE} characters")
    return text
