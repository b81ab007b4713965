"""The base of every table of settings and every stored record."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Immutable. An unknown key is an error, and so is a number that is not finite."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
