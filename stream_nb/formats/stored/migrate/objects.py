"""Pickles of 1.0 to 1.2 held the model's own objects. They are read as the export of their day."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from stream_nb.common.arrays import Numbering
from stream_nb.formats.stored.migrate import OldExport, from_old_export, relics
from stream_nb.formats.stored.migrate.rows import AND, OldCounts, OldTable
from stream_nb.formats.stored.migrate.weights import OldWeights
from stream_nb.formats.stored.weights import StoredSample, store_sample
from stream_nb.model.attributes import Attribute, Text, from_setting
from stream_nb.model.sample import Sample
from stream_nb.model.schema import Schema
from stream_nb.model.vocabulary import Pair

relics.install()

_INTERNALS = {"_bag", "_lock", "_model", "_paths", "_reader", "_service", "_warned"}
_PAIR_VALUES, _PAIR_CLASSES = 2**22, 2**18  # A pair's key had two values and a class as digits.
Fields = Mapping[str, Any]
Cell = tuple[str, Any, Any, int]
"""A table's title, a row's name, a class and an amount."""


def pickled_state(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a pickled classifier as it is pickled today."""
    if "_model" not in state:
        return state
    model = vars(state["_model"])
    schema = _schema(vars(model["schema"]), model["attributes"])
    scoring = {"calibrate": state.get("calibrate", False)}
    old = OldExport(3, schema, scoring, _counts(vars(model["counts"])), _weights(model))
    export = from_old_export(old)
    settings = {name: value for name, value in state.items() if name not in _INTERNALS}
    if declared := settings.get("attributes"):
        settings["attributes"] = _with_tokenizers(declared, export["schema"]["attributes"])
    return {
        "settings": settings | scoring,
        "model": {
            "export": export,
            "declared": list(vars(model["schema"])["attributes"]),
            "sample": _sample(model.get("sample"), Schema.from_stored(schema)),
        },
    }


def _with_tokenizers(declared: Fields, stored: Fields) -> Fields:
    """Each text names its tokenizer, so that a clone can still be merged with the model."""
    texts = [name for name in declared if isinstance(from_setting(stored[name]), Text)]
    return {**declared, **{name: stored[name] for name in texts}}


def _schema(old: Fields, attributes: Fields) -> dict[str, Any]:
    settings = {name: old[name] for name in Schema.model_fields if name in old}
    kinds = {name: _kind(attribute) for name, attribute in attributes.items()}
    return settings | {"attributes": kinds, "limits": vars(old["limits"])}


def _kind(attribute: Any) -> Attribute | Fields:
    if isinstance(attribute, Attribute):
        return attribute
    return {name: old for name, old in vars(attribute).items() if name in ("kind", "range", "bins")}


def _weights(model: Fields) -> OldWeights | None:
    owner = vars(model["calibration"]) if "calibration" in model else model
    if "weights" not in owner:
        return None
    old = vars(owner["weights"])
    covered = old.get("coverage")
    return {
        "id": old["id"],
        "events": old["events"],
        "terms": old["terms"],
        "biases": list(old["biases"].items()),
        "legacy": old.get("legacy", True),
        "coverage": (list(covered[0].items()), covered[1]) if covered else None,
    }


def _sample(old: Any, schema: Schema) -> StoredSample:
    sample = Sample(schema)
    if old is not None:
        sample.classes, sample.retractions, sample.blur = old.classes, old.retractions, old.blur
        for stratum in old.strata.values():
            sample.hold(stratum.items())
    return store_sample(sample)


def _counts(old: Fields) -> OldCounts:
    if "tenants" in old:
        return OldCounts(tenants={name: _counts(vars(own)) for name, own in old["tenants"].items()})
    places, tables = Numbering(), defaultdict[str, OldTable](lambda: OldTable({}))
    classes = [part for label, events in old["classes"].items() for part in (places[label], events)]
    for name, table in old["tables"].items():
        for title, row, label, amount in _cells(name, vars(table)):
            tables[title].rows.setdefault(row, []).extend((places[label], amount))
        for pair, values in getattr(table, "refused", {}).items():
            tables[Pair(*pair).name].over_limit = values
        if table.over_limit and not hasattr(table, "refused"):
            tables[name].over_limit = table.over_limit
    eras = {str(era): _counts(vars(own)) for era, own in old.get("eras", {}).items()}
    times = list(old.get("times", {}).items())
    return OldCounts(list(places), classes, old["classes_full"], tables, eras, times)


def _cells(title: str, table: Fields) -> Iterator[Cell]:
    rows: Fields = table.get("rows") or table.get("_rows") or {}
    for name, row in rows.items():
        if isinstance(row, dict):  # A table of pairs has only its sizes here.
            yield from ((title, name, label, amount) for label, amount in row.items())
    for label, sums in table.get("_sums", {}).items():
        if "_floats" in table:  # They are of vectors.
            events, squares, totals = sums
            named = {str(dimension): total for dimension, total in enumerate(totals)}
        else:
            events, total, squares = sums
            named = {"sum": total}
        for name, amount in ({"n": events, "squares": squares} | named).items():
            yield title, name, label, int(amount)
    if "_counts" in table:
        yield from _pair_cells(table)


def _pair_cells(table: Fields) -> Iterator[Cell]:
    values, labels, counts = list(table["_values"]), list(table["_labels"]), table["_counts"]
    for key, amount in zip(counts._keys[:-1].tolist(), counts._amounts.tolist()):
        row, label = divmod(key, _PAIR_CLASSES)
        (first, one), (second, other) = (values[at] for at in divmod(row, _PAIR_VALUES))
        yield Pair(first, second).name, f"{one or ''}{AND}{other or ''}", labels[label], amount
