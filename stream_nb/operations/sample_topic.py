"""A topic's latest events, for `init --topic`."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from operator import attrgetter

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Record
from stream_nb.formats.events.envelopes import ENVELOPES, EnvelopeName, detect_envelope
from stream_nb.formats.events.fields import Event
from stream_nb.formats.events.headers import RETRACT_HEADER
from stream_nb.service.codecs import event_source
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan_latest

_MOST_RECORDS, _MOST_BYTES = 10_000, 200 * 2**20


@dataclass
class Latest:
    events: list[Event] = field(default_factory=list)
    """The events, oldest first. A database row appears only in its last state."""
    envelope: EnvelopeName | None = None
    keys_are_ids: bool = False
    faults: int = 0
    """How many records could not be read."""
    first_fault: str = ""

    def note(self, error: BadEvent) -> None:
        self.faults += 1
        self.first_fault = self.first_fault or str(error)


def read_latest(cluster: Cluster, settings: Settings, name: str) -> Latest:
    source, latest = event_source(settings), Latest()
    decoded: list[tuple[Record, Event]] = []
    for record in _latest_records(cluster, name):
        try:
            decoded.append((record, source.codec.decode(record)))
        except BadEvent as error:
            latest.note(error)
    latest.envelope = settings.input.envelope or detect_envelope(value for _, value in decoded)
    source = replace(source, envelope=latest.envelope and ENVELOPES[latest.envelope])

    events: dict[Hashable, tuple[bytes | None, Event]] = {}
    for place, (record, value) in enumerate(decoded):
        try:
            change = source.open(value)
            identity = (change.is_row and record.key) or place
            events.pop(identity, None)
            if (event := source.transformed(change.after)) is not None:
                events[identity] = record.key, event
        except BadEvent as error:
            latest.note(error)
    latest.events = [event for _, event in events.values()]
    latest.keys_are_ids = len({key for key, _ in events.values() if key}) == len(events) > 1
    return latest


def _latest_records(cluster: Cluster, name: str) -> list[Record]:
    if not (topic := cluster.topics([name]).get(name)):
        raise StreamNBError(f"There is no topic {name!r}. Check --topic and --bootstrap-servers.")
    records, size = [], 0
    for record in scan_latest(cluster, topic, -(-_MOST_RECORDS // topic.size)):
        if record.value is not None and record.header(RETRACT_HEADER) is None:
            records.append(record)
            size += len(record.value)
            if size > _MOST_BYTES:
                break
    return sorted(records, key=attrgetter("time", "partition", "offset"))
