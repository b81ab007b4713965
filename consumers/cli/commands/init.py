"""`init` tries settings on a file or a topic, and prints the best as a commented configuration."""

import logging
import re
from argparse import Namespace
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from stream_nb.common.errors import BadEvent, StreamNBError, quoted, summarize
from stream_nb.common.times import has_unit, read_time
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import KEY
from stream_nb.model.attributes import Category
from stream_nb.model.schema import Limits, Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.files.header import Columns
from stream_nb.offline.trial.labels import label_warnings
from stream_nb.offline.trial.proposal import Proposal, propose
from stream_nb.offline.trial.sample import Runs, Sample, take_sample
from stream_nb.offline.trial.search import FEWEST_EXAMPLES, Found, Search
from stream_nb.offline.trial.tenancy import Tenancy
from stream_nb.offline.trial.trials import Examples, run_trial
from stream_nb.operations.sample_topic import read_latest
from stream_nb.service.configuration import load_connection
from stream_nb.transport.cluster import Cluster

from ..terminal import print_lines
from ..views.comparison import run_search
from ..views.configuration import (
    NOTHING_BEATS_THE_MAJORITY,
    RESTS_ON_INSTANT_LABELS,
    configuration_lines,
    connection_lines,
)
from . import UsageError
from .file_input import BadRows, Example, data_file, in_time_order

log = logging.getLogger(__name__)

Labelled = tuple[Event, str]
_LIMITS = Limits()
_MOST_UNBROKEN = 20_000  # rows


def run(args: Namespace) -> int:
    if has_unit(args.label_delay) and not args.time:
        raise UsageError("--label-delay needs --time COLUMN, unless it is a number of rows.")
    if args.tenant is not None and args.tenant in ("", args.label, args.time):
        raise UsageError("--tenant must name a column other than the label and the time.")
    return _from_topic(args) if args.topic else _from_file(args)


def _from_file(args: Namespace) -> int:
    file = data_file(args, args.file)
    bad, examples = BadRows(file), _Examples(args, str(file))
    time, tenant = ([name] if name else [] for name in (args.time, args.tenant))
    columns = Columns([args.label, *time, *tenant], exploring=True, guessing=True)
    columns = replace(columns, times=time, verbatim=tenant, label=args.label)
    rows = bad.skip(file.rows(columns), examples.add)
    rows = in_time_order(rows, examples.schema, examples.scoring, file)
    sample = examples.sample((row.number, read.fields, read.label) for row, read in rows)
    name = _name(Path(args.file).name.partition(".")[0])
    _propose(args, name, examples, sample, propose(sample, args.tenant))
    if bad.count:
        log.warning("%d bad rows were left out of the sample.", bad.count)
    return 0


def _from_topic(args: Namespace) -> int:
    settings = load_connection(args.config, bootstrap_servers=args.bootstrap_servers)
    with Cluster(settings.kafka) as cluster:
        latest = read_latest(cluster, settings, args.topic)
    if not latest.events:
        cause = f": {latest.first_fault}" if latest.faults else ""
        raise StreamNBError(f"{args.topic} has no event that can be read{cause}.")
    examples, labelled = _Examples(args, args.topic), []
    # A topic is in the order in which its labels came, which is close enough to that of time.
    for number, event in enumerate(latest.events, 1):
        with suppress(BadEvent):  # a topic may hold events that are yet to be labelled
            labelled.append((number, event, examples.add(event).label))
    sample = examples.sample(labelled)
    proposal = propose(sample, args.tenant, is_file=False)
    proposal.id = proposal.id or (KEY if latest.keys_are_ids else None)
    _propose(args, _name(args.topic.removesuffix(".labeled")), examples, sample, proposal)
    print_lines(connection_lines(settings, args.topic, latest.envelope))
    if latest.faults:
        said = "%d records could not be read. In the first, %s."
        log.warning(said, latest.faults, latest.first_fault)
    return 0


class _Examples:
    """Collects, in one pass over the events, both the sample and the `runs` for the search."""

    def __init__(self, args: Namespace, origin: str) -> None:
        try:
            self.scoring = Scoring(label_delay=args.label_delay)
        except ValidationError as error:
            raise UsageError(f"Cannot use --label-delay: {summarize(error)}.") from None
        schema = Schema(label=args.label, time=args.time, tenant=args.tenant)
        self.schema = schema.for_reading_times() if args.time else schema
        self.origin, self._field, self._reader = origin, args.label, EventReader(self.schema)
        self._classes = defaultdict[str | None, set[str]](set)
        self.runs: Runs[Labelled] | deque[Labelled] = Runs()
        if args.time or args.label_delay:  # A label delay may be longer than a run.
            self.runs = deque(maxlen=_MOST_UNBROKEN)

    def add(self, event: Event) -> Example:
        time = self._reader.time(event)
        label, tenant = self._reader.label(event), self._reader.tenant(event)
        self._classes[tenant].add(label)
        if len(self._classes[tenant]) > _LIMITS.classes:
            whose = f" for the tenant {quoted(tenant)}" if tenant else ""
            raise StreamNBError(
                f"{self._field!r} has over {_LIMITS.classes:,} values{whose}, so it is no class. "
                "Choose another --label, or group its values."
            )
        if len(self._classes) > _LIMITS.tenants:
            raise StreamNBError(
                f"{self.schema.tenant!r} has over {_LIMITS.tenants:,} values, which is the "
                "limit on tenants. Choose another --tenant, or use a part of the rows."
            )
        self.runs.append((event, label))
        return Example(event, label, time, tenant)

    def sample(self, numbered: Iterable[tuple[int, Event, str]]) -> Sample:
        if (sample := take_sample(numbered, self._field)).rows:
            return sample
        lacking = f"No row of {self.origin} has the label {self._field!r}"
        if tenant := self.schema.tenant:
            raise StreamNBError(
                f"{lacking} and a tenant in {tenant!r}. Check --label and --tenant."
            )
        raise StreamNBError(f"{lacking}. Check --label.")


def _propose(
    args: Namespace, name: str, examples: _Examples, sample: Sample, proposal: Proposal
) -> None:
    if not (proposal.attributes or args.plain):
        proposal.attributes = dict(proposal.extras)
    if not proposal.attributes:
        reasons = "; ".join(f"{column}: {why}" for column, why in proposal.left_out.items())
        raise StreamNBError(f"No column of {examples.origin} can be an attribute ({reasons}).")
    # Without --time, a label delay counts rows, and so must the half-life.
    proposal.clock = args.time or (None if args.label_delay else proposal.clock)
    rows, found, tenancy = list(examples.runs), None, None
    if clock := proposal.clock:
        rows.sort(key=lambda row: read_time(field(row[0], clock)))
    if not args.plain and len(rows) >= FEWEST_EXAMPLES:
        found = _search(args, proposal, rows, examples.scoring)
        if args.tenant and len(sample.classes) <= _LIMITS.classes:
            tenancy = _try_as_category(args.tenant, found, rows)
    given = {"tenant": args.tenant, "time": args.time, "label_delay": examples.scoring.label_delay}
    proposal.settings = {name: value for name, value in given.items() if value}
    if args.plain:
        proposal.settings["calibrate"] = False
    print_lines(
        configuration_lines(args.name or name, args.label, sample, proposal, found, tenancy)
    )
    for warning in [*proposal.warnings, *label_warnings(sample.classes)]:
        log.warning("%s", warning)
    if len(sample.classes) == 1:
        log.warning("Every row has the same label, so there is nothing to tell apart.")
    elif found and not found.beats_majority:
        log.warning("%s", NOTHING_BEATS_THE_MAJORITY)
    if found and found.chosen.schema.is_timed and not args.label_delay:
        log.warning("%s", RESTS_ON_INSTANT_LABELS)


def _search(args: Namespace, proposal: Proposal, rows: list[Labelled], scoring: Scoring) -> Found:
    kinds = proposal.attributes
    schema = Schema(label=args.label, attributes=kinds, time=proposal.clock, tenant=args.tenant)
    in_order = bool(proposal.clock or args.label_delay)
    examples = Examples(rows, kinds | proposal.extras, in_order, args.tenant)
    search = Search(schema, scoring, examples, proposal.extras)
    if args.topic and not proposal.clock:
        # A half-life would count rows, which a topic's partitions do not order.
        del search.steps["forgetting"]
    return run_search(search)


def _try_as_category(tenant: str, found: Found, rows: list[Labelled]) -> Tenancy:
    """Tries the chosen settings with one model for all tenants. What it finds is only advice."""
    apart = found.chosen
    kinds = {tenant: Category(), **apart.schema.attributes}
    shared = Schema.model_validate(apart.schema.stored() | {"tenant": None, "attributes": kinds})
    examples = Examples(rows, kinds, in_order=not found.shuffled)
    together = run_trial(shared, apart.scoring, examples)
    if len(apart.result.losses) != len(together.result.losses):
        apart = run_trial(apart.schema, apart.scoring, examples)  # Many classes left fewer rows.
    return Tenancy(apart.result, together.result)


def _name(stem: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:100] or "stream-nb"
