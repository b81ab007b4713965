"""What `init` writes is right for someone who changes none of it."""

import json
import random
import tomllib
from datetime import datetime, timedelta

import pytest

from stream_nb import NaiveBayes
from stream_nb.model.attributes import Category, Number
from stream_nb.offline.trial.proposal import propose
from stream_nb.offline.trial.sample import SAMPLE_SIZE, take_sample
from stream_nb.offline.trial.trials import Examples
from stream_nb.service.settings import Settings
from tests.offline.test_init_and_evaluate import as_csv
from tests.offline.test_untidy_columns import proposal_for


def init(project, rows, *flags):
    """The configuration as a dict, and the finished command. It is left as the project's."""
    done = project.run("init", project.write("data.csv", as_csv(rows)), "--label", "y", *flags)
    project.configure(done.stdout)
    return tomllib.loads(done.stdout), done


def hour(number):
    return (datetime(2025, 1, 1) + timedelta(hours=number)).isoformat()


@pytest.mark.parametrize("name", ["n", "id", "order_id", "Unnamed: 0"])
@pytest.mark.parametrize(
    "numbers",
    [range(200), range(1, 300, 2)[:100], random.Random(0).sample(range(1, 201), 200)],
    ids=["in step", "filtered", "shuffled"],
)
@pytest.mark.parametrize("tenant", [None, "shop"])
def test_a_row_number_is_never_the_id(name, numbers, tenant):
    events = [{name: n, "shop": n % 5, "x": n % 3} for n in numbers]
    sample = take_sample(((row, e, "ab"[row % 2]) for row, e in enumerate(events, 1)), "y")
    proposal = propose(sample, tenant)
    assert proposal.id is None
    assert name not in proposal.attributes


@pytest.mark.parametrize(
    ("number", "id_field"),
    [(lambda n: n + 1, "event_id"), (lambda n: n % 7, "event_id"), (lambda n: n + 5001, "ID")],
    ids=["a row number", "repeated", "a serial number"],
)
def test_a_column_is_not_the_id_by_its_name_alone(offline, number, id_field):
    rows = [{"ID": number(n), "x": n % 3, "y": n % 2} for n in range(50)]
    assert init(offline, rows, "--plain")[0]["id"] == id_field


def test_a_leak_is_left_out_and_a_strong_column_stays(offline):
    chance, rows = random.Random(0), []
    for _ in range(400):
        left = chance.random() < 0.3
        reason = chance.choice(["price", "moved"]) if left else ""
        rows.append({"usage": chance.gauss(10 * left, 1), "cancel_reason": reason, "y": left})
    config, done = init(offline, rows)
    assert list(config["attributes"]) == ["usage"]
    assert "cancel_reason: it is filled for the class 'true' only" in done.stdout
    assert not done.stderr


@pytest.mark.parametrize("other", ["where is my new card", None])
def test_a_lone_text_is_no_leak(other):
    texts = {"a": "my bill is wrong again", "b": other}
    events = [{"text": texts[y] and f"{texts[y]} {n}", "y": y} for n, y in enumerate("ab" * 100)]
    proposal = proposal_for(events)
    assert (proposal.notes, proposal.left_out, proposal.warnings) == ({"text": "free text"}, {}, [])


@pytest.mark.parametrize("share", [0.01, 0.05, 0.3])
def test_an_extreme_amount_counts_and_a_sentinel_does_no_harm(share):
    chance = random.Random(0)
    labels = chance.choices(["fraud", "ok"], [share, 1 - share], k=3000)
    events = [{"amount": chance.gauss(120 if y == "fraud" else 50, 15), "y": y} for y in labels]
    model = NaiveBayes(proposal_for(events).attributes)
    for event in events:
        model.learn_one({"amount": event["amount"]}, event["y"])

    def fraud(amount):
        return model.predict_proba_one({"amount": amount})["fraud"]

    assert fraud(1e9) == fraud(5000) == fraud(1000) > 0.5
    before = [fraud(50), fraud(125)]
    for sentinel in (-999, 999_999_999):
        model.learn_one({"amount": sentinel}, "ok")
    assert [fraud(50), fraud(125)] == pytest.approx(before, abs=0.05)


def test_the_window_follows_the_delay_that_init_writes(offline):
    rows = [{"at": hour(n), "x": n % 3, "y": n % 2} for n in range(60)]
    config, _ = init(offline, rows, "--plain", "--time", "at", "--label-delay", "14d")
    assert Settings(**config).joiner.window >= timedelta(days=14).total_seconds()


def test_plain_reads_amounts_as_the_search_does(offline):
    rows = [{"paid": f"${n * 97:,}.50", "off": f"{n * 7 % 23}%", "y": n > 30} for n in range(60)]
    assert list(init(offline, rows, "--plain")[0]["attributes"]) == ["paid", "off"]
    assert offline.json("evaluate", "data.csv")["events"] == 60


@pytest.mark.parametrize(
    ("runs", "place", "shuffled"),
    [
        (2, lambda row: "here", True),
        (27, lambda row: "here", False),
        (27, lambda row: row % 7, False),
        (27, lambda row: row // 500, False),
        (27, lambda row: row // 200, True),
    ],
    ids=["by label", "in time", "with a category", "with a slow category", "by place and label"],
)
def test_only_sorted_rows_are_shuffled(runs, place, shuffled):
    rows = [({"x": n, "place": place(n)}, "ab"[n * runs // 2700 % 2]) for n in range(2700)]
    assert Examples(rows, {"x": Number(), "place": Category()}).shuffled == shuffled


def test_a_file_with_rising_times_is_not_shuffled_even_if_each_label_has_one_run(offline):
    rows = [{"at": hour(n), "x": n % 3, "y": n > 150} for n in range(300)]
    assert "shuffled" not in init(offline, rows)[1].stdout


def turning(timed):
    """A rule that turns, so that a half-life pays."""
    chance = random.Random(0)
    for n in range(900):
        p = chance.random() < 0.5
        yield ({"at": hour(n)} if timed else {}) | {"p": p, "y": p == (n // 300 % 2 == 0)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "time"),
    [
        (list(turning(False)), "@row"),
        (list(turning(True)), "at"),
        (list(turning(True))[::-1], "at"),
    ],
    ids=["no times", "oldest first", "newest first"],
)
def test_seed_accepts_the_file_for_which_init_chose_a_half_life(project, rows, time):
    config, _ = init(project, rows)
    assert (config["time"], "half_life" in config) == (time, True)
    project.run("seed", "data.csv")
    assert "900 events, 0 dead letters" in project.run("trainer", "--until-idle").stderr


def test_a_column_is_no_clock_if_a_row_outside_the_sample_lacks_its_time():
    size = 3 * SAMPLE_SIZE
    events = ({"at": hour(n), "gappy": hour(n) if n != size - 1 else None} for n in range(size))
    assert take_sample(((n, e, "a") for n, e in enumerate(events)), "y").ordered == {"at"}


def test_evaluate_refuses_a_half_life_without_a_time(offline):
    offline.configure('label = "y"\nhalf_life = "7d"\nattributes = { x = "category" }')
    refused = offline.run("evaluate", offline.write("e.csv", "x,y\nred,a\n"), status=1)
    assert "Name the column of times as `time`" in refused.stderr


def test_a_field_without_a_name_is_no_clock(offline):
    lines = (json.dumps({"": hour(n), "x": n % 3, "y": n % 2}) for n in range(120))
    printed = offline.run("init", offline.write("e.jsonl", "\n".join(lines)), "--label", "y").stdout
    assert tomllib.loads(printed).get("time") in (None, "@row")
