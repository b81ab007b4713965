"""The tables that `init --topic` adds to a configuration: how the topic is reached and read."""

from collections.abc import Iterator

from pydantic import BaseModel, SecretStr

from stream_nb.formats.events.envelopes import EnvelopeName
from stream_nb.service.settings import Settings

from .toml import assignment


def connection_lines(
    settings: Settings, topic: str, envelope: EnvelopeName | None
) -> Iterator[str]:
    yield from ("", "[topics]", assignment("labeled", topic))
    yield f"# {assignment('unlabeled', topic)}  # to score the new events of this topic too"
    yield from _table("input", settings.input.model_copy(update={"envelope": envelope}))
    yield from _table("registry", settings.registry)
    yield from _table("kafka", settings.kafka)


def _table(name: str, settings: BaseModel) -> Iterator[str]:
    if given := settings.model_dump(mode="json", exclude_defaults=True):
        yield from ("", f"[{name}]")
    for key, value in given.items():
        if isinstance(getattr(settings, key), SecretStr | dict):
            yield f"# {key} is not printed, as it may be secret. Give it as you did to `init`."
        else:
            yield assignment(key, value)
