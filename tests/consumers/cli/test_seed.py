"""`seed` counts each row once, whatever happens to the command or to the file."""

import gzip
import signal

import pytest

from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA, Project


def table(rows, start=0):
    lines = (f"e{n},{'red' if n % 3 else 'blue'},{'AB'[n % 2]}\n" for n in range(start, rows))
    return "id,colour,y\n" + "".join(lines)


def learned(project):
    project.run("trainer", "--until-idle")
    return project.json("model")["events"]


@pytest.mark.parametrize("client", ["confluent", "kafka-python"])
@pytest.mark.slow
def test_killed_and_run_twice_at_once(colours, client):
    colours.set_kafka(client=client)
    file = colours.write("history.csv", table(25_000))
    first = colours.start("seed", file)
    topic = colours.topic("labeled")
    eventually(lambda: sum(colours.kafka.ends(topic).values()) > 10_003, pause=0.01)
    first.process.send_signal(signal.SIGSTOP if client == "confluent" else signal.SIGKILL)
    assert "seeded before" in colours.run("seed", file).stderr
    first.process.send_signal(signal.SIGCONT)
    first.wait()
    assert "Seeded 0 rows" in colours.run("seed", file).stderr
    assert learned(colours) == 25_000


@pytest.mark.slow
def test_a_file_that_is_mended_grown_renamed_or_changed(colours):
    """Its rows have no ids, so only the ledger can tell."""
    colours.configure('id = "none"' + COLOUR_SCHEMA)

    def seed(name, text, *flags, status=0):
        return colours.run("seed", colours.write(name, text), *flags, status=status).stderr

    said = seed("history.csv", table(200).replace("e0,blue,A", "e0,blue,C"), status=1)
    assert "line 2: the label 'C' is not one of" in said
    assert "Seeded 199 rows" in said
    assert "Seeded 1 rows" in seed("history.csv", table(200))
    assert "Seeded 50 rows" in seed("more.csv.gz", gzip.compress(table(250).encode()))
    changed = table(250).replace("e150,blue", "e150,red")
    assert "--as-new" in seed("history.csv", changed, status=1)
    assert "Seeded 50 rows" in seed("history.csv", table(300, start=250))
    assert learned(colours) == 300

    colours.run("replay", colours.write("ten.csv", table(10)), "--retract")
    assert "Seeded 250 rows" in seed("changed.csv", changed, "--as-new")
    assert "Seeded 0 rows" in seed("changed.csv", changed, "--as-new")
    assert learned(colours) == 540
    colours.run("verify")


@pytest.mark.slow
def test_a_new_model_says_what_retention_took_and_a_seed_makes_it_up(colours):
    colours.kafka.create(topic := colours.topic("labeled"), 1)
    file = colours.write("history.csv", table(30))
    colours.run("seed", file)
    colours.kafka.trim(topic, 0, 31)
    assert "removed the first 31 offsets" in colours.train([{"colour": "red", "y": "A"}]).stderr
    assert "stream-nb seed FILE" in " ".join(colours.run("status").stdout.split())
    assert colours.json("status")["model"]["missed_offsets"] == 31
    assert "the model began after" in colours.run("seed", file, status=1).stderr
    colours.run("seed", file, "--as-new")
    assert learned(colours) == 31


def test_a_grown_file_is_not_taken_for_new_after_a_change_of_attributes(colours):
    rows = [f"e{n},red,{n}.5,A" for n in range(30)]
    colours.run("seed", colours.write("old.csv", "\n".join(["n,colour,size,y", *rows[:20]])))
    colours.configure(COLOUR_SCHEMA + 'size = "number"')
    grown = colours.write("new.csv", "\n".join(["n,colour,size,y", *rows]))
    assert "other settings" in colours.run("seed", grown, status=1).stderr
    assert learned(colours) == 20


def test_rows_are_known_by_their_ids(colours):
    def seed(text, *flags, status=0):
        return colours.run("seed", colours.write("a.csv", text), *flags, status=status).stderr

    seed(table(60))
    said = seed(table(100, start=40) + "e99,blue,B\n")
    assert "Seeded 40 rows" in said and "Skipped 21 rows" in said
    mended = table(60).replace("e7,red,B", "e7,red,A")
    said = seed(mended, status=1)
    assert "line 9: the id 'e7' was learned with other values" in said and "--replace" in said
    assert "1 of them replace" in seed(mended, "--replace")
    assert "Seeded 0 rows" in seed(mended, "--replace")
    assert "an earlier row has the id 'x'" in seed("id,colour,y\nx,red,A\nx,red,B", status=1)
    assert learned(colours) == 101
    assert colours.json("model")["classes"] == {"A": 52, "B": 49}


@pytest.mark.slow
@pytest.mark.parametrize("settings", ['half_life = 20\ntime = "@row"', 'tenant = "org"'])
def test_a_replaced_row_takes_its_events_place(project, tmp_path, settings):
    tenants = 2 if "org" in settings else 1  # Each has its own ids.

    def history(red):
        rows = (
            f"{n // tenants},o{n % 2},{'red' if n in red else 'blue'},{'AB'[n % 3 > 0]}"
            for n in range(40)
        )
        return "\n".join(["id,org,colour,y", *rows])

    def answer(project, *files):
        project.configure(settings + COLOUR_SCHEMA)
        for text in files:
            project.run("seed", project.write("a.csv", text), "--replace")
        assert learned(project) == 40
        project.run("verify")
        return project.json("predict", "colour=red", *(["org=o1"] if "org" in settings else []))

    (tmp_path / "twin").mkdir()
    with Project(tmp_path / "twin", project.address) as twin:
        expected = answer(twin, history({3, 5, 30}))["probabilities"]
    found = answer(project, history({30}), history({3, 5, 30}))
    assert found["probabilities"] == pytest.approx(expected)
