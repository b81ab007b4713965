"""The base of every table of settings and every stored record."""

from operator import not_
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Strict(BaseModel):
    """Immutable. An unknown key is an error, and so is a number that is not finite."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def left_out_if_empty(default: Any) -> Any:
    """A field that is not written while it is empty, so that earlier releases can read the rest."""
    return Field(default, exclude_if=not_)
