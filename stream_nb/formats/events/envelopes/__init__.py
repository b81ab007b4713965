"""Envelopes wrap an event in a record. Each is one file here, with a subclass of `Envelope`."""

from collections.abc import Iterable
from typing import Literal

from stream_nb.formats.events.envelopes.base import Change, Envelope
from stream_nb.formats.events.envelopes.connect import Connect
from stream_nb.formats.events.envelopes.debezium import Debezium
from stream_nb.formats.events.fields import Event

__all__ = ["ENVELOPES", "Change", "Envelope", "EnvelopeName", "detect_envelope"]

EnvelopeName = Literal["debezium", "connect"]
ENVELOPES: dict[EnvelopeName, Envelope] = {"debezium": Debezium(), "connect": Connect()}


def detect_envelope(values: Iterable[Event]) -> EnvelopeName | None:
    values = list(values)
    return next((name for name, kind in ENVELOPES.items() if any(map(kind.wraps, values))), None)
