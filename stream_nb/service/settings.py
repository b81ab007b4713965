"""All the settings, and the names of topics and groups that follow from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, ValidationInfo, field_validator, model_validator

from stream_nb.common.functions import FunctionName
from stream_nb.common.strict import Strict
from stream_nb.common.times import ROW_NUMBER, Duration, has_unit, seconds_of
from stream_nb.common.values import ClassName, canonical
from stream_nb.formats.events.envelopes import EnvelopeName
from stream_nb.formats.events.fields import WHOLE_EVENT
from stream_nb.formats.events.source import KEY
from stream_nb.formats.predictions.reader import FormatName
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.transport.registry_settings import RegistrySettings
from stream_nb.transport.settings import KafkaSettings, WithSecrets

CONSUMER_INPUTS = {
    "trainer": ("labeled",),
    "scorer": ("unlabeled",),
    "joiner": ("predictions", "labels", "joiner_queue"),
}
"""The roles of the topics that each consumer's group reads."""
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")]
_HOUR, _DAY = 3600.0, 86_400.0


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
    ledger: TopicName | None = None
    erasures: TopicName | None = None


class InputSettings(Strict):
    envelope: EnvelopeName | None = None
    transform: FunctionName | None = None
    """A pure function, as "module:function". It takes an event, and returns one or None."""


class OutputSettings(Strict):
    format: FormatName = "json"
    """The format of predictions. Formats other than JSON need a registry."""


class ScorerSettings(Strict):
    explain: bool = False
    """Add the prior and each attribute's evidence to every prediction."""
    min_events: Annotated[int, Field(ge=0)] = 1
    """Wait for a model of this size. With 0, predict null until there is one."""
    top: Annotated[int, Field(ge=1)] | None = None
    """List only this many classes, the likeliest first."""
    keep: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Fields of the event to copy to its prediction, by name or dotted path."""


class JoinerSettings(Strict):
    window: Duration = 7 * _DAY
    """How far apart an event and its label may be. By default, at least twice `label_delay`."""
    default_label: ClassName | None = None
    """The label that is learned when an event's window closes without one."""
    learn: Literal["at-once", "at-close", "never"] = "at-once"
    """When a label is passed to the trainers. With `default_label`, the default is "at-close"."""
    keep: Literal["all"] | tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """More fields of the event for the labelled topic, for models to come. Scorers need it too."""
    quiet: Duration | None = None
    """After this long, a silent input holds no window open. By default 60 s, or the window."""
    grace: Duration | None = None
    """How long after its timestamp a label may reach Kafka. By default 2 days for most windows."""

    @property
    def grace_seconds(self) -> float:
        """Two days cover a nightly upload. A window of minutes is for labels that come live."""
        return self.grace or (2 * _DAY if self.window >= _HOUR else self.window)

    def completed(self, label_delay: float) -> Self:
        """These settings, with the defaults that follow from others. The delay is in seconds."""
        defaults: dict[str, Any] = {}
        if "window" not in self.model_fields_set:
            # The delay is the usual one, and many labels take longer.
            defaults["window"] = max(self.window, 2 * label_delay)
        elif self.window < label_delay:
            raise ValueError(
                "the window is shorter than label_delay, so labels would come too late to be "
                "joined. Widen joiner.window, or leave it out"
            )
        if "learn" not in self.model_fields_set and self.default_label is not None:
            # Otherwise the model would always lack a window's worth of the default class.
            defaults["learn"] = "at-close"
        return self.model_copy(update=defaults)


class DashboardSettings(WithSecrets):
    token: SecretStr | None = None
    token_file: FilePath | None = None

    def secret(self) -> str | None:
        return self.reveal("token")


def _delay_in_seconds(schema: Schema, scoring: Scoring) -> float:
    """The label delay, or 0 if it counts events or rows, which says nothing of the time."""
    delay = scoring.label_delay
    is_a_time = has_unit(delay) or schema.time not in (None, ROW_NUMBER)
    return seconds_of(delay) if delay and is_a_time else 0.0


PARTS: dict[str, type[Strict]] = {"scoring": Scoring, "model_schema": Schema}
"""The parts of the settings whose keys are given at the top level, and not in a table."""


class Settings(Strict):
    """All the settings. The constructor takes the keys as a configuration file spells them.

    >>> settings = Settings(label="y", attributes={"plan": "category"}, alpha=2)
    >>> settings.model_schema.label, settings.scoring.alpha
    ('y', 2.0)
    """

    model_schema: Schema
    scoring: Scoring
    name: TopicName = "stream-nb"
    id: str = "id"
    topics: TopicNames = TopicNames()
    kafka: KafkaSettings = KafkaSettings()
    registry: RegistrySettings = RegistrySettings()
    input: InputSettings = InputSettings()
    output: OutputSettings = OutputSettings()
    scorer: ScorerSettings = ScorerSettings()
    joiner: JoinerSettings = Field(JoinerSettings(), validate_default=True)
    dashboard: DashboardSettings = DashboardSettings()

    @model_validator(mode="before")
    @classmethod
    def _gather_parts(cls, given: dict[str, Any]) -> dict[str, Any]:
        rest = dict(given)
        parts = {
            name: part(**{key: rest.pop(key) for key in part.model_fields if key in rest})
            for name, part in PARTS.items()
        }
        return rest | parts

    @field_validator("joiner")
    @classmethod
    def _complete_joiner(cls, joiner: JoinerSettings, info: ValidationInfo) -> JoinerSettings:
        return joiner.completed(_delay_in_seconds(info.data["model_schema"], info.data["scoring"]))

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if not self.model_schema.attributes:
            raise ValueError("[attributes] must name at least one attribute")
        schema = self.model_schema
        self.scoring.check_with(schema)
        if self.input.envelope == "debezium" and schema.half_life and not schema.has_own_time:
            raise ValueError(
                "half_life with the debezium envelope needs `time` to name a column, "
                "or an old row could not be taken back with the weight that it was given"
            )
        if self.output.format != "json" and not self.registry.url:
            raise ValueError(f"output.format {self.output.format!r} needs [registry] url")
        if KEY in (*schema.attributes, schema.label, schema.time):
            raise ValueError(f'"{KEY}" can only be the id')
        self._require_class("positive", self.scoring.positive)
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
        declared = self.model_schema.spellings
        if name is not None and declared and canonical(name) not in declared:
            raise ValueError(f"{setting} must be one of the declared classes")

    @property
    def label(self) -> str:
        """The field to predict, which every configuration names."""
        return self.model_schema.label or ""

    @property
    def id_column(self) -> str:
        """The field that holds the id in a file or in Python, where records have no keys."""
        return "id" if self.id == KEY else self.id

    @property
    def kept_fields(self) -> tuple[str, ...]:
        """The fields that a scorer copies to a prediction, for its readers or for the joiner."""
        joined = (WHOLE_EVENT,) if self.joiner.keep == "all" else self.joiner.keep
        return tuple(dict.fromkeys([*self.scorer.keep, *joined]))

    def topic(self, role: str) -> str:
        if role == "erasures":  # Every model of a labelled topic obeys the same ones.
            return self.topics.erasures or f"{self.topic('labeled')}.erasures"
        return getattr(self.topics, role) or f"{self.name}.{role.replace('_', '-')}"

    def group(self, consumer: str) -> str:
        """Name a consumer's group. The trainers' is that of the model topic's first model."""
        return f"{self.topic('model') if consumer == 'trainer' else self.name}.{consumer}"

    @property
    def shares_input(self) -> bool:
        return self.topic("labeled") == self.topic("unlabeled")
