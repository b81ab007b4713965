"""The way from a record to its events that the settings ask for."""

from stream_nb.common.functions import load_function
from stream_nb.formats.codecs.json import JSON
from stream_nb.formats.envelopes import ENVELOPES
from stream_nb.formats.source import EventSource
from stream_nb.formats.transform import Transform
from stream_nb.service.settings import Settings


def event_source(settings: Settings) -> EventSource:
    envelope, name = settings.input.envelope, settings.input.transform
    return EventSource(
        JSON,
        ENVELOPES[envelope] if envelope else None,
        Transform(load_function(name, "input.transform")) if name else None,
    )
