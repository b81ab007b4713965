"""`init` finds what each kind of data needs, and no more than that."""

import json
import random
import tomllib
from datetime import datetime, timedelta
from math import log

import pytest

from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.sample import Runs
from stream_nb.offline.trial.search import Search
from stream_nb.offline.trial.trials import Examples
from tests.model.test_calibration import echoes
from tests.offline.test_init_and_evaluate import as_csv
from tests.support import PASSENGERS


def init(offline, draw, size=1500):
    """The configuration as a dict, and the finished command. It is left as the project's."""
    chance = random.Random(0)
    file = offline.write("data.csv", as_csv([draw(chance, row) for row in range(size)]))
    done = offline.run("init", file, "--label", "y")
    offline.configure(done.stdout)
    config = tomllib.loads(done.stdout)
    return {key: config[key] for key in config.keys() - {"name", "label"}}, done


def noisy(chance, truth, share=0.1):
    return truth != (chance.random() < share)


def test_where_attributes_are_independent_nothing_costly_is_chosen(offline):
    def draw(chance, _):
        y = chance.random() < 0.4
        return {"p": noisy(chance, y, 0.2), "q": noisy(chance, y, 0.3), "y": y}

    config, done = init(offline, draw)
    assert config == {"calibrate": True, "attributes": {"p": "category", "q": "category"}}
    assert all(row in done.stdout for row in ("plain Naive Bayes", "the majority class"))
    assert "`evaluate` gives other figures" in done.stdout
    assert not done.stderr


def test_related_attributes_get_calibration_and_then_beat_the_majority(offline):
    def draw(chance, _):
        y = chance.random() < 0.1
        signal = noisy(chance, y, 0.25)
        return {f"c{n}": noisy(chance, signal, 0.05) for n in range(8)} | {"y": y}

    config, _ = init(offline, draw, 3000)
    assert config.keys() == {"calibrate", "attributes"}
    assert offline.run("evaluate", "data.csv").stdout.startswith("The model's probabilities beat")
    offline.configure(offline.run("init", "data.csv", "--label", "y", "--plain").stdout)
    assert "calibrate = false" in (offline.folder / "stream-nb.toml").read_text()
    verdict, advice = offline.run("evaluate", "data.csv").stdout.splitlines()[:2]
    assert verdict.startswith("The model loses to always guessing the majority class")
    assert advice.startswith("Try `calibrate = true`")


def test_the_accuracy_that_a_threshold_gives_up_brings_no_advice(offline):
    rows = [{"p": row % 3, "y": "yes" if row % 10 < 4 else "no"} for row in range(600)]
    file, attributes = offline.write("data.csv", as_csv(rows)), '[attributes]\np = "category"'
    offline.configure(f'label = "y"\n{attributes}')
    assert "Repeating the last label" in offline.run("evaluate", file).stdout
    offline.configure(f'label = "y"\npositive = "yes"\nthreshold = 0.1\n{attributes}')
    assert "Repeating the last label" not in offline.run("evaluate", file).stdout


def test_it_says_when_nothing_beats_the_majority(offline):
    def draw(chance, _):
        return {"p": chance.choice("abc"), "q": chance.random(), "y": chance.random() < 0.3}

    _, done = init(offline, draw)
    assert "Nothing that was tried beats" in done.stdout
    assert "Nothing that was tried beats" in done.stderr


def test_numbers_that_differ_little_beside_their_size_get_more_digits(offline):
    def draw(chance, _):
        latitude = round(chance.uniform(40.7, 40.8), 5)
        return {"lat": latitude, "y": noisy(chance, int(latitude * 110) % 2 == 0, 0.05)}

    config, _ = init(offline, draw)
    assert config["attributes"] == {"lat": {"kind": "histogram", "digits": 5}}
    assert offline.json("evaluate", "data.csv")["accuracy"] > 0.8


@pytest.mark.parametrize("matters", [True, False])
@pytest.mark.slow
def test_sets_and_times_are_used_even_if_they_do_not_help_yet(offline, matters):
    def draw(chance, _):
        at = datetime(2026, 1, 1) + timedelta(minutes=chance.randrange(10**5))
        tags, plan = chance.sample("abcdefghijklmnop", 4), chance.choice("uv")
        y = noisy(chance, at.hour < 6 or "a" in tags if matters else plan == "u")
        return {"at": at.isoformat(), "tags": json.dumps(tags), "plan": plan, "y": y}

    config, _ = init(offline, draw, 600)
    assert config["attributes"] == {"at": "time", "tags": "set", "plan": "category"}
    assert offline.json("evaluate", "data.csv")["accuracy"] > 0.8


def test_word_order_gets_word_pairs(offline):
    def draw(chance, _):
        words = chance.sample(["dog", "bites", "man", "today", "here", "again"], 6)
        return {"note": " ".join(words), "y": "dog bites" in " ".join(words)}

    assert init(offline, draw, 600)[0]["attributes"]["note"]["ngrams"] == 2


def test_a_calm_file_with_a_clock_keeps_the_hour_and_a_half_life(offline):
    def draw(chance, row):
        p, at = chance.random() < 0.5, datetime(2025, 1, 1) + timedelta(hours=row)
        return {"at": at.isoformat(), "p": p, "y": noisy(chance, p)}

    config, _ = init(offline, draw, 180)
    assert (config["time"], config["attributes"]["at"]) == ("at", "time")
    assert config["half_life"] >= 30 * 3600


def search(draw, size, **settings):
    chance = random.Random(0)
    events = [draw(chance) for _ in range(size)]
    schema = Schema(label="y", attributes=dict.fromkeys("pqr", "number"), **settings)
    return Search(
        schema, Scoring(), Examples(events, schema.attributes, tenant=schema.tenant)
    ).run()


def three_signs(chance):
    """No number, and no pair of them, says as much as all three."""
    p, q, r = (chance.uniform(-1, 3) for _ in range(3))
    return {"p": p, "q": q, "r": r, "shop": "a"}, "ab"[p * q * r > 0]


@pytest.mark.slow
def test_numbers_that_act_together_get_trees_but_tenants_never_do():
    assert search(three_signs, 1200).chosen.scoring.trees
    assert not any(trial.scoring.trees for trial in search(three_signs, 300, tenant="shop").trials)


def test_a_sample_too_small_to_judge_trees_gets_them():
    def draw(chance):
        y = chance.randrange(2)
        return {name: chance.gauss(y, 1) for name in "pqr"}, "ab"[y]

    assert search(draw, 250).chosen.scoring.trees


def test_a_rule_that_turns_gets_a_half_life_by_the_files_clock(offline):
    def draw(chance, row):
        p, at = chance.random() < 0.5, datetime(2025, 1, 1) + timedelta(hours=row)
        return {"at": at.isoformat(), "p": p, "y": noisy(chance, p == (row // 400 % 2 == 0))}

    config, _ = init(offline, draw, 2400)
    assert (config["time"], config["half_life"]) == ("at", pytest.approx(30 * 3600, rel=0.05))


def test_a_sorted_file_is_shuffled_and_gets_no_half_life(offline):
    printed = offline.run("init", PASSENGERS, "--label", "survived").stdout
    assert "the rows were shuffled" in printed
    assert "half_life" not in tomllib.loads(printed)


@pytest.mark.parametrize("rows", ["u,a\nv,b\n", "u,a\nv,a\nu,a\n"])
def test_a_tiny_file_gets_a_configuration(offline, rows):
    printed = offline.run("init", offline.write("t.csv", "x,y\n" + rows), "--label", "y").stdout
    assert tomllib.loads(printed)["attributes"] == {"x": "category"}


def test_one_stray_time_does_not_set_the_half_lives_that_are_tried():
    events = [
        ({"x": n % 3, "t": n and 10**9 + 60 * n}, "ab"[(n % 3 == 0) == (n // 200 % 2 == 0)])
        for n in range(1000)
    ]
    schema = Schema(label="y", attributes={"x": "category"}, time="t")
    found = Search(schema, Scoring(), Examples(events, schema.attributes)).run()
    assert {trial.schema.half_life for trial in found.trials} == {None, 1800, 18_000}


def test_the_runs_span_the_file_and_keep_its_order():
    runs = Runs()
    for row in range(200_000):
        runs.append(row)
    rows = list(runs)
    assert (len(rows), rows == sorted(rows)) == (10_000, True)
    assert rows[0] < 40_000 < 160_000 < rows[-1]


@pytest.mark.parametrize(
    "settings", ["calibrate = false", "calibrate = true\nabstain_below = 0.74"]
)
def test_the_written_predictions_give_the_reported_figures(offline, settings):
    rows = [x | {"y": y} for x, y in echoes(900, copies=2)]
    offline.configure(
        f'label = "y"\n{settings}\n[attributes]\ncopy0 = "category"\ncopy1 = "category"'
    )
    report = offline.json("evaluate", offline.write("e.csv", as_csv(rows)), "--predictions", "out")
    first, *lines = map(json.loads, (offline.folder / "out").read_text().splitlines())
    assert first == {"row": 1, "label": rows[0]["y"], "prediction": None, "probabilities": {}}
    assert [line["label"] for line in lines] == [row["y"] for row in rows[1:]]
    losses = [-log(max(line["probabilities"].get(line["label"], 0), 1e-15)) for line in lines]
    assert report["log_loss"] == pytest.approx(sum(losses) / len(lines))

    gaps = [0.0] * 10
    for line in lines:
        winner = max(line["probabilities"], key=line["probabilities"].get)
        confidence = line["probabilities"][winner]
        gaps[min(9, int(10 * confidence))] += confidence - (winner == line["label"])
        assert (line["prediction"] is None) == ("abstain" in settings and confidence < 0.74)
    assert report["calibration_error"] == pytest.approx(sum(map(abs, gaps)) / len(lines))
    answered = [line["prediction"] == line["label"] for line in lines if line["prediction"]]
    figures = {"share": len(answered) / len(lines), "accuracy": sum(answered) / len(answered)}
    assert report["answered"] == (figures if "abstain" in settings else None)
    assert (
        "overwrite" in offline.run("evaluate", "e.csv", "--predictions", "e.csv", status=2).stderr
    )


def test_with_many_classes_the_most_confused_pairs_are_shown(offline):
    rows = [{"x": min(n % 12, 10), "y": f"c{n % 12}"} for n in range(600)]
    offline.configure('label = "y"\nattributes = { x = "category" }')
    file = offline.write("many.csv", as_csv(rows))
    worst = offline.json("evaluate", file)["most_confused"][0]
    assert (worst["label"], worst["prediction"]) == ("c11", "c10")
    assert "most confused" in offline.run("evaluate", file).stdout


def test_compare_reads_the_file_by_the_kinds_that_it_chose(offline):
    chance = random.Random(0)
    rows = [{"x": (x := chance.uniform(0, 6)), "y": noisy(chance, int(x) % 2)} for _ in range(600)]
    offline.configure('label = "y"\nattributes = { x = { kind = "number", bins = [3] } }')
    assert (
        offline.json("evaluate", offline.write("e.csv", as_csv(rows)), "--compare")["accuracy"]
        > 0.7
    )


@pytest.mark.parametrize("days", [91, 730])
def test_rows_that_are_far_apart_get_no_half_life_beyond_what_a_setting_allows(offline, days):
    start = datetime(1900, 1, 1)
    rows = [
        {"day": (start + timedelta(days * row)).date(), "x": "pqr"[row % 3], "y": "ab"[row % 2]}
        for row in range(60)
    ]
    file = offline.write("rare.csv", as_csv(rows))
    offline.configure(offline.run("init", file, "--label", "y", "--time", "day").stdout)
    assert offline.json("evaluate", file, "--compare")["events"] == 60
