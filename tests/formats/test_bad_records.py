"""A bad record is refused as it would be alone, and costs its batch little."""

import json
import sys
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs.framed import Framed
from stream_nb.formats.events.parser import BatchParser
from stream_nb.formats.events.source import EventSource
from stream_nb.service.labelled_log import LabelledParser
from stream_nb.service.settings import Settings

ATTRIBUTES = {"colour": "category", "size": "number", "weight": "number"}
SCHEMA = Settings(label="y", attributes=ATTRIBUTES).model_schema
TIMED = Settings(label="y", attributes=ATTRIBUTES, half_life="1d", time="t").model_schema
FRAMED = Framed(schemas=Mock())
GOOD = {"id": 1, "colour": "red", "size": 1.5, "weight": 2, "y": "a", "t": 10**9}
BAD = {
    "not JSON": b"{",
    "not UTF-8": b'{"other": "\xff"}',
    "framed": b"\x00",
    "too large": GOOD | {"other": "x" * 2**19},
    "no object": [],
    "no attributes": {"y": "a", "t": 10**9},
    "no label": GOOD | {"y": None},
    "one bad value": GOOD | {"size": "big"},
    "all bad values": {name: [] for name in GOOD},
    "bad id": GOOD | {"id": {}},
}


def as_records(values, keys=None):
    values = [v if isinstance(v, bytes) else json.dumps(v).encode() for v in values]
    return [Record("", 0, at, 10**12, keys and keys[at], v) for at, v in enumerate(values)]


def python_calls(function, *arguments):
    events = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    try:
        return function(*arguments), events.count("call")
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("bad", BAD.values(), ids=BAD)
@pytest.mark.parametrize("source", [EventSource(), EventSource(FRAMED)], ids=["json", "mix"])
def test_one_bad_record_does_not_have_the_others_read_one_by_one(bad, source):
    parser = BatchParser(SCHEMA, "id", labeled=True, source=source)
    _, usual = python_calls(parser.parse, as_records([GOOD] * 2000))
    parsed, calls = python_calls(parser.parse, as_records([GOOD] * 10 + [bad] + [GOOD] * 1989))
    assert (parsed.batch.size, [record.offset for record, _ in parsed.bad]) == (1999, [10])
    assert calls - usual < 1000


def test_records_that_are_no_objects_do_not_hide_one_that_nests_too_deep():
    deep = b'{"size": 1, "other": ' + b"[" * 250 + b"]" * 250 + b"}"
    parsed = BatchParser(SCHEMA).parse(as_records([GOOD] * 400 + [b"1"] * 200 + [deep]))
    assert (parsed.batch.size, parsed.bad[-1][1].reason) == (400, "not-json")


ODD = [GOOD | {"t": "never"}, GOOD | {"size": float("nan")}, GOOD | {"size": 7, "y": "b"}]
runs = st.tuples(
    st.sampled_from([*BAD.values(), *ODD]), st.sampled_from([b"k", b"\xff"]), st.integers(0, 40)
)


@settings(max_examples=60)
@given(st.lists(runs, max_size=5), st.sampled_from(["id", "@key"]), st.booleans())
def test_a_batch_gives_what_its_records_give_one_by_one(runs, id_field, transforms):
    values, keys = [], []
    for value, key, good in runs:
        values += [value] + [GOOD | {"weight": len(values) + n} for n in range(good)]
        keys += [key] + [b"%d" % n for n in range(good)]
    source = EventSource(transform=dict if transforms else None)
    parser = BatchParser(TIMED, id_field, labeled=True, source=source)
    records, reader, usable, refused = as_records(values, keys), parser.reader, [], []
    for record in records:
        try:
            ((event, _),) = source.read(record, reader)
            reader.check(event, record)
            read = reader.values(event), reader.label(event), reader.time(event, record)
            usable.append((record, event[id_field], event["weight"], *read))
        except BadEvent as error:
            refused.append((record.offset, error.reason, str(error)))

    parsed = parser.parse(records)
    batch, rows = parsed.batch, map(parsed.batch.values, range(parsed.batch.size))
    columns = parsed.records, parsed.ids, parsed.raw["weight"], rows, batch.labels, batch.times
    assert list(zip(*columns, strict=True)) == usable
    assert [(record.offset, why.reason, str(why)) for record, why in parsed.bad] == refused


@pytest.mark.parametrize("transform", [None, dict], ids=["by column", "one by one"])
def test_a_deleted_row_is_refused_though_its_mark_is_kept(transform):
    parser = BatchParser(SCHEMA, source=EventSource(transform=transform), keep=["__op"])
    parsed = parser.parse(as_records([GOOD | {"__op": "c"}, GOOD | {"__op": "d"}]))
    assert list(parsed.kept["__op"]) == ["c"]
    assert [(record.offset, why.reason) for record, why in parsed.bad] == [(1, "bad-envelope")]


def test_a_mark_that_the_model_learns_from_deletes_nothing():
    schema = Settings(label="y", attributes={"__op": "category"}).model_schema
    parsed = BatchParser(schema).parse(as_records([{"__op": "d"}]))
    assert (parsed.batch.columns, parsed.bad) == ({"__op": ["d"]}, [])


def test_a_row_keeps_its_time_if_the_model_learns_from_its_mark():
    settings = Settings(label="y", attributes={"__op": "category"}, half_life="1d", time="t")
    parser = LabelledParser(settings, settings.model_schema)
    records = as_records([GOOD | {"__op": "d"}])
    assert parser.times(records) == list(parser.parse(records).batch.times) == [GOOD["t"]]
