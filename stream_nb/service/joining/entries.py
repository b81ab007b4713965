"""What passes through the joiner's queue and waits in its state. Times are in milliseconds."""

from typing import Any

import msgspec
from msgspec import Struct

from stream_nb.formats.versions import LATEST_FORMAT, Damaged, require_known_format


class LateLabel(Struct, tag="label", gc=False):
    """A label. It keeps its record, which becomes a dead letter if no event matches."""

    format: int
    id: str
    time: int
    label: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes

    @property
    def rank(self) -> tuple[int, int, int]:
        """Among the labels of one event, the one with the highest rank wins."""
        return self.time, self.partition, self.offset


class ServedEvent(Struct, tag="event", gc=False, omit_defaults=True):
    """An event with the prediction that was served for it, and its label once it has one."""

    format: int
    id: str
    time: int
    fields: dict[str, Any]
    prediction: str | None
    probabilities: dict[str, float]
    label: str | None = None
    rank: tuple[int, int, int] | None = None
    learned_in: int | None = None
    """The partition of the labelled topic that it went to. A retraction must go there too."""
    unlisted: float | None = None
    """The probability that is assumed for each class that `scorer.top` cut off."""

    @property
    def abstained(self) -> bool:
        return self.prediction is None and bool(self.probabilities)


Entry = LateLabel | ServedEvent
encode_entry = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Entry).decode


def decode_entry(data: bytes) -> Entry:
    try:
        entry: Entry = _decode(data)
        if entry.format <= LATEST_FORMAT:
            return entry
    except (msgspec.DecodeError, UnicodeError):
        pass
    require_known_format(data, "The joiner's state")
    raise Damaged("it is neither an event nor a label")
