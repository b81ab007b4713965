"""Finding the latest predictions of an id or a tenant, by reading the topic backwards."""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Record
from stream_nb.common.values import id_text
from stream_nb.formats.predictions.record import Prediction, decode_prediction
from stream_nb.service.codecs import prediction_reader
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.erasure.topic import read_erasures
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import latest_span, scan

MOST_SEARCHED = 2_000_000  # offsets of each partition
_FIRST_WINDOW = 5000  # each further one is twice as long

Progress = Callable[[str, int, int], object]
"""A callback that gets the stage, the offsets done and their total. It may raise to stop work."""


class _Named(msgspec.Struct, gc=False):
    id: Any
    tenant: Any = None


_decode_id = msgspec.json.Decoder(_Named).decode


@dataclass
class Search:
    tenant: str | None = None
    """The tenant whose id is looked for. Without one, any tenant's will do."""
    found: Prediction | None = None
    searched: int = 0
    """How many predictions were read."""
    example: str = ""
    """The id of one prediction that was read, to show what ids look like."""
    is_cut: bool = False
    """Whether the topic has older predictions than the `MOST_SEARCHED` offsets hold."""
    is_erased: bool = False
    enough_at: float = -math.inf
    """A partition that has been read back to this time is read no further."""

    def not_found(self, name: str) -> str:
        if self.is_erased:
            return f"The event with the id {name!r} was erased, so its prediction is not shown."
        where = f"the latest {self.searched:,}" if self.is_cut else f"the {self.searched:,}"
        more = " Older ones are not searched." if self.is_cut else ""
        more += f" Their ids are like {quoted(self.example)}." if self.example else ""
        whose = f" and the tenant {self.tenant!r}" if self.tenant else ""
        return f"None of {where} predictions in the topic has the id {name!r}{whose}.{more}"


def id_of(prediction: Prediction | _Named) -> str:
    return "" if isinstance(prediction.id, list | dict) else id_text(prediction.id) or ""


def find_latest(
    cluster: Cluster, settings: Settings, name: str, progress: Progress, tenant: str | None = None
) -> Search:
    search, latest = Search(tenant), None
    sieve = Sieve(settings, read_erasures(cluster, settings))
    for record, named in _backwards(cluster, settings, search, progress):
        is_later = not latest or (record.time, record.offset) > (latest.time, latest.offset)
        is_wanted = is_later and id_of(named) == name
        prediction = _decoded(record) if is_wanted or not search.example else None
        if not prediction:
            continue
        if sieve.covers(prediction):
            search.is_erased |= is_wanted
        elif is_wanted:
            search.found, latest = prediction, record
            search.enough_at = record.time
        else:
            search.example = id_of(named)
    return search


def latest_of_tenant(
    cluster: Cluster, settings: Settings, tenant: str, most: int, progress: Progress
) -> list[Prediction]:
    """A tenant's newest predictions, however many others have come since."""
    search, sieve = Search(tenant), Sieve(settings, read_erasures(cluster, settings))
    kept: list[tuple[int, int, int, Prediction]] = []
    for record, _ in _backwards(cluster, settings, search, progress):
        if (prediction := _decoded(record)) and not sieve.covers(prediction):
            heapq.heappush(kept, (record.time, record.offset, record.partition, prediction))
            if len(kept) > most:
                search.enough_at = heapq.heappop(kept)[0]
    return [prediction for *_, prediction in sorted(kept, reverse=True)]


def _decoded(record: Record) -> Prediction | None:
    with suppress(BadEvent):
        return decode_prediction(record.value)
    return None


def _backwards(
    cluster: Cluster, settings: Settings, search: Search, progress: Progress
) -> Iterator[tuple[Record, _Named]]:
    """The predictions of a search's tenant, in windows from the newest to the oldest."""
    partitions = cluster.partitions([settings.topic("predictions")])
    floors, ends, search.is_cut = latest_span(cluster, partitions, MOST_SEARCHED)
    total = sum(ends[p] - floors[p] for p in partitions)
    as_json, window = prediction_reader(settings).as_json, _FIRST_WINDOW
    while ends := {p: end for p, end in ends.items() if end > floors[p]}:
        starts = {p: max(floors[p], end - window) for p, end in ends.items()}
        earliest: dict[int, int] = {}
        for record in map(as_json, scan(cluster, starts, ends)):
            if search.searched % 1000 == 0:
                progress("Searching the predictions", search.searched, total)
            search.searched += 1
            earliest.setdefault(record.partition, record.time)
            try:
                named = _decode_id(record.value or b"")
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue
            if not search.tenant or named.tenant == search.tenant:
                yield record, named
        unfinished = (p for p in starts if earliest.get(p.number, math.inf) > search.enough_at)
        ends = {p: starts[p] for p in unfinished}
        window *= 2
