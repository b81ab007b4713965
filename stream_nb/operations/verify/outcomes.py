"""Checking that each event that the scorers have read has exactly one outcome.

An outcome is a prediction or a dead letter.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Partition, Record
from stream_nb.formats.events import dead_letters
from stream_nb.formats.events.headers import events_for, is_for_trainer_only
from stream_nb.formats.events.parser import BatchParser
from stream_nb.formats.predictions.avro import avro_value
from stream_nb.formats.predictions.record import Prediction, to_json
from stream_nb.model.schema import Schema
from stream_nb.operations.verify.findings import Findings
from stream_nb.service.codecs import event_source, prediction_reader
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.settings import Settings
from stream_nb.service.topics import OffsetMetadata
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

_NO_EVENT, _BAD_EVENT = 0, 1  # in place of an event's fingerprint


class _OffsetRange:
    """The offsets of one input partition that can be checked, at six bytes each."""

    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, max(start, end)
        self.fingerprints = np.zeros(self.end - start, np.uint32)
        self.outcomes = bytearray(self.end - start)
        self.are_erased = np.zeros(self.end - start, bool)
        """Such an event has an outcome only if it was scored before its erasure."""


class Outcomes:
    def __init__(self, cluster: Cluster, settings: Settings, findings: Findings) -> None:
        self._cluster, self._settings, self._findings = cluster, settings, findings
        self._input, self._model_id = settings.topic("unlabeled"), ""
        committed = cluster.group_offsets(settings.group("scorer"))
        self._ranges: dict[int, _OffsetRange] = {}
        for partition, first in cluster.offsets(self._partitions("unlabeled"), "first").items():
            if at := committed.get(partition):
                metadata = OffsetMetadata.of(at)
                began = metadata.first if metadata else 0
                if began < first:
                    findings.skip(f"Retention removed events of {self._input}.")
                self._ranges[partition.number] = _OffsetRange(max(began, first), at.offset)
        outputs = self._partitions("predictions") + self._partitions("dead_letters")
        self._firsts, self._ends = (cluster.offsets(outputs, place) for place in ("first", "end"))
        self._first_predicted: defaultdict[int, float] = defaultdict(lambda: np.inf)

    def read_events(self, schema: Schema, sieve: Sieve) -> None:
        reader = BatchParser(schema, self._settings.id, source=event_source(self._settings))
        self._model_id = schema.model_id
        for number, span in self._ranges.items():
            partition = Partition(self._input, number)
            records = scan(self._cluster, {partition: span.start}, {partition: span.end})
            events = (record for record in records if self._is_scored(record))
            while batch := list(islice(events, 10_000)):
                for record, erasure in sieve.sift(batch):
                    span.are_erased[record.offset - span.start] |= bool(erasure)
                parsed = reader.parse(batch)
                for record, _ in parsed.bad:
                    span.fingerprints[record.offset - span.start] = _BAD_EVENT
                read = zip(parsed.records, parsed.ids, *parsed.raw.values())
                for row, (record, name, *raws) in enumerate(read):
                    attributes = dict(zip(parsed.raw, raws))
                    fingerprint = _fingerprint(name, attributes, parsed.batch.tenant(row))
                    span.fingerprints[record.offset - span.start] = fingerprint

    def read_dead_letters(self) -> None:
        for records in self._scan_each("dead_letters"):
            for letter in map(dead_letters.describe, records):
                ours = (letter["role"], letter["topic"]) == ("scorer", self._input)
                if ours and letter["partition"].isdecimal() and letter["offset"].isdecimal():
                    self._count(int(letter["partition"]), int(letter["offset"]))

    def read_predictions(self) -> list[Iterator[Prediction]]:
        """Return a stream for each partition. Its predictions are counted as they are read."""
        return list(map(self._predictions, self._scan_each("predictions")))

    def conclude(self) -> None:
        compacted: set[str] = set()
        trimmed = {partition.topic for partition, first in self._firsts.items() if first > 0}
        for topic in {partition.topic for partition in self._firsts}:
            if "compact" in self._cluster.config(topic)["cleanup.policy"]:
                self._findings.skip(f"{topic} is compacted, so gaps in it cannot be seen.")
                compacted.add(topic)
        for topic in trimmed:
            self._findings.skip(f"Retention removed records of {topic}; older gaps cannot be seen.")
        if self._first_predicted and not self._ranges:
            self._findings.fault("cannot verify", "the scorers' group offsets are gone")
        for number, span in self._ranges.items():
            outcomes, fingerprints = np.frombuffer(span.outcomes, np.uint8), span.fingerprints
            has_event = fingerprints != _NO_EVENT
            expected = has_event & ~span.are_erased
            self._findings.checked["scored events traced"] += int(expected.sum())
            if self._settings.topic("predictions") in compacted:
                expected &= fingerprints == _BAD_EVENT
            if self._settings.topic("dead_letters") in trimmed | compacted:
                expected &= fingerprints != _BAD_EVENT
            if self._settings.topic("predictions") in trimmed:
                expected &= np.arange(span.start, span.end) >= self._first_predicted[number]
            for kind, wrong, what in (
                ("gap", expected & (outcomes == 0), "has no prediction and no dead letter"),
                ("duplicate", outcomes > 1, "has more than one outcome"),
                ("phantom", ~has_event & (outcomes > 0), "has an outcome but no event"),
            ):
                for offset in (np.flatnonzero(wrong) + span.start).tolist():
                    place = f"{Partition(self._input, number)} offset {offset}"
                    self._findings.fault(kind, f"{place} {what}")

    def _is_scored(self, record: Record) -> bool:
        passed_over = self._settings.shares_input and is_for_trainer_only(record)
        return bool(events_for(self._settings.group("scorer"), [record])) and not passed_over

    def _predictions(self, records: Iterator[Record]) -> Iterator[Prediction]:
        reader = prediction_reader(self._settings)
        for record in records:
            place = f"{record.topic} partition {record.partition} offset {record.offset}"
            try:
                prediction = reader.read(record)
            except BadEvent as error:
                self._findings.fault("unreadable", f"at {place}, {error}")
                continue
            if prediction.source.is_call:  # Its event was in no topic.
                yield prediction
                continue
            number, offset = prediction.source.partition, prediction.source.offset
            self._first_predicted[number] = min(self._first_predicted[number], offset)
            fingerprint = self._count(number, offset)
            echoed = _fingerprint(prediction.id, prediction.attributes, prediction.tenant or None)
            if fingerprint and fingerprint != echoed and prediction.model.id == self._model_id:
                detail = "differs from the event it names, or `id` or the transform has changed"
                self._findings.fault("wrong event", f"{place} {detail}")
            yield prediction

    def _count(self, number: int, offset: int) -> int | None:
        """Count an outcome, and return its event's fingerprint. None if it is out of range."""
        span = self._ranges.get(number)
        if not span or not span.start <= offset < span.end:
            return None
        place = offset - span.start
        span.outcomes[place] = min(2, span.outcomes[place] + 1)
        return int(span.fingerprints[place])

    def _scan_each(self, role: str) -> Iterator[Iterator[Record]]:
        for partition, end in self._ends.items():
            if partition.topic == self._settings.topic(role):
                yield scan(self._cluster, {partition: self._firsts[partition]}, {partition: end})

    def _partitions(self, role: str) -> list[Partition]:
        return self._cluster.partitions([self._settings.topic(role)])


def _fingerprint(name: Any, attributes: dict[str, Any], tenant: str | None) -> int:
    """Hash an event's values as Avro holds them, so that every output format gives one result."""
    present = sorted(
        (k, avro_value(raw)) for k, raw in attributes.items() if raw is not msgspec.UNSET
    )
    checksum = zlib.crc32(to_json([avro_value(name), present, tenant]))
    return checksum | 2  # never _NO_EVENT or _BAD_EVENT
