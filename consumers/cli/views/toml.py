"""Settings written as a configuration file spells them."""

from typing import Any

import tomlkit


def assignment(key: str, value: Any) -> str:
    """One line of TOML.

    >>> print(assignment("net weight", {"bins": (1.0, 2.5), "kind": "number"}))
    "net weight" = {kind = "number", bins = [1, 2.5]}
    """
    return tomlkit.dumps({key: _readable(value)}).rstrip("\n")


def _readable(value: Any) -> Any:
    """Tables inline and with their kind first, and whole numbers without a point."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        for key in sorted(value, key=lambda key: (key != "kind", key)):
            table[key] = _readable(value[key])
        return table
    if isinstance(value, list | tuple):
        return list(map(_readable, value))
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value) if whole else value
