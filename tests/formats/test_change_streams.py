"""Debezium's placeholders, flattened topics, long keys, times and MongoDB's documents."""

import base64
import json

import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb.common.records import Record
from stream_nb.formats.events.envelopes import ENVELOPES
from stream_nb.formats.events.parser import BatchParser
from stream_nb.formats.events.source import EventSource
from stream_nb.model.schema import Schema
from tests.formats.test_envelopes import TABLE, change, counts_of, reasons, row, service

GAP = "__debezium_unavailable_value"
FIRST = row(1, "free", "a")
ORACLE = {"source": {"connector": "oracle"}}


def check(changes, rows, refused=(), envelope="debezium", **more):
    driver = service(envelope, **more)
    assert reasons(driver.run(Trainer, changes, time=10**12)) == list(refused)
    assert driver.store().model.counts == counts_of(rows, **more)


@pytest.mark.parametrize("gap", [GAP, [GAP], base64.b64encode(GAP.encode()).decode()])
def test_an_unchanged_value_that_before_lacks_is_counted_once(gap):
    new = row(1, "free", "b")
    check([change("c", after=FIRST), change("u", row(1, gap, "a"), new)], [new])


@pytest.mark.parametrize(
    ("event", "refused"),
    [
        (change("u", row(1, GAP, "a"), row(1, GAP, "b")), True),
        (change("u", row(1, GAP, "a"), row(1, "pro", "a")) | ORACLE, True),
        (change("u", row(1, GAP, "a"), row(1, None, "a")) | ORACLE, True),
        (change("d", row(1, GAP, "a")), True),
        (change("u", row(1, GAP, "a"), row(2, GAP, "a")), False),
        (change("d", row(2, GAP, None)), False),
    ],
)
def test_a_value_that_neither_side_gives_changes_nothing(event, refused):
    check([change("c", after=FIRST), event], [FIRST], ["incomplete-before"] * refused)


def test_a_placeholder_is_missing_in_a_new_row_and_harmless_in_an_unused_column():
    check([change("c", after=row(1, GAP, "a"))], [row(1, None, "a")])
    old, new = FIRST | {"note": GAP}, row(1, "pro", "b") | {"note": GAP}
    check([change("c", after=FIRST), change("u", old, new) | ORACLE], [new])


@pytest.mark.parametrize("mark", [{"__deleted": "true"}, {"__deleted": True}, {"__op": "d"}])
def test_a_flattened_delete_is_taken_back_or_refused(mark):
    other = row(2, "pro", "b")
    changes = [FIRST | {"__deleted": "false"}, b"junk", FIRST | mark, other]
    check(changes, [other], ["not-json"])
    for envelope in (None, "connect"):
        check(changes, [FIRST, other], ["not-json", "bad-envelope"], envelope)
    assert len(service().run(Scorer, changes).outputs) == 2


def test_a_flattened_change_without_its_old_row_is_refused():
    changes = [FIRST, FIRST | {"__op": "u"}, row(1, "", 0, 0) | {"__deleted": "true"}]
    check(changes, [FIRST], ["incomplete-before"] * 2)


@pytest.mark.parametrize("rest", [{}, {"plan": None, "spend": None, "y": None}])
def test_a_delete_with_only_a_key_of_two_columns_is_refused(rest):
    deleted = change("d", {"shop": "x", "id": 1} | rest)
    check([change("c", after=FIRST), deleted], [FIRST], ["incomplete-before"])


def test_the_records_key_tells_a_long_key_among_filler():
    value = json.dumps(change("d", row(1, "", 0, 0) | {"shop": "x"})).encode()
    record = Record("t", 0, 0, 0, b'{"shop": "x", "id": 1}', value, None)
    source = EventSource(envelope=ENVELOPES["debezium"])
    ((_, error),) = BatchParser(Schema(**TABLE), None, True, source).parse([record]).bad
    assert error.reason == "incomplete-before"


@pytest.mark.parametrize(
    ("raw", "plain"), [("infinity", None), ("-infinity", None), ("2024-01-01Z", "2024-01-01")]
)
def test_times_as_text(raw, plain):
    one, two = row(1, raw, "a"), row(2, raw, "b")
    changes = [change("c", after=one), change("c", after=two), change("d", two)]
    check(changes, [row(1, plain, "a")], attributes={"plan": "time", "spend": "number"})


def test_mongodb():
    waiting = {"_id": {"$oid": "5f"}, "plan": "free", "spend": {"$numberLong": "1"}}
    waiting, first, second = (json.dumps(waiting | y) for y in ({}, {"y": "a"}, {"y": "b"}))
    changes = [
        *(change("c", after=waiting), change("u", waiting, first)),
        *(change("r", after=second), change("d", second), change("d", waiting)),
        *(change("u", None, second), change("u") | {"source": {"connector": "mongodb"}}),
        change("c", after="[1]"),
    ]
    check(changes, [FIRST], ["incomplete-before", "incomplete-before", "bad-envelope"])
