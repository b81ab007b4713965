"""The kinds of attribute, and how a configuration names them."""

from dataclasses import asdict
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, cast

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from stream_nb.model.attributes.bag import Bag
from stream_nb.model.attributes.base import Attribute
from stream_nb.model.attributes.binned import Binned
from stream_nb.model.attributes.category import Category
from stream_nb.model.attributes.histogram import Histogram
from stream_nb.model.attributes.number import Number
from stream_nb.model.attributes.set import Set
from stream_nb.model.attributes.text import Text
from stream_nb.model.attributes.time import Time
from stream_nb.model.attributes.vector import Vector

KINDS: dict[str, type[Attribute]] = {
    "category": Category,
    "number": Number,
    "histogram": Histogram,
    "text": Text,
    "set": Set,
    "time": Time,
    "vector": Vector,
}


def from_setting(setting: Any) -> Attribute:
    """The attribute for `"number"` or `{ kind = "number", bins = [10, 20] }`."""
    if isinstance(setting, Attribute):
        return setting
    if setting == "bag":  # for models in Python, so a configuration is not offered it
        return Bag()
    options = setting if isinstance(setting, dict) else {"kind": setting}
    kind = KINDS.get(str(options.get("kind")))
    if kind is None:
        raise ValueError(f"the kind must be one of {', '.join(KINDS)}")
    if kind is Number and "bins" in options:
        kind = Binned
    return _adapter(kind).validate_python(options)


@cache
def _adapter(kind: type) -> TypeAdapter[Attribute]:
    """Building one is slow, and a wide file has thousands of attributes."""
    return TypeAdapter(kind)


def to_setting(attribute: Any) -> str | dict[str, Any]:
    """The shortest setting that gives this attribute."""
    options = {key: value for key, value in asdict(attribute).items() if value is not None}
    return options if len(options) > 1 else str(attribute.kind)


_ANY_KIND = reduce(or_, [*KINDS.values(), Binned], cast(Any, str))
AttributeSetting = Annotated[
    Attribute,
    PlainValidator(from_setting, json_schema_input_type=_ANY_KIND),
    PlainSerializer(to_setting),
]

__all__ = [
    "Attribute",
    "AttributeSetting",
    "Bag",
    "Binned",
    "Category",
    "Histogram",
    "Number",
    "Set",
    "Text",
    "Time",
    "Vector",
]
