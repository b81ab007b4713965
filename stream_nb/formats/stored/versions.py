"""Everything stored is JSON with a format number, so that newer data is not taken for damage."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stream_nb.common.errors import StreamNBError, summarize
from stream_nb.formats.events.fields import EACH
from stream_nb.model.schema import Limits, Schema

FIRST_FORMAT, SECOND_FORMAT, LATEST_FORMAT = 1, 2, 3
"""Data is written in the earliest format that can hold it, so that old processes read along."""
_KINDS = {"category": 1, "number": 1, "text": 1, "bag": 2, "histogram": 2, "set": 2, "time": 2}
_OPTIONS = {"ngrams": 2, "notes": 3, "tokenizer": 3}
T = TypeVar("T", bound=BaseModel)


class Damaged(StreamNBError):
    """Stored data that cannot be read. The caller adds where it is, and the remedy."""


class NewerFormat(StreamNBError):
    pass


class _Versioned(BaseModel):
    format: int


def format_for(schema: Schema) -> int:
    """The earliest format that has all of this schema's kinds and settings."""
    needed = [FIRST_FORMAT] + [LATEST_FORMAT] * bool(schema.label_spellings or schema.tenant)
    needed += [LATEST_FORMAT] * (schema.limits.tenants != Limits().tenants)
    for name, attribute in schema.attributes.items():
        needed.append(LATEST_FORMAT if EACH in name else _KINDS.get(attribute.kind, LATEST_FORMAT))
        needed += (since for option, since in _OPTIONS.items() if getattr(attribute, option, None))
    return max(needed)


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
