"""The readers and writers of events and predictions that the settings ask for."""

import json
import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from stream_nb.common.functions import load_function
from stream_nb.formats.events.codecs.base import Codec
from stream_nb.formats.events.codecs.framed import Framed
from stream_nb.formats.events.codecs.json import JSON
from stream_nb.formats.events.envelopes import ENVELOPES
from stream_nb.formats.events.source import EventSource, Transform
from stream_nb.formats.predictions.reader import FRAMED_FORMATS, PredictionReader
from stream_nb.service.settings import Settings
from stream_nb.transport.registry_settings import RegistrySettings

if TYPE_CHECKING:
    from stream_nb.transport.registry import Registry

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


def registry_for(settings: Settings) -> "Registry | None":
    with _lock:
        return _shared(settings.registry)[0] if settings.registry.url else None


@cache
def _shared(settings: RegistrySettings) -> tuple["Registry", Codec]:
    """Return the process's one registry and codec, whose caches outlast a restore from Kafka."""
    from stream_nb.transport.registry import Registry  # It is slow to load.

    registry = Registry(settings)
    return registry, Framed(registry)


class PredictionWriter:
    def __init__(self, settings: Settings) -> None:
        self._registry = registry_for(settings)
        self._subject = f"{settings.topic('predictions')}-value"
        kind = FRAMED_FORMATS.get(settings.output.format)
        self._format = kind() if kind else None
        self._schema_id: int | None = None

    def register(self) -> int | None:
        """Register the format's schema, if any, and return its id. Only the first call asks."""
        if self._format and self._registry and self._schema_id is None:
            latest = self._registry.latest(self._subject)
            if latest and self._format.can_keep(latest[1]):
                self._schema_id = latest[0]
            else:
                schema = json.dumps(self._format.schema())
                self._schema_id = self._registry.register(self._subject, schema, self._format.kind)
        return self._schema_id

    def values(self, predictions: Sequence[bytes]) -> Sequence[bytes]:
        """Convert predictions from JSON to the output format."""
        if self._format and (schema_id := self.register()) is not None:
            return self._format.framed(predictions, schema_id)
        return predictions


def prediction_reader(settings: Settings) -> PredictionReader:
    return PredictionReader(codec_for(settings))
