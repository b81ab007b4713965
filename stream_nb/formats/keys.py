"""A record's key as an id."""

from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.common.values import id_text
from stream_nb.formats.codecs.json import decode
from stream_nb.formats.envelopes.connect import has_schema, without_schema

KEY = "@key"
"""As the `id` setting: a field that is filled with the record's key."""


def key_as_id(key: Any, from_connect: bool) -> Any:
    """Of a key with several columns, the values with bars between.

    >>> key_as_id('{"id": 7}', True), key_as_id({"shop": "a|b", "order": 7}, False)
    (7, 'a\\\\|b|7')
    """
    if from_connect and isinstance(key, str) and key.startswith("{"):
        try:
            key = decode(key.encode())
        except BadEvent as error:
            raise BadEvent("bad-key", f"in the key, {error}") from None
        key = without_schema(key) if has_schema(key) else key
    if not isinstance(key, dict):
        return key
    if len(key) == 1:
        return next(iter(key.values()))
    parts = (id_text(value) or "" for value in key.values())
    return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)
