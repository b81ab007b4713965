"""Checking that the joiner passed each event on once, as it was served, with its latest label."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.records import Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events import dead_letters
from stream_nb.formats.events.codecs.json import decode, encode
from stream_nb.formats.events.headers import (
    RETRACT_HEADER,
    TIME_HEADER,
    UNDOES_HEADER,
    UNDOES_LATEST,
)
from stream_nb.formats.events.reader import EventReader
from stream_nb.operations.verify.findings import Findings
from stream_nb.service.erasure.rules import Subject
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.joining.checkpoints import Checkpoints, read_checkpoints, read_entry
from stream_nb.service.joining.entries import (
    Entry,
    LateLabel,
    ServedEvent,
    decode_entry,
    decode_queued,
)
from stream_nb.service.joining.intake import Intake
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import OutOfRange
from stream_nb.transport.scan import scan

_Name = tuple[str | None, str]
"""An event's tenant, if it has one, and its id."""


class _Fingerprint(NamedTuple):
    """One hash of the names of an event's fields, and one of their values."""

    names: int
    values: int


@dataclass(slots=True)
class _Join:
    """What the labelled topic says of one event."""

    standing: list[tuple[str, _Fingerprint]] = field(default_factory=list)
    """Each label that nobody has taken back, with the fingerprint of its event."""
    is_given: bool = False
    """Whether the joiner holds the event as passed on. It does not see what users take back."""


def audit_joins(cluster: Cluster, settings: Settings, findings: Findings, sieve: Sieve) -> None:
    # A joiner that only grades leaves the joined events to another, whose `verify` checks them.
    if settings.joiner.learn != "never" and (checkpoints := read_checkpoints(cluster, settings)):
        _Joins(cluster, settings, findings, checkpoints, sieve).check()


class _Joins:
    def __init__(
        self,
        cluster: Cluster,
        settings: Settings,
        findings: Findings,
        checkpoints: Checkpoints,
        sieve: Sieve,
    ) -> None:
        self._cluster, self._settings, self._findings = cluster, settings, findings
        self._checkpoints = checkpoints
        self._intake = Intake(settings, partitions=1, max_bytes=0)
        self._joins: defaultdict[_Name, dict[int, _Join]] = defaultdict(dict)  # and then by time
        self._served: defaultdict[_Name, list[tuple[int, _Fingerprint]]] = defaultdict(list)
        self._latest: dict[_Name, tuple[tuple[int, int, int], str | None]] = {}
        self._unsettled: set[_Name] = set()  # ids whose label cannot be told now
        self._held_back: set[tuple[_Name, int]] = set()
        self._erased: set[tuple[_Name, int]] = set()  # events and labels, each with its time
        self._events = EventReader(settings.model_schema)
        self._sieve = sieve

    def check(self) -> None:
        if not self._is_whole("labeled", "the joins"):
            return
        # Joiners may be running. Entries pass from the queue to the state and on to the outputs,
        # so in this order none is missed. The inputs come last, and so explain all the rest.
        self._read_queue()
        self._read_state()
        refused = self._refused_labels()
        self._read_joins()
        self._read_predictions()
        self._check_events()
        if all(self._is_whole(role, "the joins' labels") for role in ("labels", "dead_letters")):
            self._read_labels(refused)
            self._check_labels()

    def _read_queue(self) -> None:
        while True:
            with suppress(OutOfRange):  # a joiner has just deleted what it had read
                queued = (record for record in self._scan("joiner_queue") if record.value)
                entries = filter(None, (read_entry(record, decode_queued) for record in queued))
                self._unsettled.update(map(_name_of, entries))
                return

    def _read_state(self) -> None:
        waiting: dict[tuple[int, bytes | None], tuple[_Name, int | None]] = {}
        for record in self._scan("joiner_state"):
            place = record.partition, record.key
            waiting.pop(place, None)
            if record.value is not None:
                entry = read_entry(record, decode_entry)
                if isinstance(entry, LateLabel):
                    waiting[place] = _name_of(entry), None
                elif entry.is_held_back:
                    waiting[place] = _name_of(entry), entry.time
        self._unsettled.update(name for name, _ in waiting.values())
        self._held_back = {(name, time) for name, time in waiting.values() if time is not None}

    def _refused_labels(self) -> set[tuple[str, str]]:
        letters = map(dead_letters.describe, self._scan("dead_letters"))
        ours = ("joiner", self._settings.topic("labels"))
        return {(d["partition"], d["offset"]) for d in letters if (d["role"], d["topic"]) == ours}

    def _read_joins(self) -> None:
        for record in self._scan("labeled"):
            key, time = (record.key or b"").decode(errors="replace"), record.header(TIME_HEADER)
            retracts = record.header(RETRACT_HEADER) is not None
            if not (key and (retracts or time)):
                continue
            with suppress(BadEvent, ValueError):  # then it is not a joiner's
                event = decode(record.value or b"")
                name = self._events.tenant(event), key
                if self._sieve.erasures.covering(Subject(event, key, int(time or record.time))):
                    self._erased.add((name, int(time or 0)))
                label = self._events.read_label(event.pop(self._settings.label, None))
                content = label, _fingerprint(event)
                if not retracts:
                    join = self._joins[name].setdefault(int(time or 0), _Join())
                    join.standing.append(content)
                    join.is_given = True
                    continue
                known = self._joins.get(name, {})
                joins = [join for at, join in known.items() if not time or at == int(time)]
                if holder := next((j for j in joins if content in j.standing), None):
                    holder.standing.remove(content)
                if (UNDOES_HEADER, record.header(UNDOES_HEADER)) == UNDOES_LATEST:
                    for join in joins:
                        join.is_given = False

    def _read_predictions(self) -> None:
        for _, entry in self._inputs("predictions"):
            assert isinstance(entry, ServedEvent)
            self._served[_name_of(entry)].append((entry.time, _fingerprint(entry.fields)))

    def _read_labels(self, refused: set[tuple[str, str]]) -> None:
        window = 1000 * self._settings.joiner.window
        for record, late in self._inputs("labels"):
            assert isinstance(late, LateLabel)
            name = _name_of(late)
            served = self._served.get(name)
            if not served or (str(record.partition), str(record.offset)) in refused:
                continue
            if (name, late.time) in self._erased:
                continue
            if abs(late.time - served[0][0]) > window:  # so the window was wider at the time
                self._unsettled.add(name)
            if name not in self._latest or self._latest[name][0] < late.rank:
                self._latest[name] = late.rank, late.label

    def _check_events(self) -> None:
        for name, joins in self._joins.items():
            for time, join in joins.items():
                if (name, time) in self._erased:
                    continue
                served = [fields for at, fields in self._served.get(name, ()) if at == time]
                if not served:
                    topic = self._settings.topic("predictions")
                    self._findings.skip(f"The joins of events that are not in {topic}.")
                    continue
                self._findings.checked["joined events traced"] += 1
                if (times := len(join.standing)) > 1:
                    self._fault("duplicate join", name, f"is learned {times} times")
                # Another model's joiner may have written it, with other attributes.
                names = {fields.names for fields in served}
                comparable = (fields for _, fields in join.standing if fields.names in names)
                if any(fields not in served for fields in comparable):
                    self._fault("wrong join", name, "differs from the event that was served")

    def _check_labels(self) -> None:
        missing, unexplained, by_default = [], [], 0
        default = self._settings.joiner.default_label
        if default is not None:
            default = self._events.read_label(default)
        for name, served in self._served.items():
            if all((name, time) in self._erased for time, _ in served):
                continue
            if len({time for time, _ in served}) > 1:
                self._findings.skip("The labels of ids that were scored at several times.")
            elif name not in self._unsettled:
                join = self._joins.get(name, {}).get(served[0][0], _Join())
                _, latest = self._latest.get(name, (None, None))
                if latest is not None and not join.is_given:
                    missing.append(name)
                for label in {label for label, _ in join.standing} - {latest}:
                    by_default += label == default
                    if label != default or latest is not None:
                        unexplained.append((name, label, latest))
        self._report_wrong(unexplained, by_default, default)
        self._report_missing(missing)

    def _report_wrong(
        self, unexplained: list[tuple[_Name, str, str | None]], by_default: int, default: object
    ) -> None:
        """Report learned labels that are not their event's latest label.

        The default may have changed, and `--start` may have passed over a label. So a label that
        could be a default is wrong only if there are more of those than the joiners gave.
        """
        claimed = by_default + sum(label != default and not new for _, label, new in unexplained)
        too_many = claimed > read_checkpoints(self._cluster, self._settings).served().defaulted
        for name, label, latest in unexplained:
            if too_many or (latest is not None and label != default):
                truth = "it has no label" if latest is None else f"its label is {quoted(latest)}"
                self._fault("wrong join", name, f"is learned as {quoted(label)}, but {truth}")

    def _report_missing(self, missing: list[_Name]) -> None:
        served = self._checkpoints.served()
        given = {(n, at) for n, joins in self._joins.items() for at in joins if joins[at].is_given}
        due = served.labelled + served.defaulted - (served.only_graded or 0)
        if len(given | self._held_back) < due:
            for name in missing:
                self._fault("missing join", name, "has a label, but was not passed on")
        elif missing:
            self._findings.skip(
                f"{len(missing):,} events have a label and were not passed on, as happens with "
                '--start or joiner.learn = "never".'
            )

    def _inputs(self, role: str) -> Iterator[tuple[Record, Entry]]:
        now = now_in_ms()
        for record in self._scan(role):
            try:
                entry = None if record.value is None else self._intake.read(record, now)
            except BadEvent:
                continue
            if entry:
                read = self._checkpoints.get((role, record.partition))
                if not read or record.offset >= read.offset:
                    self._unsettled.add(_name_of(entry))
                if not self._sieve.kept([record]):
                    self._erased.add((_name_of(entry), entry.time))
                yield record, entry

    def _is_whole(self, role: str, what: str) -> bool:
        topic = self._settings.topic(role)
        firsts = self._cluster.offsets(self._cluster.partitions([topic]), "first")
        is_trimmed = any(firsts.values())
        if is_trimmed or (firsts and "compact" in self._cluster.config(topic)["cleanup.policy"]):
            self._findings.skip(f"{topic} does not keep every record, so {what} cannot be traced.")
            return False
        return True

    def _scan(self, role: str) -> Iterator[Record]:
        partitions = self._cluster.partitions([self._settings.topic(role)])
        return scan(self._cluster, self._cluster.offsets(partitions, "first"))

    def _fault(self, kind: str, name: _Name, what: str) -> None:
        whose = f" of the tenant {quoted(name[0])}" if name[0] else ""
        self._findings.fault(kind, f"the event with the id {quoted(name[1])}{whose} {what}")


def _name_of(entry: Entry) -> _Name:
    return entry.tenant, entry.id


def _fingerprint(fields: Mapping[str, Any]) -> _Fingerprint:
    names = sorted(fields)
    values = encode({name: fields[name] for name in names})
    return _Fingerprint(hash(tuple(names)), zlib.crc32(values))
