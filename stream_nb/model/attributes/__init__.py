"""The kinds of attribute, and how a configuration names them."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from stream_nb.model.attributes.base import Attribute
from stream_nb.model.attributes.binned import Binned
from stream_nb.model.attributes.category import Category
from stream_nb.model.attributes.number import Number
from stream_nb.model.attributes.text import Text

KINDS: dict[str, type[Attribute]] = {"category": Category, "number": Number, "text": Text}


def from_setting(setting: Any) -> Attribute:
    """The attribute for `"number"` or `{ kind = "number", bins = [10, 20] }`."""
    if isinstance(setting, Attribute):
        return setting
    options = setting if isinstance(setting, dict) else {"kind": setting}
    kind = KINDS.get(str(options.get("kind")))
    if kind is None:
        raise ValueError(f"the kind must be one of {', '.join(KINDS)}")
    if kind is Number and "bins" in options:
        kind = Binned
    return TypeAdapter(kind).validate_python(options)


def to_setting(attribute: Any) -> str | dict[str, Any]:
    """The shortest setting that gives this attribute."""
    options = {key: value for key, value in asdict(attribute).items() if value is not None}
    return options if len(options) > 1 else str(attribute.kind)


AttributeSetting = Annotated[
    Attribute,
    PlainValidator(from_setting, json_schema_input_type=str | Category | Number | Binned | Text),
    PlainSerializer(to_setting),
]

__all__ = ["Attribute", "AttributeSetting", "Binned", "Category", "Number", "Text"]
