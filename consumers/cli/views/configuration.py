"""Settings as commented TOML, as `init` and `evaluate --compare` print them."""

from collections.abc import Iterator
from textwrap import wrap
from typing import Any

import tomlkit
from pydantic import BaseModel, SecretStr

from stream_nb.common.values import fold
from stream_nb.formats.events.envelopes import EnvelopeName
from stream_nb.model.attributes import to_setting
from stream_nb.offline.trial.proposal import Proposal
from stream_nb.offline.trial.sample import Sample
from stream_nb.offline.trial.search import Found
from stream_nb.offline.trial.tenancy import Tenancy
from stream_nb.offline.trial.trials import Result
from stream_nb.service.settings import Settings

from ..terminal import percent

NOTHING_BEATS_THE_MAJORITY = (
    "Nothing that was tried beats always guessing the majority class. "
    "These columns say too little about the label, or there are too few rows."
)
RESTS_ON_INSTANT_LABELS = (
    "The choice of a half-life rests on instant labels. If yours come late, run init again with "
    "--time and --label-delay."
)
_OTHER_FIGURES = (
    "`evaluate` gives other figures, as it grades the whole file from its first rows on, and fits "
    "the weights more often."
)
_MOST_CLASSES_LISTED = 30
_SETTING_NOTES = {
    "tenant": "each value has its own classes, counts and ids",
    "alpha": "smoothing; the default is 1",
    "calibrate": "whether to learn how far to trust each attribute",
    "trees": "see how attributes act together",
    "model": "count pairs of attributes too",
    "half_life": "forget old events",
    "label_delay": "how long after its event a label comes",
}
_KIND_NOTES = {"set": "lists", "time": "its hour and weekday"}


def configuration_lines(
    name: str,
    label: str,
    sample: Sample,
    proposal: Proposal,
    found: Found | None,
    tenancy: Tenancy | None = None,
) -> Iterator[str]:
    yield f"# From {len(sample.labels):,} of {sample.rows:,} rows. Save this as stream-nb.toml."
    if found:
        yield from _results(found)
    if tenancy:
        yield from _tenancy(tenancy)
    elif found and found.chosen.schema.tenant:
        yield "# One model for all tenants was not tried: it would have too many classes."
        yield ""
    yield assignment("name", name)
    yield assignment("label", label)
    if spellings := sorted(sample.spellings.values()):
        yield f"{assignment('label_spellings', spellings)}  # as in the data; others are allowed"
    if len(sample.classes) <= _MOST_CLASSES_LISTED:
        classes = sorted(sample.classes)
        shares = ", ".join(f"{sample.classes[label] / sample.rows:.1%}" for label in classes)
        spelled = [sample.spellings.get(label, label) for label in classes]
        yield f"# {assignment('classes', spelled)}  # {shares}; declare them to refuse others"
    else:
        yield f"# It has {len(sample.classes):,} classes."
    yield from _id_lines(proposal, sample)
    yield from setting_lines((found.chosen.settings() if found else {}) | proposal.settings)
    if found and found.chosen.schema.is_timed and "label_delay" not in proposal.settings:
        yield from _comment(RESTS_ON_INSTANT_LABELS)

    attributes = found.chosen.schema.attributes if found else proposal.attributes
    yield from ("", "[attributes]")
    if any(getattr(attribute, "notes", None) for attribute in attributes.values()):
        yield '# With notes = "missing", text in place of a number or a time counts as missing.'
    for column, attribute in attributes.items():
        note = _KIND_NOTES.get(attribute.kind) or proposal.notes[column]
        yield f"{assignment(column, to_setting(attribute))}  # {note}"
    if left_out := {name: why for name, why in proposal.left_out.items() if name not in attributes}:
        yield from ("", "# Left out:")
        for column, why in left_out.items():
            tried = found and column in proposal.extras
            yield f"#   {column}: {why}" + (", and using it did harm" if tried else "")


def _id_lines(proposal: Proposal, sample: Sample) -> Iterator[str]:
    if proposal.id:
        yield assignment("id", proposal.id)
        return
    for column in proposal.false_ids[:1]:
        yield f"# {column!r} is not the id, as its values may recur in this file or the next."
        yield "# If no two events ever share one, name it here."
    note = "# no column is an id, so `replay` makes one up for each row"
    if "id" not in map(fold, proposal.false_ids):
        yield f'# id = "id"  {note}'
        return
    # Without the setting, that column would be the id.
    unused, names = "event_id", {fold(column.name) for column in sample.columns}
    while unused in names:
        unused += "_"
    yield f"{assignment('id', unused)}  {note}"


def setting_lines(settings: dict[str, object]) -> Iterator[str]:
    for key, value in settings.items():
        note = _SETTING_NOTES.get(key)
        yield assignment(key, value) + (f"  # {note}" if note else "")


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(text, 78)]


def _line(name: str, result: Result) -> str:
    return f"#   {name:<20}{result.loss:>8.3f}{percent(result.accuracy):>10}"


def _tenancy(tenancy: Tenancy) -> Iterator[str]:
    graded = len(tenancy.as_tenant.losses)
    yield f"# The tenants are kept apart. Against one model for all, on {graded:,} rows:"
    yield f"#   {'':<20}log loss  accuracy"
    yield _line("kept apart", tenancy.as_tenant)
    yield _line("one model for all", tenancy.as_category)
    if not tenancy.favours_tenants:
        yield "# One model does better, but would tell each tenant of the others' data and classes,"
        yield "# and could not erase one. If neither matters, run init again without --tenant."
    yield ""


def _results(found: Found) -> Iterator[str]:
    graded = len(found.chosen.result.losses)
    yield "#"
    yield f"# Of {len(found.trials)} settings tried, on {graded:,} rows not yet learned:"
    yield f"#   {'':<20}log loss  accuracy"
    yield _line("these settings", found.chosen.result)
    yield _line("plain Naive Bayes", found.plain.result)
    yield _line("the majority class", found.plain.majority)
    yield from _comment(_OTHER_FIGURES)
    if found.shuffled:
        yield "# The file is sorted by its label, so the rows were shuffled for this."
    if not found.beats_majority:
        yield from _comment(NOTHING_BEATS_THE_MAJORITY)
    yield ""


def connection_lines(
    settings: Settings, topic: str, envelope: EnvelopeName | None
) -> Iterator[str]:
    yield from ("", "[topics]", assignment("labeled", topic))
    yield f"# {assignment('unlabeled', topic)}  # to score the new events of this topic too"
    yield from _table("input", settings.input.model_copy(update={"envelope": envelope}))
    yield from _table("registry", settings.registry)
    yield from _table("kafka", settings.kafka)


def _table(name: str, settings: BaseModel) -> Iterator[str]:
    if given := settings.model_dump(mode="json", exclude_defaults=True):
        yield from ("", f"[{name}]")
    for key, value in given.items():
        if isinstance(getattr(settings, key), SecretStr | dict):
            yield f"# {key} is not printed, as it may be secret. Give it as you did to `init`."
        else:
            yield assignment(key, value)


def assignment(key: str, value: Any) -> str:
    """One line of TOML.

    >>> print(assignment("net weight", {"bins": (1.0, 2.5), "kind": "number"}))
    "net weight" = {kind = "number", bins = [1, 2.5]}
    """
    return tomlkit.dumps({key: _readable(value)}).rstrip("\n")


def _readable(value: Any) -> Any:
    """Prepare a value for TOML: tables go inline with `kind` first, and 2.0 becomes 2."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        for key in sorted(value, key=lambda key: (key != "kind", key)):
            table[key] = _readable(value[key])
        return table
    if isinstance(value, list | tuple):
        return list(map(_readable, value))
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value) if whole else value
