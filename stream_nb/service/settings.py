"""Settings, from flags, then STREAM_NB_* variables, then the file."""

import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from stream_nb.common.errors import StreamNBError, summarize
from stream_nb.common.strict import Strict
from stream_nb.common.times import Duration
from stream_nb.common.values import canonical
from stream_nb.model.schema import ClassName, Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline import passengers
from stream_nb.transport.settings import KafkaSettings, reveal

DEFAULT_FILE = Path("stream-nb.toml")
CONSUMER_INPUTS = {
    "trainer": ("labeled",),
    "scorer": ("unlabeled",),
    "joiner": ("predictions", "labels", "joiner_queue"),
}
"""The topics, by role, that the group of each consumer shares out."""
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]


class TopicNames(Strict):
    """Topics that the user named. The others are NAME.labeled, NAME.model and so on."""

    labeled: TopicName | None = None
    unlabeled: TopicName | None = None
    model: TopicName | None = None
    predictions: TopicName | None = None
    dead_letters: TopicName | None = None
    labels: TopicName | None = None
    joiner_queue: TopicName | None = None
    joiner_state: TopicName | None = None
    joiner_progress: TopicName | None = None


class ScorerSettings(Strict):
    explain: bool = False
    """Add the prior and each attribute's evidence to every prediction."""
    min_events: Annotated[int, Field(ge=0)] = 1
    """Wait for a model of this size. With 0, predict null until there is one."""


class JoinerSettings(Strict):
    window: Duration = 7 * 86_400.0
    """How far apart in time an event and its label may be."""
    default_label: ClassName | None = None
    """Learned when a window closes with no label."""
    quiet: Duration | None = None
    """After this long, a silent input holds no window open. By default 60 s, or the window."""


class DashboardSettings(Strict):
    token: SecretStr | None = None
    token_file: FilePath | None = None

    def secret(self) -> str | None:
        return reveal(self.token, self.token_file)


class Settings(Schema, Scoring):
    name: TopicName = "stream-nb"
    label: str
    id: str = "id"
    topics: TopicNames = TopicNames()
    kafka: KafkaSettings = KafkaSettings()
    scorer: ScorerSettings = ScorerSettings()
    joiner: JoinerSettings = JoinerSettings()
    dashboard: DashboardSettings = DashboardSettings()

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if not self.attributes:
            raise ValueError("[attributes] must name at least one attribute")
        self._require_class("positive", self.positive)
        self._require_class("joiner.default_label", self.joiner.default_label)
        distinct = [self.topic(role) for role in TopicNames.model_fields]
        if self.shares_input:
            distinct.remove(self.topic("labeled"))
        if self.shares_input and self.joiner.default_label is not None:
            raise ValueError(
                "joiner.default_label needs the labeled and unlabeled topics apart, "
                "or events that came with a label would get the default too"
            )
        if len(set(distinct)) < len(distinct):
            raise ValueError("only the labeled and unlabeled topics may be the same topic")
        return self

    def _require_class(self, setting: str, name: object) -> None:
        if name is not None and canonical(name) is None:
            raise ValueError(f"{setting} must not be empty")
        if name is not None and self.classes and canonical(name) not in self.spellings:
            raise ValueError(f"{setting} must be one of the declared classes")

    @cached_property
    def model_schema(self) -> Schema:
        return Schema(**{name: getattr(self, name) for name in Schema.model_fields})

    def topic(self, role: str) -> str:
        return getattr(self.topics, role) or f"{self.name}.{role.replace('_', '-')}"

    def group(self, consumer: str) -> str:
        """A trainer's group follows its model topic, so a second model has its own."""
        return f"{self.topic('model') if consumer == 'trainer' else self.name}.{consumer}"

    @property
    def shares_input(self) -> bool:
        return self.topic("labeled") == self.topic("unlabeled")


def find_file(config: str | os.PathLike[str] | None) -> Path | None:
    named = config or os.environ.get("STREAM_NB_CONFIG")
    return Path(named) if named else DEFAULT_FILE if DEFAULT_FILE.exists() else None


def load_settings(config: str | os.PathLike[str] | None = None, **flags: Any) -> Settings:
    """Flags that are None were not given. Without a file, the passenger schema applies."""
    path = find_file(config)
    try:
        written = tomllib.loads(path.read_text("utf-8-sig") if path else passengers.CONFIGURATION)
    except OSError as error:
        raise StreamNBError(f"Cannot read the configuration {path}: {error.strerror}.") from None
    except ValueError as error:
        raise StreamNBError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    return layer_settings(written, flags, str(path or "the settings"))


def layer_settings(written: dict[str, Any], flags: dict[str, Any], origin: str) -> Settings:
    flags = {name: value for name, value in flags.items() if value is not None}
    servers = flags.pop("bootstrap_servers", os.environ.get("STREAM_NB_BOOTSTRAP_SERVERS"))
    if servers:
        flags["kafka"] = {"bootstrap_servers": servers}

    class Layered(BaseSettings, Settings):
        model_config = SettingsConfigDict(
            env_prefix="STREAM_NB_", env_nested_delimiter="__", env_ignore_empty=True
        )

        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            file = InitSettingsSource(settings_cls, written)
            return sources["init_settings"], sources["env_settings"], file

    try:
        return Layered(**flags)
    except (ValidationError, SettingsError) as error:
        cause = summarize(error) if isinstance(error, ValidationError) else error
        raise StreamNBError(f"Cannot use {origin}: {cause}.") from None
