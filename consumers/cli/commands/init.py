"""`init`: tries settings on a file, and prints the best as a commented configuration."""

import logging
import re
from argparse import Namespace
from pathlib import Path

from stream_nb.common.errors import StreamNBError
from stream_nb.common.times import ROW_NUMBER
from stream_nb.formats.events import Event
from stream_nb.formats.reader import EventReader
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile
from stream_nb.offline.trial.examples import Examples, Runs
from stream_nb.offline.trial.proposal import Proposal, propose
from stream_nb.offline.trial.sample import Sample, take_sample
from stream_nb.offline.trial.search import FEWEST_EXAMPLES, Found, Search

from ..terminal import safe
from ..views.proposal import NOTHING_BEATS_THE_MAJORITY, configuration_lines
from .file_input import BadRows, data_file
from .searching import run_search

log = logging.getLogger(__name__)

Labelled = tuple[Event, str]


def run(args: Namespace) -> int:
    file = data_file(args, args.file)
    bad, runs = BadRows(file), Runs[Labelled]()
    sample = _sample(file, args.label, bad, runs)
    proposal = propose(sample)
    if not (proposal.attributes or args.plain):
        proposal.attributes = dict(proposal.extras)
    if not proposal.attributes:
        reasons = "; ".join(f"{name}: {why}" for name, why in proposal.left_out.items())
        raise StreamNBError(f"No column of {file} can be an attribute ({reasons}).")
    found = None if args.plain else _search(args.label, proposal, runs.rows())

    stem = Path(args.file).name.partition(".")[0]
    name = args.name or re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:100] or "stream-nb"
    for line in configuration_lines(name, args.label, sample, proposal, found):
        print(safe(line))
    for warning in proposal.warnings:
        log.warning("%s", warning)
    if len(sample.classes) == 1:
        log.warning("Every row has the same label, so there is nothing to tell apart.")
    elif found and not found.beats_majority:
        log.warning("%s", NOTHING_BEATS_THE_MAJORITY)
    if found and found.chosen.schema.time == ROW_NUMBER:
        log.warning(
            "The half-life counts rows. Before you send live events, see the comment on it."
        )
    if bad.count:
        log.warning("%d bad rows were left out of the sample.", bad.count)
    return 0


def _sample(file: DataFile, label_field: str, bad: BadRows, runs: Runs[Labelled]) -> Sample:
    """Reads the file once, for the sample and for the `runs`."""
    schema = Schema(label=label_field)
    reader, classes = EventReader(schema), set[str]()

    def labelled(event: Event) -> Labelled:
        classes.add(label := reader.label(event))
        if len(classes) > schema.limits.classes:
            raise StreamNBError(
                f"{label_field!r} has over {schema.limits.classes:,} values, so it is no class. "
                "Choose another --label, or group its values."
            )
        runs.add((event, label))
        return event, label

    rows = bad.skip(file.rows(Columns([label_field], exploring=True)), labelled)
    sample = take_sample(((row.number, *example) for row, example in rows), label_field)
    if not sample.rows:
        raise StreamNBError(f"No row of {file} has the label {label_field!r}. Check --label.")
    return sample


def _search(label_field: str, proposal: Proposal, rows: list[Labelled]) -> Found | None:
    if len(rows) < FEWEST_EXAMPLES:
        return None
    schema = Schema(label=label_field, attributes=proposal.attributes, time=proposal.clock)
    examples = Examples(rows, proposal.attributes | proposal.extras)
    return run_search(Search(schema, Scoring(), examples, proposal.extras))
