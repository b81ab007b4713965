"""Whatever comes, it is an event or a dead letter."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs.base import Codec
from stream_nb.formats.events.codecs.json import JSON
from stream_nb.model.scoring import Scoring
from stream_nb.service.settings import Settings
from tests.support.driver import Driver
from tests.support.strategies import ATTRIBUTES

SETTINGS = Settings(
    label="y",
    attributes=ATTRIBUTES | {"user.plan": "category"},
    calibrate=False,
    scorer={"explain": True},
)
GOOD = [{"colour": "red", "size": 1, "notes": "ok", "y": "a"}, {"size": 2, "weight": 1, "y": "b"}]

scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
anything = st.recursive(
    scalars | st.sampled_from([10**400, "\ud800", "1e999", '"\\']),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("plan"), inner),
    max_leaves=3,
)
fields = st.sampled_from([*ATTRIBUTES, "y", "y", "id", "user"])
as_json = (anything | st.dictionaries(fields, anything)).map(lambda x: json.dumps(x).encode())
labelled = st.dictionaries(fields, scalars).map(lambda x: json.dumps({"y": "a"} | x).encode())


def run(values, settings=SETTINGS):
    driver = Driver(settings)
    trained = driver.run(Trainer, [*GOOD, *values])
    return driver, trained, driver.run(Scorer, values)


@settings(max_examples=250)
@given(st.lists(st.binary(max_size=12) | as_json | labelled, max_size=6))
@pytest.mark.slow
def test_arbitrary_input(values):
    assert_each_is_an_event_or_a_dead_letter(values)


def test_odd_input():
    given = [b'{"y":"a","%s":%s}' % (name.encode(), raw) for name in ATTRIBUTES for raw in ODD]
    assert_each_is_an_event_or_a_dead_letter([*ODD, *given])


def assert_each_is_an_event_or_a_dead_letter(values):
    driver, trained, scored = run(values)
    assert driver.store().model.counts.events + len(trained.rejected) == len(values) + len(GOOD)
    assert len(scored.outputs) + len(scored.rejected) == len(values)
    for output in scored.outputs:
        prediction = json.loads(output.value, parse_constant=pytest.fail)
        assert sum(prediction["probabilities"].values()) == pytest.approx(1)


ODD = [
    b'"\xff"',
    b'"\\ud800"',
    b'"\\udc00x"',
    b'"\\q"',
    b'"\n"',
    b"1e999",
    b"01",
    b"-",
    b"1.",
    b"NaN",
]
ODD += [b"9" * 30, b"9" * 5000, b"[" * 148 + b"]" * 148, b"[" * 300 + b"]" * 300, b"[1,]", b"1}{"]
odd = st.tuples(st.sampled_from([b"id", b"other"]), st.sampled_from(ODD)).map(b'{"%s":%s}'.__mod__)


@settings(max_examples=300)
@given(st.lists(odd | as_json | labelled, max_size=5))
@pytest.mark.slow
def test_the_quick_decoder_gives_what_the_plain_one_does(values):
    assert_decoded_alike(values)


@pytest.mark.parametrize("field", [b"id", b"other"])
def test_both_decoders_read_odd_values_alike(field):
    for raw in ODD:
        assert_decoded_alike([b'{"size":1}', b'{"%s":%s}' % (field, raw)])


def assert_decoded_alike(values):
    def outcome(columns, faults):
        reasons = {row: fault.reason for row, fault in faults.items()}
        return repr({path: list(column) for path, column in columns.items()}), reasons

    paths, records = ["id", "colour", "size"], [Record("", 0, 0, 0, None, v) for v in values]
    assert outcome(*JSON.columns(records, paths)) == outcome(*Codec.columns(JSON, records, paths))


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b'{"y": "a", "notes": "' + b"x" * 2**19 + b'"}', "too-large"),
        (b'{"y": "a", "size": 1, "x": ' + b"[" * 5000 + b"]" * 5000 + b"}", "not-json"),
        (b'{"y": "a", "colour": "\\ud800"}', "not-json"),
        (b'{"y": "a", "size": "big"}', "bad-value"),
        (b'{"y": "a", "user": 5}', "no-attributes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit_is_a_dead_letter(value, reason):
    _, trained, scored = run([value])
    assert [error.reason for _, error in trained.rejected + scored.rejected] == [reason] * 2


def test_what_is_not_finite_counts_as_missing():
    _, trained, scored = run([b'{"y": "a", "size": NaN, "weight": 1e999, "colour": -Infinity}'])
    assert not trained.rejected
    assert json.loads(scored.outputs[0].value)["skipped"] == list(SETTINGS.model_schema.attributes)


def test_attributes_label_and_id_may_be_dotted_paths():
    driver = Driver(Settings(label="a.y", id="m.id", attributes={"u.p.x": "category"}))
    events = [{"a": {"y": y}, "m": {"id": y}, "u": {"p": {"x": y}}} for y in "ab"]
    driver.run(Trainer, events)
    prediction = json.loads(driver.run(Scorer, events).outputs[1].value)
    assert (prediction["id"], prediction["prediction"]) == ("b", "b")
    assert prediction["attributes"] == {"u.p.x": "b"}


def test_limits_on_classes_and_values_are_stored_and_bound_memory(caplog):
    driver = Driver(
        Settings(label="y", attributes={"c": "category"}, limits={"classes": 2, "values": 3})
    )
    outcome = driver.run(Trainer, [{"c": n, "y": n % 3} for n in range(30)])
    counts = driver.store().model.counts
    assert [error.reason for _, error in outcome.rejected] == ["too-many-classes"] * 10
    assert (counts.classes, counts.classes_full()) == ({"0": 10, "1": 10}, True)
    assert (counts.rows_of_values(), counts.over_limit()) == (3, {"c": 17})
    own, scoring = driver.store().model.of(None), Scoring(calibrate=False)
    known = [value for value in "0134" if own.probabilities({"c": value}, scoring)["0"] != 0.5]
    assert known == ["0", "1", "3"]
    assert "c has reached the limit" in caplog.text


def test_prior_and_evidence_add_up_to_the_score():
    _, _, scored = run([{"colour": "red", "size": 1.5, "notes": "ok ok new", "weight": 50}])
    prediction = json.loads(scored.outputs[0].value)
    assert set(prediction["evidence"]) == {"colour", "size", "notes"} | {"weight"} - set(
        prediction["skipped"]
    )
    for label, score in prediction["scores"].items():
        evidence = sum(logs[label] for logs in prediction["evidence"].values())
        assert prediction["prior"][label] + evidence == pytest.approx(score)
