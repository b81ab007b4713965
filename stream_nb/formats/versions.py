"""Everything stored is JSON with a format number, so that newer data is not taken for damage."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from stream_nb.common.errors import StreamNBError, summarize

FORMAT = 1
T = TypeVar("T", bound=BaseModel)


class Damaged(StreamNBError):
    """Stored data that cannot be read. The caller adds where it is, and the remedy."""


class NewerFormat(StreamNBError):
    pass


class _Versioned(BaseModel):
    format: int


def parse(shape: type[T], data: bytes) -> T:
    try:
        return shape.model_validate_json(data)
    except ValidationError as error:
        raise Damaged(summarize(error)) from None


def parse_versioned(shape: type[T], data: bytes, where: str) -> T:
    require_known_format(data, where)
    return parse(shape, data)


def require_known_format(data: bytes, where: str) -> None:
    if (version := parse(_Versioned, data).format) > FORMAT:
        raise NewerFormat(
            f"{where} is in format {version}, and this stream-nb reads up to format {FORMAT}. "
            "Upgrade stream-nb."
        )
