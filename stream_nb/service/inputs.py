"""The way from a record to its events that the settings ask for."""

import threading
from functools import cache

from stream_nb.common.functions import load_function
from stream_nb.formats.codecs.base import Codec
from stream_nb.formats.codecs.framed import Framed
from stream_nb.formats.codecs.json import JSON
from stream_nb.formats.envelopes import ENVELOPES
from stream_nb.formats.source import EventSource
from stream_nb.formats.transform import Transform
from stream_nb.service.settings import Settings
from stream_nb.transport.registry import Registry
from stream_nb.transport.registry_settings import RegistrySettings

_lock = threading.Lock()


def event_source(settings: Settings) -> EventSource:
    envelope, name = settings.input.envelope, settings.input.transform
    return EventSource(
        codec_for(settings),
        ENVELOPES[envelope] if envelope else None,
        Transform(load_function(name, "input.transform")) if name else None,
    )


def codec_for(settings: Settings) -> Codec:
    with _lock:
        return _shared(settings.registry)[1] if settings.registry.url else JSON


def registry_for(settings: Settings) -> Registry | None:
    with _lock:
        return _shared(settings.registry)[0] if settings.registry.url else None


@cache
def _shared(settings: RegistrySettings) -> tuple[Registry, Codec]:
    """One for the process, so that what it has learned outlasts a restore from Kafka."""
    registry = Registry(settings)
    return registry, Framed(registry)
