"""The joiner's rules, with no broker. The window is 10 s."""

import json
from collections import Counter
from copy import deepcopy
from itertools import permutations
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import BadEvent
from stream_nb.common.records import Record
from stream_nb.service.joining.entries import LateLabel, ServedEvent, decode_entry
from stream_nb.service.joining.intake import Intake
from stream_nb.service.joining.matching import Matcher
from stream_nb.service.settings import Settings
from tests.support import ROOT

PREDICTION = (ROOT / "tests/fixtures/format-1/prediction.json").read_bytes()


def served_event(second, colour="red", name="e1", prediction="a"):
    probabilities = {"a": 0.8, "b": 0.2} if prediction == "a" else {"a": 0.4, "b": 0.6}
    return ServedEvent(1, name, 1000 * second, {"colour": colour}, prediction, probabilities)


def late_label(second, label, name="e1", partition=0, offset=0):
    return LateLabel(1, name, 1000 * second, label, partition, offset, b"key", b"original")


def join(entries, close_at=0, batch=100, **joiner):
    """What stands learned, the dead letters, the served figures and how many entries wait."""
    attributes, joiner = {"colour": "category"}, {"window": "10s", **joiner}
    matcher = Matcher(Settings(label="y", attributes=attributes, joiner=joiner), 0, 3)
    for start in range(0, len(entries), batch):
        matcher.add(dict(enumerate(deepcopy(entries[start : start + batch]), start)))
    matcher.close_windows(1000 * close_at)
    effects, served = matcher.take_effects(now=1)
    learned, state = Counter(), {}
    for output in effects.outputs:
        if output.topic.endswith("labeled"):
            event = tuple(json.loads(output.value).values())
            learned[event] += -1 if "stream-nb-retract" in dict(output.headers) else 1
            assert learned[event] >= 0
        else:
            state[output.key] = output.value
    assert sum(map(bool, state.values())) == matcher.store.size
    return sorted(learned.elements()), effects.rejected, served.report(), matcher.store.size


@given(st.permutations(range(6)))
def test_the_latest_label_wins_in_any_order(order):
    entries = [
        served_event(5),
        late_label(1, "a"),
        late_label(7, "a"),
        late_label(7, "a"),
        late_label(7, "a", offset=9),
    ]
    entries.append(late_label(7, "b", partition=1))
    learned, letters, served, waiting = join([entries[place] for place in order], close_at=16)
    assert (learned, letters, waiting) == ([("red", "b")], [], 0)
    assert (served["graded"], served["accuracy"]) == (1, 0)
    assert served["log_loss"] == pytest.approx(-log(0.2))


@given(
    st.lists(
        st.tuples(st.sampled_from("xy"), st.integers(0, 40), st.sampled_from(["", "a", "b", None])),
        max_size=20,
    ),
    st.integers(2, 20),
    st.integers(0, 51),
)
def test_the_size_of_a_batch_changes_nothing(arrivals, batch, close_at):
    entries = [
        served_event(second, f"colour {at}", name)
        if label == ""
        else late_label(second, label, name, offset=at)
        for at, (name, second, label) in enumerate(arrivals)
    ]

    def outcome(size):
        learned, letters, served, waiting = join(entries, close_at, size)
        return learned, [record for record, _ in letters], served, waiting

    assert outcome(batch) == outcome(1)


def test_labels_find_their_events_among_more_ids_than_one_query_takes():
    events = [served_event(0, f"colour {at:03}", f"e{at}") for at in range(600)]
    labels = [late_label(1, "a", event.id) for event in events]
    learned, *_ = join(events + labels, batch=600)
    assert learned == [(event.fields["colour"], "a") for event in events]


def test_each_label_grades_its_own_prediction():  # River 1214
    events = [
        served_event(0),
        served_event(1, "blue", "e2", prediction="b"),
        served_event(1, name="e3"),
    ]
    learned, _, served, _ = join([*events, late_label(2, "b", "e2"), late_label(5, "a")])
    assert learned == [("blue", "b"), ("red", "a")]
    assert served["log_loss"] == pytest.approx(-log(0.8 * 0.6) / 2)
    assert (served["labelled_share"], served["mean_delay_seconds"]) == (2 / 3, 3)


@pytest.mark.parametrize("second", [9, 31])
def test_a_label_outside_the_window_becomes_a_dead_letter_when_its_own_closes(second):
    assert join([served_event(20), late_label(second, "a")], close_at=second + 10)[:2] == ([], [])
    learned, [(record, error)], served, waiting = join(
        [served_event(20), late_label(second, "a")], close_at=42
    )
    assert (record.key, record.value, error.reason) == (b"key", b"original", "unmatched")
    assert (learned, served["unmatched"], waiting) == ([], 1, 0)


def test_the_default_label_is_learned_only_when_a_window_closes_without_one():
    def entries():
        return [
            served_event(0),
            served_event(0, "blue", "e2"),
            late_label(10, "a", "e2"),
            served_event(5, "green", "e3"),
        ]

    assert join(entries(), 10, default_label="B", learn="at-once")[0] == [("blue", "a")]
    assert join(entries(), 11, default_label="B")[0] == [("blue", "a"), ("red", "B")]


def test_within_the_window_the_first_event_of_an_id_holds_and_later_it_is_a_new_one():
    events = [served_event(0), served_event(3, "green"), served_event(12, "blue")]
    learned, _, served, _ = join([*events, late_label(13, "b"), late_label(9, "a")])
    assert (learned, served["repeated_ids"]) == ([("blue", "b"), ("red", "a")], 1)


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize("learn", ["at-once", "at-close"])
@pytest.mark.parametrize("tuesdays", ["a", "b", None])
def test_in_any_order_tuesdays_label_never_overwrites_mondays(tuesdays, learn, batch):
    monday = [served_event(0), late_label(1, "a")]
    tuesday = [served_event(3, "green", prediction="b"), late_label(4, tuesdays, offset=1)]
    for entries in permutations(monday + tuesday):
        learned, letters, served, waiting = join(entries, 20, batch, learn=learn)
        assert (learned, waiting) == ([("red", "a")], 0)
        assert (served["labelled"], served["graded"], served["accuracy"]) == (1, 1, 1)
        assert {error.reason for _, error in letters} == {"reused-id"}
        event, *labels = sorted((record for record, _ in letters), key=lambda record: record.time)
        assert json.loads(event.value) == {"colour": "green"}
        assert [record.offset for record in labels] == ([] if tuesdays == "a" else [1])


@pytest.mark.parametrize(("second", "colour", "letters"), [(3, "red", 0), (6, "green", 1)])
def test_a_correction_holds_if_the_id_meant_one_event_at_its_time(second, colour, letters):
    entries = [served_event(0), served_event(second, colour), late_label(1, "a")]
    for order in permutations([*entries, late_label(5, "b")]):
        learned, rejected, *_ = join(order, batch=1)
        assert (learned, len(rejected)) == ([("red", "b")], letters)


def test_a_correction_keeps_its_events_row():
    settings = Settings(label="y", attributes={"colour": "category"})
    matcher = Matcher(settings, 0, 1, next_row=iter([7, 8]).__next__)
    for number, entry in enumerate([served_event(0), late_label(1, "a"), late_label(2, "b")]):
        matcher.add({number: entry})
    outputs = matcher.take_effects(now=1)[0].outputs
    assert [dict(o.headers)["stream-nb-row"] for o in outputs if o.headers] == [b"7"] * 3


def test_a_default_label_is_refused_where_labelled_events_are_scored_too():
    topics, attributes = {"labeled": "events", "unlabeled": "events"}, {"colour": "category"}
    with pytest.raises(ValueError, match="topics apart"):
        Settings(label="y", attributes=attributes, topics=topics, joiner={"default_label": "b"})


@given(st.sampled_from(["labels", "predictions"]), st.binary() | st.integers(0, 3000))
def test_any_record_is_an_entry_or_a_dead_letter(role, value):
    if isinstance(value, int):
        nested = b"[" * value + b"1" + b"]" * value
        value = PREDICTION.replace(b'"red"', nested).replace(b'{"id"', b'{"y":%s,"id"' % nested, 1)
    settings = Settings(label="y", attributes={"colour": "category"})
    intake = Intake(settings, 3, 10**6)
    try:
        entry = intake.read(Record(settings.topic(role), 0, 0, 0, None, value), now=0)
    except BadEvent as error:
        assert error.reason in (
            "not-json",
            "not-an-object",
            "not-a-prediction",
            "bad-value",
            "no-id",
        )
    else:
        assert decode_entry(intake.enqueue(entry).value) == entry


def test_it_counts_the_events_that_lack_a_label_and_the_labels_that_lack_an_event():
    settings = Settings(label="y", attributes={"colour": "category"}, joiner={"window": "10s"})
    store = (matcher := Matcher(settings, 0, 3)).store
    steps = [
        (served_event(1), (1, 0)),
        (late_label(2, "a", "e2"), (1, 1)),
        (late_label(3, "a"), (0, 1)),
        (served_event(4, name="e2"), (0, 0)),
        (late_label(5, None), (1, 0)),
    ]
    for number, (entry, unmatched) in enumerate(steps):
        matcher.add({number: entry})
        assert (store.unmatched(ServedEvent), store.unmatched(LateLabel)) == unmatched
    matcher.close_windows(12_000)
    assert (store.size, store.unmatched(ServedEvent)) == (1, 0)
