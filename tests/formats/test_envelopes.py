"""Debezium's and Connect's envelopes, through the real trainer and scorer."""

import json
import random

import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb.common.errors import StreamNBError
from stream_nb.service.configuration import layer_settings
from tests.support.driver import Driver
from tests.support.models import Comparable

TABLE = {"label": "y", "attributes": {"plan": "category", "spend": "number"}}


def service(envelope="debezium", **more):
    return Driver(layer_settings(TABLE | {"input": {"envelope": envelope}} | more, {}, ""))


def change(op, before=None, after=None):
    return {"op": op, "before": before, "after": after, "source": {"table": "t"}, "ts_ms": 1}


def row(number, plan, y, spend=1):
    return {"id": number, "plan": plan, "spend": spend, "y": y}


def counts_of(rows, **more):
    (plain := service(None, **more)).run(Trainer, rows, time=10**12)
    return Comparable(plain.store().model.counts)


def reasons(outcome):
    return [error.reason for _, error in outcome.rejected]


def test_creates_an_update_and_a_delete_leave_one_event():
    first, second, updated = row(1, "free", "a"), row(2, "pro", "b"), row(1, "free", "b")
    changes = [
        change("c", after=first),
        change("r", after=second),
        change("u", first, updated),
        change("d", second),
    ]
    assert not reasons((driver := service()).run(Trainer, changes))
    assert driver.store().model.counts == counts_of([updated])


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"model": "aode", "half_life": 9, "time": "spend"}])
def test_the_model_equals_the_usable_rows_of_the_table(more):
    chance, table, driver, seen = random.Random(0), {}, service(**more), set()
    for _ in range(30):
        changes = []
        for number in chance.choices(range(12), k=10):
            label, spend = chance.choice(["a", "b", None]), chance.choice([1, 2, 3, "oops"])
            after = row(number, chance.choice(["free", "pro", None]), label, spend)
            if number not in table:
                changes.append(change("c", after=table.setdefault(number, after)))
            elif chance.random() < 0.2:
                changes.append(change("d", table.pop(number)))
            else:
                changes.append(change("u", table[number], after))
                table[number] = after
        seen.update(reasons(driver.run(Trainer, changes, time=10**12)))
        usable = [r for r in table.values() if r["y"] and r["spend"] != "oops"]
        assert driver.store().model.counts == counts_of(usable, **more)
    assert seen == {"bad-time" if more else "bad-value"}


def test_a_row_waits_for_its_label_and_an_idle_update_is_not_graded():
    waiting, labelled = row(1, "free", None), row(1, "free", "a")
    driver = service()
    changes = [change("c", after=waiting), change("u", waiting, labelled)]
    outcome = driver.run(Trainer, [*changes, change("u", labelled, labelled | {"id": 2})])
    assert (outcome.skipped, reasons(outcome)) == (2, [])
    assert driver.store().model.counts.classes == {"a": 1}
    assert driver.store().quality.total.graded == 0


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (change("u", None, row(1, "pro", "b")), "incomplete-before"),
        (change("u", {"id": 1}, row(1, "pro", "b")), "incomplete-before"),
        (change("d"), "incomplete-before"),
        (change("d", {"id": 1}), "incomplete-before"),
        (change("d", row(1, None, None, None)), "incomplete-before"),
        (change("d", row(1, "", 0, 0)), "incomplete-before"),
        (change("t"), "truncated-table"),
        (change("c"), "bad-envelope"),
        (change("c", after=[1]), "bad-envelope"),
        (change("c", after={"id": 2, "plan": "pro"}), "no-label"),
    ],
)
def test_a_change_that_cannot_be_followed_changes_nothing(event, reason):
    driver, first = service(), row(1, "free", "0")
    outcome = driver.run(Trainer, [change("c", after=first), event])
    assert reasons(outcome) == [reason]
    assert ("REPLICA IDENTITY FULL" in str(outcome.rejected[0][1])) == ("before" in reason)
    assert driver.store().model.counts == counts_of([first])


def test_a_large_value_that_an_update_left_out_is_kept():
    first, driver = row(1, "free", "a"), service()
    updated = row(1, "__debezium_unavailable_value", "b")
    driver.run(Trainer, [change("c", after=first), change("u", first, updated)])
    assert driver.store().model.counts == counts_of([row(1, "free", "b")])


def test_the_scorer_scores_new_rows_only():
    driver, one = service(), row(1, "free", None)
    driver.run(Trainer, [row(0, "free", "a")])  # a plain event, as a joiner writes it
    changes = [change("c", after=one), change("u", None, one), change("d", one), change("t")]
    outcome = driver.run(Scorer, [*changes, change("r", after=row(2, "pro", "b"))])
    assert [json.loads(output.value)["id"] for output in outcome.outputs] == [1, 2]
    assert (outcome.skipped, reasons(outcome)) == (3, [])


def test_forgetting_needs_a_column_of_times():
    with pytest.raises(StreamNBError, match="needs `time` to name a column"):
        service(half_life="7d")


def struct(name, fields):
    return {"type": "struct", "field": name, "fields": fields}


@pytest.mark.parametrize(
    ("column", "filler", "real"),
    [
        ({"type": "string"}, "", "a note"),
        ({"name": "io.debezium.time.Date"}, 0, 20_813),
        ({"name": "io.debezium.time.MicroTimestamp"}, 0, 1798284487068027),
        ({"name": "io.debezium.time.MicroTime"}, 0, 41287068027),
        ({"type": "string"}, "1970-01-01T00:00:00.000000Z", "2026-12-26T11:28:07.068027Z"),
    ],
)
def test_a_delete_of_a_key_among_defaults_takes_nothing_back(column, filler, real):
    """Debezium 3.7 fills NOT NULL columns so, on a table without REPLICA IDENTITY FULL."""
    defaults = {"plan": "free", "y": "a"}
    fields = [{"field": name, "default": default} for name, default in defaults.items()]
    fields.append({"field": "other", **column})
    schema = struct("", [struct("before", fields), struct("after", fields)])
    whole, driver = row(1, "free", "a", 0) | {"other": real}, service()

    def run(*args, **more):
        return reasons(driver.run(Trainer, [{"schema": schema, "payload": change(*args, **more)}]))

    run("c", after=whole)
    assert run("d", whole | {"id": 2, "other": filler}) == ["incomplete-before"]
    assert driver.store().model.counts.events == 1
    assert not run("d", whole)
    assert driver.store().model.counts.events == 0


def test_a_whole_row_of_defaults_is_taken_back():
    defaults, driver = {"plan": "free", "y": "a", "note": ""}, service()
    fields = [{"field": name, "default": default} for name, default in defaults.items()]
    schema, whole = struct("", [struct("before", fields)]), {"id": 1} | defaults
    changes = [change("c", after=whole), {"schema": schema, "payload": change("d", whole)}]
    assert not reasons(driver.run(Trainer, changes))
    assert driver.store().model.counts.events == 0


@pytest.mark.parametrize("envelope", ["connect", "debezium"])
@pytest.mark.parametrize(
    ("name", "raw", "value"),
    [
        ("org.apache.kafka.connect.data.Decimal", "MDk=", 123.45),
        ("org.apache.kafka.connect.data.Decimal", "z8c=", -123.45),
        ("org.apache.kafka.connect.data.Decimal", 1.5, 1.5),
        ("org.apache.kafka.connect.data.Decimal", None, None),
        ("io.debezium.data.VariableScaleDecimal", {"scale": 0, "value": "MDk="}, 12345),
        ("org.apache.kafka.connect.data.Date", 20_812, "2026-12-25"),
        ("org.apache.kafka.connect.data.Timestamp", 1798214400000, "2026-12-25T16:00:00+00:00"),
        ("io.debezium.time.MicroTimestamp", 1798214400 * 10**6, "2026-12-25T16:00:00+00:00"),
        ("io.debezium.time.NanoTimestamp", -(10**9), "1969-12-31T23:59:59+00:00"),
        ("io.debezium.time.MicroTime", 3_723_000_000, "01:02:03"),
        ("io.debezium.time.MicroTimestamp", 2**63 - 1, None),  # PostgreSQL's infinity
        ("io.debezium.time.Date", 2_146_033_979, None),
    ],
)
def test_logical_types(envelope, name, raw, value):
    fields = [{"field": "plan", "type": "bytes", "name": name, "parameters": {"scale": "2"}}]
    wrapped = {"schema": struct("", fields), "payload": {"plan": raw}}
    if envelope == "debezium":
        schema = struct("", [struct("before", fields), struct("after", fields)])
        wrapped = {"schema": schema, "payload": change("c", after={"plan": raw})}
    (output,) = service(envelope).run(Scorer, [wrapped]).outputs
    assert json.loads(output.value)["attributes"] == {"plan": value}


def test_a_payload_that_does_not_fit_its_schema_is_a_dead_letter():
    date = {"field": "plan", "type": "int32", "name": "io.debezium.time.Date"}
    broken = [
        {"schema": struct("", [date]), "payload": {"plan": "soon"}},
        {"schema": struct("", [date]), "payload": {"plan": 10**12}},
        {"schema": 7, "payload": {"plan": "pro"}},
        {"schema": {"type": "string"}, "payload": "pro"},
    ]
    assert reasons(service("connect").run(Scorer, broken)) == [
        *["bad-envelope"] * 3,
        "not-an-object",
    ]
