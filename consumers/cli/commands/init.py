"""`init`: a commented configuration for a file."""

import logging
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.events import Event
from stream_nb.formats.reader import EventReader
from stream_nb.model.attributes import to_setting
from stream_nb.model.schema import Schema
from stream_nb.offline.files.header import Columns
from stream_nb.offline.trial.proposal import Proposal, propose
from stream_nb.offline.trial.sample import Sample, take_sample

from ..terminal import safe
from ..views.toml import assignment
from .file_input import BadRows, data_file

log = logging.getLogger(__name__)

_MOST_CLASSES_LISTED = 30


def run(args: Namespace) -> int:
    file, schema = data_file(args, args.file), Schema(label=args.label)
    reader, bad = EventReader(schema), BadRows(file)
    classes: set[str] = set()

    def labelled(event: Event) -> tuple[Event, str]:
        classes.add(label := reader.label(event))
        if len(classes) > schema.limits.classes:
            raise StreamNBError(
                f"{args.label!r} has over {schema.limits.classes:,} values, so it is no class. "
                "Choose another --label, or group its values."
            )
        return event, label

    rows = bad.skip(file.rows(Columns([args.label], exploring=True)), labelled)
    sample = take_sample(((row.number, *example) for row, example in rows), args.label)
    if not sample.rows:
        raise StreamNBError(f"No row of {file} has the label {args.label!r}. Check --label.")
    proposal = propose(sample)
    if not proposal.attributes:
        reasons = "; ".join(f"{name}: {why}" for name, why in proposal.left_out.items())
        raise StreamNBError(f"No column of {file} can be an attribute ({reasons}).")

    for line in _lines(args, sample, proposal):
        print(safe(line))
    for warning in proposal.warnings:
        log.warning("%s", warning)
    if len(sample.classes) == 1:
        log.warning("Every row has the same label, so there is nothing to tell apart.")
    if bad.count:
        log.warning("%d bad rows were left out of the sample.", bad.count)
    return 0


def _lines(args: Namespace, sample: Sample, proposal: Proposal) -> Iterator[str]:
    stem = Path(args.file).name.partition(".")[0]
    name = args.name or re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:100] or "stream-nb"
    yield f"# From {len(sample.labels):,} of {sample.rows:,} rows. Save this as stream-nb.toml."
    yield assignment("name", name)
    yield assignment("label", args.label)
    if len(sample.classes) <= _MOST_CLASSES_LISTED:
        classes = sorted(sample.classes)
        shares = ", ".join(f"{sample.classes[label] / sample.rows:.1%}" for label in classes)
        yield f"# {assignment('classes', classes)}  # {shares}; declare them to refuse others"
    else:
        yield f"# It has {len(sample.classes):,} classes."
    if proposal.id:
        yield assignment("id", proposal.id)
    else:
        yield '# id = "id"  # no column is an id, so `replay` makes one up for each row'
    yield ""
    yield "[attributes]"
    if any(getattr(attribute, "range", None) for attribute in proposal.attributes.values()):
        yield "# A number outside its range counts as missing."
    for column, attribute in proposal.attributes.items():
        yield f"{assignment(column, to_setting(attribute))}  # {proposal.notes[column]}"
    if proposal.left_out:
        yield from ("", "# Left out:")
        yield from (f"#   {column}: {why}" for column, why in proposal.left_out.items())
