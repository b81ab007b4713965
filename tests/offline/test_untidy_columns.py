"""What `init` makes of notes, lists of objects, odd labels, leaks, ids and very wide files."""

import json
import random
import tomllib

import pandas as pd
import pytest

from stream_nb import NaiveBayes
from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.events.fields import field
from stream_nb.formats.events.parser import BatchParser
from stream_nb.model import terms
from stream_nb.model.attributes import Set, from_setting
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.labels import label_warnings
from stream_nb.offline.trial.proposal import propose
from stream_nb.offline.trial.sample import take_sample
from stream_nb.offline.trial.search import Search
from stream_nb.offline.trial.trials import Examples
from tests.offline.test_init_and_evaluate import as_csv


def proposal_for(events):
    return propose(take_sample(((n, e, e["y"]) for n, e in enumerate(events, 1)), "y"))


def init(offline, events, *flags):
    file = offline.write("e.jsonl", "\n".join(map(json.dumps, events)))
    done = offline.run("init", file, "--label", "y", *flags)
    offline.configure(done.stdout)
    return file, tomllib.loads(done.stdout)


def parcels(share):
    rng = random.Random(0)
    for _ in range(1000):
        kg = round(rng.uniform(0, 40), 2)
        yield {"kg": "not weighed" if rng.random() < share else kg, "y": "ab"[kg > 20]}


def test_notes_among_numbers_count_as_missing(offline):
    file, config = init(offline, parcels(0.15))
    assert config["attributes"]["kg"]["notes"] == "missing"
    report = offline.json("evaluate", file)
    assert (report["events"], report["accuracy"] > 0.88) == (1000, True)


@pytest.mark.parametrize("share", [0.02, 0.4, 0.7])
def test_notes_may_be_rare_or_common(share):
    assert proposal_for(parcels(share)).attributes["kg"].notes == "missing"


def test_codes_with_letters_are_no_notes():
    events = [{"c": f"{'V' * (n % 3 == 0)}{n % 90 + 1}", "y": "ab"[n % 2]} for n in range(900)]
    assert proposal_for(events).attributes["c"].kind == "category"


def test_notes_among_dates_count_as_missing(offline):
    rng = random.Random(0)
    hours = [rng.randrange(24) for _ in range(600)]
    events = [
        {"at": f"2026-03-{n % 28 + 1:02}T{hour:02}:10" if n % 5 else "tbc", "y": "ab"[hour > 11]}
        for n, hour in enumerate(hours)
    ]
    file, config = init(offline, events)
    assert config["attributes"]["at"] == {"kind": "time", "notes": "missing"}
    assert offline.json("evaluate", file)["accuracy"] > 0.8


@pytest.mark.parametrize(
    "setting",
    [{"kind": "number"}, {"kind": "number", "bins": [1]}, {"kind": "histogram"}, {"kind": "time"}],
)
def test_only_the_option_lets_notes_pass(setting):
    strict, lenient = from_setting(setting), from_setting(setting | {"notes": "missing"})
    assert lenient.read("tbc") is None
    assert lenient.read_column(["tbc", 5]) == [None, strict.read(5)]
    assert "notes" not in str(Schema(attributes={"x": strict}).stored())
    for kind, raw in ((strict, "tbc"), (lenient, [1])):
        with pytest.raises(BadEvent):
            kind.read_column([raw])


@pytest.mark.parametrize(
    ("items", "value"),
    [
        ([{"sku": "b"}, {"sku": "a"}, {}, None], ["a", "b"]),
        ([{"sku": ["a", "b"]}, [{"sku": 7}]], ["7", "a", "b"]),
        ({"sku": "a"}, ["a"]),
        ({"*": {"sku": "a"}}, ["a"]),
        ('[{"sku": "a"}]', ["a"]),
        ([], None),
        (None, None),
    ],
)
def test_a_path_through_a_list_is_read_alike_by_event_and_by_column(items, value):
    parser = BatchParser(Schema(attributes={"items.*.sku": "set"}))
    assert parser.reader.values({"items": items}) == {"items.*.sku": value}
    record = Record("t", 0, 0, 0, None, json.dumps({"items": items}).encode(), ())
    parsed = parser.parse([record])
    assert parsed.batch.columns == {"items.*.sku": [value]}
    echoed = {name: column[0] for name, column in parsed.raw.items()}
    assert parser.reader.values(echoed) == {"items.*.sku": value}


def test_a_broken_list_in_a_cell_is_refused():
    with pytest.raises(BadEvent):
        Set().read(field({"items": '[{"sku": '}, "items.*.sku"))


def orders():
    rng = random.Random(0)
    for n in range(300):
        sku = rng.choice(["shoe", "book"])
        items = [{"sku": sku, "line": f"l{n}"}, {"sku": "bag", "line": f"m{n}"}] if n % 20 else []
        yield {"items": items, "shop": rng.choice("pq"), "y": "back" if sku == "shoe" else "kept"}


@pytest.mark.parametrize("flags", [(), ("--plain",)])
def test_init_proposes_a_path_through_a_list(offline, flags):
    file, config = init(offline, orders(), *flags)
    assert config["attributes"] == {"items.*.sku": "set", "shop": "category"}
    assert offline.json("evaluate", file)["accuracy"] > 0.9


def test_a_path_through_a_list_works_in_python():
    frame = pd.DataFrame(orders())
    one, many = (NaiveBayes(attributes={"items.*.sku": "set"}) for _ in range(2))
    for order in orders():
        one.learn_one({"items": order["items"]}, order["y"])
    many.learn_many(frame[["items"]], frame["y"])
    shoe = {"items": [{"sku": "shoe"}]}
    assert one.predict_proba_one(shoe) == pytest.approx(many.predict_proba_one(shoe))
    assert one.predict_one(shoe) == "back"


def test_labels_keep_their_spelling_and_others_are_still_learned(offline):
    events = [{"x": "pq"[n % 2], "y": "YN"[n % 2] if n else "y"} for n in range(40)]
    _, config = init(offline, events)
    assert (config["label_spellings"], "classes" in config) == (["N", "Y"], False)
    more = offline.write("more.csv", as_csv([*events, {"x": "r", "y": "Maybe"}]))
    assert set(offline.json("evaluate", more)["classes"]) == {"N", "Y", "maybe"}


def test_a_schema_without_spellings_is_stored_as_before():
    schema = Schema(label="y")
    assert schema.stored() == {"label": "y"}


@pytest.mark.parametrize(
    ("labels", "warns"),
    [
        (["a|b", "b|a"], True),
        (["a, b", "b,a"], True),
        (["a", "b", "a;b"], True),
        (["smith, j", "smith, k", "very good", "good"], False),
    ],
)
def test_labels_that_list_classes_are_pointed_out(labels, warns):
    assert any("one class" in warning for warning in label_warnings(labels)) == warns


@pytest.mark.parametrize(
    ("cell", "leaks"),
    [
        (lambda n: n * 1.37 % 50 if n % 2 else None, True),
        (lambda n: "pqr"[n % 3] if n % 10 == 1 else "n/a", True),
        (lambda n: f"2026-01-{n % 28 + 1:02}" if n % 2 else None, True),
        (lambda n: "pq"[n % 4 > 1] if n % 3 else None, False),
        (lambda n: str(n) if n in (1, 3) else None, False),
    ],
)
def test_a_column_that_is_filled_for_one_class_only_is_a_leak(cell, leaks):
    proposal = proposal_for({"c": cell(n), "y": "ab"[n % 2]} for n in range(400))
    assert ("it is filled for the class 'b' only" in proposal.left_out.get("c", "")) == leaks
    assert not leaks or "c" not in proposal.attributes | proposal.extras


@pytest.mark.parametrize(
    ("name", "scale", "is_id"), [("tweet_id", 1e17, True), ("t", 1e17, True), ("kg", 1e24, False)]
)
def test_rounded_ids_are_left_out(name, scale, is_id):
    cells = [f"{(5.703 + n // 4 / 1e5) * scale:.5E}" for n in range(200)]
    proposal = proposal_for({name: cell, "y": "ab"[n % 2]} for n, cell in enumerate(cells))
    assert ("rounded" in proposal.left_out.get(name, ""), proposal.id) == (is_id, None)


@pytest.mark.slow
def test_all_columns_stay_and_are_calibrated_past_the_limit_on_weights(monkeypatch):
    monkeypatch.setattr(terms, "MOST_TERMS", 21)
    rng = random.Random(0)
    labelled = [
        ({f"c{c}": rng.gauss(y * (c > 57), 1) for c in range(60)}, "ab"[y])
        for y in rng.choices([0, 1], k=500)
    ]
    schema = Schema(label="y", attributes=dict.fromkeys(labelled[0][0], "number"))
    found = Search(schema, Scoring(), Examples(labelled, schema.attributes)).run()
    assert found.beats_majority and found.chosen.scoring.calibrate
    assert found.chosen.schema.attributes.keys() == schema.attributes.keys()
