"""Finding the latest prediction of an id, by reading the topic backwards."""

from collections.abc import Callable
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
    partitions = cluster.partitions([settings.topic("predictions")])
    floors, ends, is_cut = latest_span(cluster, partitions, MOST_SEARCHED)
    search, total = Search(tenant, is_cut=is_cut), sum(ends[p] - floors[p] for p in partitions)
    as_json, window = prediction_reader(settings).as_json, _FIRST_WINDOW
    sieve = Sieve(settings, read_erasures(cluster, settings))
    latest: Record | None = None
    while ends := {p: end for p, end in ends.items() if end > floors[p]}:
        starts = {p: max(floors[p], end - window) for p, end in ends.items()}
        earliest: dict[int, int] = {}
        for record in map(as_json, scan(cluster, starts, ends)):
            if search.searched % 1000 == 0:
                progress("Searching the predictions", search.searched, total)
            search.searched += 1
            earliest.setdefault(record.partition, record.time)
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError, BadEvent):
                is_later = not latest or (record.time, record.offset) > (latest.time, latest.offset)
                named = _decode_id(record.value or b"")
                if tenant and named.tenant != tenant:
                    continue
                is_wanted = is_later and id_of(named) == name
                if is_wanted or not search.example:
                    prediction = decode_prediction(record.value)
                    if sieve.covers(prediction):
                        search.is_erased |= is_wanted
                    elif is_wanted:
                        search.found, latest = prediction, record
                    else:
                        search.example = id_of(named)
        # A partition that has been read back to the time of the find can hold no later one.
        ends = {
            p: start
            for p, start in starts.items()
            if not latest or earliest.get(p.number, latest.time + 1) > latest.time
        }
        window *= 2
    return search
