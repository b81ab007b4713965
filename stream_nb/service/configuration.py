"""Loading the settings: flags beat STREAM_NB_* variables, which beat the file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict, SettingsError

from stream_nb.common.errors import StreamNBError, summarize
from stream_nb.common.functions import look_in
from stream_nb.common.strict import Strict
from stream_nb.offline import passengers
from stream_nb.service.settings import PARTS, Settings

DEFAULT_FILE = Path("stream-nb.toml")

_MODELS: list[type[Strict]] = [*PARTS.values(), Settings]
_KEYS: dict[str, Any] = {
    name: (field.annotation, field)
    for model in _MODELS
    for name, field in model.model_fields.items()
    if name not in PARTS
}
_KEYS["label"] = (str, ...)  # only a model in Python can do without one
Configuration: Any = create_model("Configuration", __base__=Strict, **_KEYS)
"""The settings as a file spells them, with the keys of the schema and the scoring at the top."""


def find_file(config: str | os.PathLike[str] | None) -> Path | None:
    named = config or os.environ.get("STREAM_NB_CONFIG")
    return Path(named) if named else DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load_settings(config: str | os.PathLike[str] | None = None, **flags: Any) -> Settings:
    """Load the settings, ignoring flags that are None. The default is the passenger schema."""
    written, origin = _read(config)
    if find_file(config):
        return layer_settings(written, flags, origin)
    # Nobody asked for the passengers' plain scores, so they must not override a stored model's.
    calibrate = written.pop("calibrate")
    settings = layer_settings(written, flags, origin)
    return settings.model_copy(update={"scoring": settings.scoring.completed(calibrate)})


def load_connection(config: str | os.PathLike[str] | None, **flags: Any) -> Settings:
    """Load only the settings for reaching and reading a topic. The file needs no schema yet."""
    written, origin = _read(config)
    tables = {key: written[key] for key in ("kafka", "registry", "input") if key in written}
    return layer_settings(tomllib.loads(passengers.CONFIGURATION) | tables, flags, origin)


def _read(config: str | os.PathLike[str] | None) -> tuple[dict[str, Any], str]:
    path = find_file(config)
    try:
        written = tomllib.loads(path.read_text("utf-8-sig") if path else passengers.CONFIGURATION)
    except OSError as error:
        raise StreamNBError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except ValueError as error:
        raise StreamNBError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    look_in(path.parent if path else Path())
    return written, str(path or "the settings")


def layer_settings(written: dict[str, Any], flags: dict[str, Any], origin: str) -> Settings:
    flags = {name: value for name, value in flags.items() if value is not None}
    servers = flags.pop("bootstrap_servers", os.environ.get("STREAM_NB_BOOTSTRAP_SERVERS"))
    if servers:
        flags["kafka"] = {"bootstrap_servers": servers}

    class Layered(BaseSettings, Configuration):  # type: ignore[misc]
        model_config = SettingsConfigDict(
            env_prefix="STREAM_NB_", env_nested_delimiter="__", env_ignore_empty=True
        )

        @classmethod
        def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
            file = InitSettingsSource(cls, written)
            return sources["init_settings"], sources["env_settings"], file

    try:
        given = Layered(**flags)
        return Settings(**{key: getattr(given, key) for key in given.model_fields_set})
    except (ValidationError, SettingsError) as error:
        cause = summarize(error) if isinstance(error, ValidationError) else error
        raise StreamNBError(f"Cannot use {origin}: {cause}.") from None
