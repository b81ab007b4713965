"""Settings written as a configuration file spells them."""

import json
import re
from typing import Any


def assignment(key: str, value: Any) -> str:
    """One line of TOML.

    >>> print(assignment("net weight", {"kind": "number", "bins": (1.0, 2.5)}))
    "net weight" = { kind = "number", bins = [1, 2.5] }
    """
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key != "kind", key))
        return "{ " + ", ".join(assignment(key, value[key]) for key in keys) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)
