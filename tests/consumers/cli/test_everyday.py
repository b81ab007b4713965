"""`replay`, `watch`, `model` and `predict`, as a user meets them."""

import json
import os
import pty
import subprocess

import pytest

from stream_nb import NaiveBayes
from stream_nb.broker.node import free_port
from tests.support import PASSENGERS
from tests.support.project import COLOUR_SCHEMA, MODEL_F, PROGRAM

ESCAPE = "\x1b]0;title\x07[bold]\x9b"


def on_a_terminal(project, *args):
    ours, theirs = pty.openpty()
    env = os.environ | project.env | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [PROGRAM, *args], stdout=theirs, stderr=theirs, cwd=project.folder, env=env
    ):
        os.close(theirs)
        chunks = []
        try:
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)
        except OSError:  # how Linux says that the other end closed
            pass
    os.close(ours)
    return b"".join(chunks).decode()


@pytest.mark.slow
def test_replay_reads_stdin_and_gives_rows_unique_ids(project):
    project.configure(COLOUR_SCHEMA)
    project.run("replay", "-", stdin="\n".join(map(json.dumps, MODEL_F)))
    project.run("replay", "-", stdin="colour,y\nred,A\nred,A\n")
    records = project.kafka.read(project.topic("labeled"))
    ids = [json.loads(record.value())["id"] for record in records]
    assert len(set(ids)) == 6
    assert ids == [record.key().decode() for record in records]


@pytest.mark.slow
def test_replay_says_what_was_and_was_not_sent(project):
    project.configure(COLOUR_SCHEMA)
    wrong = project.run("replay", project.write("a.csv", "color,y\nred,A\n"), status=1)
    assert "lacks 'colour'" in wrong.stderr
    assert not project.kafka.partitions(project.topic("labeled"))

    rows = "colour,y\nred,A\n\nred\nred,C\nblue,B\n"
    report = project.run("replay", project.write("b.csv", rows), status=1).stderr
    for text in ("line 4: the row has 1 cells", "line 5: the label 'C'", "Sent 2", "Not sent: 2"):
        assert text in report
    assert len(project.kafka.read(project.topic("labeled"))) == 2


def test_replay_shows_a_progress_bar_on_a_terminal(project):
    assert "Sending" in on_a_terminal(
        project, "replay", PASSENGERS, "--rows", "1:20", "--rate", "50"
    )


@pytest.mark.slow
def test_watch_model_and_predict_show_text_as_text(project):
    project.configure(COLOUR_SCHEMA)
    project.train([*MODEL_F, {"colour": ESCAPE, "y": "B"}])
    predictions = project.score([{"id": ESCAPE, "colour": "red"}])
    watch = ("watch", "--from-beginning", "--until-idle")
    lines, as_json = project.run(*watch).stdout, project.run(*watch, "--json").stdout
    live = on_a_terminal(project, *watch)
    assert lines.split("\t")[1:] == ["A", "78.9%", "colour=red\n"]
    assert [json.loads(as_json)] == predictions
    assert "1 so far: A 1" in live

    unseen = project.run("predict", "colour=green").stderr
    assert "'green' was never seen" in unseen
    assert "blue, red" in unseen
    explained = project.run("predict", f"colour={ESCAPE}").stdout
    assert "B has 40.0%. Most for it: colour" in explained
    for output in (lines, as_json, live, unseen, explained, project.run("model").stdout):
        assert "[bold]" in output
        assert not any(raw in output for raw in ("\x1b]0", "\x07", "\x9b"))


def test_an_exported_model_stands_alone(project):
    project.configure(COLOUR_SCHEMA)
    assert "no model" in project.run("model", status=1).stderr
    project.train(MODEL_F)
    project.run("model", "--export", "f.json")
    assert "It has: colour" in project.run("predict", "color=red", status=2).stderr

    (project.folder / "stream-nb.toml").unlink()
    assert project.json("predict", "Colour=red", "--model", "f.json")["prediction"] == "A"
    loaded = NaiveBayes.load(project.folder / "f.json")
    loaded.learn_one({"colour": "RED", "ignored": 1}, " b")
    assert loaded.class_counts == {"A": 3, "B": 2}


def test_an_unreachable_broker_is_named(offline):
    address = f"127.0.0.1:{free_port()}"
    commands = (["trainer"], ["model"], ["replay", PASSENGERS])
    for service in [offline.start(*c, "--bootstrap-servers", address) for c in commands]:
        assert service.wait() == 1
        assert f"Cannot reach Kafka at {address}" in service.log


def test_wrong_usage_exits_2(offline):
    for args in (["replay", "x", "--rows", "5:1"], ["predict", "red"], ["predict"], ["nothing"]):
        assert offline.run(*args, status=2).stdout == ""
