"""The schema: every setting that shapes counts, and so the identity of a model."""

import hashlib
import json
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from stream_nb.common.strict import Strict
from stream_nb.common.times import ROW_NUMBER, Duration
from stream_nb.common.values import ClassName, canonical
from stream_nb.model.attributes import Attribute, AttributeSetting, Text, to_setting
from stream_nb.model.forgetting import most_ahead

MOST_PAIRED = 64
UNUSED_HALF_LIFE = 1e9


class Limits(Strict):
    """Bounds on memory. Each applies to one input partition, and there to each tenant."""

    classes: Annotated[int, Field(ge=1)] = 1_000
    values: Annotated[int, Field(ge=3)] = 250_000
    """Distinct values of one category, or words of one text."""
    pairs: Annotated[int, Field(ge=3)] = 250_000
    """Rows of all AODE's pair tables, which share them evenly."""
    tenants: Annotated[int, Field(ge=1)] = 100_000


class Schema(Strict):
    label: str | None = None
    classes: Annotated[tuple[ClassName, ...], Field(min_length=1)] | None = None
    label_spellings: tuple[str, ...] = ()
    """How these classes are spelled in predictions. Unlike `classes`, it refuses no other label."""
    attributes: dict[str, AttributeSetting] = {}
    model: Literal["naive-bayes", "aode"] = "naive-bayes"
    half_life: Duration | None = None
    time: str | None = None
    """The field that holds an event's time. Without it, the record's timestamp does."""
    tenant: Annotated[str, Field(min_length=1)] | None = None
    """The field whose values each have their own classes, counts and ids."""
    limits: Limits = Limits()

    @field_validator("label_spellings")
    @classmethod
    def _check_spellings(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(map(canonical, names)) - {None}) != len(names):
            raise ValueError("they must differ by more than case and spaces, and not be empty")
        return tuple(sorted(names))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.label in self.attributes:
            raise ValueError(f"the label {self.label!r} cannot be an attribute too")
        if self.tenant and self.tenant in (self.label, self.time, *self.attributes):
            raise ValueError(
                f"the tenant {self.tenant!r} cannot be an attribute, the label or the time too"
            )
        if self.label and self.classes and len(self.spellings) != len(self.classes):
            raise ValueError("classes must differ by more than case and spaces, and not be empty")
        if sum(map(self.pairs_up, self.attributes.values())) > MOST_PAIRED:
            raise ValueError(f"aode takes up to {MOST_PAIRED} categories and binned numbers")
        return self

    @property
    def is_timed(self) -> bool:
        """Whether what an event adds to the counts depends on its time."""
        return self.half_life is not None

    @property
    def most_ahead(self) -> float:
        """How many seconds ahead of a clock the time of an event to learn may be."""
        return most_ahead(self.half_life)

    @property
    def time_field(self) -> str | None:
        """The field that labelled events must have their time in, if any."""
        return self.time if self.is_timed else None

    @property
    def has_own_time(self) -> bool:
        """Whether an event's time is part of it, and not of when or in what order it was sent."""
        return self.time_field not in (None, ROW_NUMBER)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The declared spelling of each class, by its canonical one."""
        return {
            key: name if isinstance(name, str) else key
            for name in self.classes or ()
            if (key := canonical(name))
        }

    @property
    def declared(self) -> tuple[Any, ...]:
        """The declared classes, as predictions spell them."""
        return tuple(self.spellings.values()) if self.label else self.classes or ()

    @cached_property
    def open_spellings(self) -> dict[str | None, str]:
        """Each of the `label_spellings`, by its canonical spelling."""
        return {canonical(name): name for name in self.label_spellings}

    @cached_property
    def model_id(self) -> str:
        text = json.dumps(self._identity(), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:8]

    def for_reading_times(self) -> "Schema":
        """This schema, made `is_timed` so that a reader reads times. It is not to count with."""
        return self.model_copy(update={"half_life": self.half_life or UNUSED_HALF_LIFE})

    def pairs_up(self, attribute: Attribute) -> bool:
        """Whether this model counts such an attribute in pairs."""
        return self.model == "aode" and attribute.joins_pairs

    def stored(self) -> dict[str, Any]:
        """As JSON. Each text names its tokenizer, so that a later default cannot change it."""
        return self.completed().model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """A text that was stored without naming a tokenizer was counted with the first."""
        return cls(**stored).with_first_tokenizer()

    def with_first_tokenizer(self) -> Self:
        """This schema, with the first tokenizer for each text that names none."""
        first = Text(tokenizer=1)
        return self._with({name: text.completed(first) for name, text in self._texts.items()})

    def completed(self, stored: "Schema | None" = None) -> Self:
        """This schema, with each option that it leaves out as in `stored`, or else as is best."""
        theirs = stored.attributes if stored else {}
        texts = {name: text.completed(theirs.get(name)) for name, text in self._texts.items()}
        return self._with(texts)

    @property
    def _texts(self) -> dict[str, Text]:
        return {name: kind for name, kind in self.attributes.items() if isinstance(kind, Text)}

    def _with(self, texts: dict[str, Text]) -> Self:
        """It is built anew, since a copy would keep the cached id."""
        fields = {name: getattr(self, name) for name in self.model_fields_set}
        fields["attributes"] = self.attributes | texts
        return self.model_construct(**fields)

    def differences(self, stored: "Schema") -> list[str]:
        """Each setting in which this schema differs from a stored one, in words."""
        ours, theirs = _flatten(self._identity()), _flatten(stored._identity())
        return [
            f"{key} is {ours.get(key, 'not set')} here and {theirs.get(key, 'not set')} there"
            for key in sorted(ours.keys() | theirs.keys())
            if ours.get(key) != theirs.get(key)
        ]

    def _identity(self) -> dict[str, Any]:
        """Defaults and the first tokenizer are left out, so that no existing id changes."""
        identity = self.stored()
        if self.classes:
            identity["classes"] = sorted(self.spellings.values())
        if not self.half_life:
            identity.pop("time", None)
        for name, text in self._texts.items():
            if text.tokenizer == 1:
                identity["attributes"][name] = to_setting(replace(text, tokenizer=None))
        return identity


def _flatten(settings: dict[str, Any]) -> dict[str, str]:
    flat = {}
    for key, value in settings.items():
        entries = value.items() if isinstance(value, dict) else [(None, value)]
        for name, entry in entries:
            place = key if name is None else f"{key}.{name}"
            flat[place] = json.dumps(entry, sort_keys=True, ensure_ascii=False)
    return flat
