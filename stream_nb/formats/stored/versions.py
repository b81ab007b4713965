"""Everything stored is JSON with a format number, so that newer data is not taken for damage."""

from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel, ValidationError

from stream_nb.common.errors import StreamNBError, summarize

FORMAT = 4
T = TypeVar("T", bound=BaseModel)
Shape = TypeVar("Shape")


class Damaged(StreamNBError):
    """Stored data that cannot be read. The caller adds where it is, and the remedy."""


class NewerFormat(StreamNBError):
    pass


class _Versioned(msgspec.Struct):
    format: int


def decode(shape: type[Shape], data: bytes) -> Shape:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Damaged(str(error)) from None


def convert(shape: type[Shape], decoded: Any) -> Shape:
    try:
        return msgspec.convert(decoded, shape)
    except msgspec.ValidationError as error:
        raise Damaged(str(error)) from None


def parse(shape: type[T], data: bytes) -> T:
    try:
        return shape.model_validate_json(data)
    except ValidationError as error:
        raise Damaged(summarize(error)) from None


def parse_versioned(shape: type[T], data: bytes, where: str) -> T:
    format_of(data, where)
    return parse(shape, data)


def format_of(data: bytes, where: str) -> int:
    return require_known(decode(_Versioned, data).format, where)


def require_known(version: int, where: str) -> int:
    if version > FORMAT:
        raise NewerFormat(
            f"{where} is in format {version}, and this stream-nb reads up to format {FORMAT}. "
            "Upgrade stream-nb."
        )
    return version
