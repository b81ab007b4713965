"""Everything stored is JSON with a format number, so that newer data is not taken for damage."""

from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stream_nb.common.errors import StreamNBError, summarize
from stream_nb.model.attributes import Attribute

FIRST_FORMAT, SECOND_FORMAT, LATEST_FORMAT = 1, 2, 3
"""Data is written in the earliest format that can hold it, so that old processes read along."""
_FIRST_KINDS = ("category", "number", "text")
T = TypeVar("T", bound=BaseModel)


class Damaged(StreamNBError):
    """Stored data that cannot be read. The caller adds where it is, and the remedy."""


class NewerFormat(StreamNBError):
    pass


class _Versioned(BaseModel):
    format: int


def format_for(attributes: Iterable[Attribute]) -> int:
    """The earliest format that has these kinds of attribute."""
    attributes = list(attributes)
    if any(getattr(attribute, "tokenizer", None) for attribute in attributes):
        return LATEST_FORMAT
    first = all(a.kind in _FIRST_KINDS and not getattr(a, "ngrams", None) for a in attributes)
    return FIRST_FORMAT if first else SECOND_FORMAT


def parse(shape: type[T], data: bytes) -> T:
    try:
        return shape.model_validate_json(data)
    except ValidationError as error:
        raise Damaged(summarize(error)) from None


def parse_versioned(shape: type[T], data: bytes, where: str) -> T:
    require_known_format(data, where)
    return parse(shape, data)


def require_known_format(data: bytes, where: str) -> None:
    if (version := parse(_Versioned, data).format) > LATEST_FORMAT:
        raise NewerFormat(
            f"{where} is in format {version}, and this stream-nb reads up to format "
            f"{LATEST_FORMAT}. Upgrade stream-nb."
        )
