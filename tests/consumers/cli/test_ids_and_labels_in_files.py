"""The ids and labels that the commands take from a file."""

import json

import pytest
from stream_nb_consumers.cli.commands.file_input import rows_in

from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import PLAIN_JSON
from stream_nb.model.schema import Schema
from stream_nb.offline.files.rows import DataFile

SPEND = 'label = "y"\n[attributes]\nplan = "category"\nspend = "number"\n'
HALF_NA = "plan,spend,y\n" + "".join(
    f"free,{n},yes\npro,{n + 50},no\nfree,{n},NA\npro,{n},NA\n" for n in range(60)
)


def read(tmp_path, name, text, **settings):
    (path := tmp_path / name).write_text(text)
    reader = EventReader(Schema(label="y", **settings), "id")
    return [row.content for row in rows_in(DataFile(str(path)), PLAIN_JSON, reader, True)]


def keys(project, role):
    return [record.key() for record in project.kafka.read(project.topic(role))]


def test_a_whole_id_loses_the_point_that_pandas_gave_it_but_a_tenant_does_not(tmp_path):
    rows = read(tmp_path, "f.csv", "id,t,y\n1001.0,7.0,a\n1.10,007,a\n01.0,7.5,a\n", tenant="t")
    assert [(r["id"], r["t"]) for r in rows] == [("1001", "7.0"), ("1.10", "007"), ("01.0", "7.5")]


@pytest.mark.parametrize("classes", [["a", "none"], [0, 1]])
@pytest.mark.parametrize("name", ["f.csv", "f.jsonl"])
def test_na_is_no_label_unless_it_is_declared(tmp_path, caplog, name, classes):
    labels = [*map(str, classes), "NA", "#N/A"]
    text = "id,y\n" + "".join(f"1,{label}\n" for label in labels)
    if name == "f.jsonl":
        text = "\n".join(json.dumps({"id": 1, "y": label}) for label in labels)
    assert [row["y"] for row in read(tmp_path, name, text)] == [*labels[:2], None, None]
    assert "2 row(s) have no label" in caplog.text
    declared = read(tmp_path, name, text, classes=[*classes, "NA"])
    assert [row["y"] for row in declared] == [*labels[:3], None]


@pytest.mark.slow
def test_each_command_leaves_out_na_and_tells_the_count(project):
    file = project.write("f.csv", HALF_NA)
    done = [project.run("init", file, "--label", "y")]
    assert "NA" not in done[0].stdout
    project.configure('label_spellings = ["NA"]\n' + SPEND)  # as release 1.2's `init` wrote
    done += [project.run(command, file, status=1) for command in ("evaluate", "replay", "seed")]
    for command in done:
        assert command.stderr.count("120 row(s) have no label") == 1
        assert "line 4" not in command.stderr
    assert "2 row(s) have" in project.run("evaluate", file, "--rows", "5:10", status=1).stderr
    labels = [event["y"] for event in project.kafka.values(project.topic("labeled"))]
    assert sorted(labels) == ["no"] * 120 + ["yes"] * 120


@pytest.mark.slow
def test_a_grown_file_is_recognised_if_its_na_rows_were_seeded_as_a_class(project):
    """Release 1.2 seeded them, as a model that lists the class does now."""
    project.configure('classes = ["yes", "no", "NA"]\n' + SPEND)
    project.run("seed", project.write("f.csv", HALF_NA))
    project.configure(SPEND)
    grown = project.run("seed", project.write("f.csv", HALF_NA + "team,1,no\n"))
    assert grown.stderr.count("120 row(s) have no label") == 1
    assert len(keys(project, "labeled")) == 241


@pytest.mark.slow
def test_labels_get_the_ids_of_their_own_file(project):
    project.configure(SPEND)
    monday = project.write("monday.csv", 'plan,spend\nfree,"1,200.50"\npro,5\npro,NA\n')
    project.run("replay", monday, "--unlabeled")
    scored = keys(project, "unlabeled")
    project.write("monday.csv", 'y,plan,spend\na,free,"1,200.50"\nb,pro,5.0\na,pro,NA\n')
    project.run("replay", monday, "--labels", "--rows", "1:1")
    project.run("replay", monday, "--labels", "--rows", "2:3", "--shuffle", 1)
    assert sorted(keys(project, "labels")) == sorted(scored)

    alike = 'plan,spend\nfree,"1,200.50"\npro,5\npro,6\n'
    project.run("replay", project.write("tuesday.csv", alike), "--unlabeled")
    for _ in range(2):
        project.run("replay", "-", "--unlabeled", stdin=alike)
    assert len(set(keys(project, "unlabeled"))) == 12


@pytest.mark.slow
def test_a_label_whose_id_pandas_wrote_is_joined(colours):
    colours.train([{"colour": "red", "y": "A"}])
    colours.score([{"id": 1001, "colour": "blue"}])
    colours.run("replay", colours.write("labels.csv", "id,y\n1001.0,B\n"), "--labels")
    colours.run("joiner", "--until-idle")
    assert {"id": 1001, "colour": "blue", "y": "B"} in colours.kafka.values(
        colours.topic("labeled")
    )
