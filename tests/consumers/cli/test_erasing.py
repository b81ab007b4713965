"""An erasure holds in every partition, process and model, and its data leaves Kafka."""

import json

import httpx
import pytest

from stream_nb.broker.node import free_port
from stream_nb.service.erasure.rules import digest_of
from tests.support import eventually
from tests.support.project import Project

SCHEMA = """
label = "queue"
%s
[attributes]
text = "text"
"""
OWN_TOPICS = ("model", "joiner-state", "joiner-progress")


def tickets(person, ids, org="acme"):
    """Each person has words of their own."""
    return [
        {"id": f"{person}{n}", "org": org, "email": f"{person}@x.org", "at": 1000 + n}
        | {"text": f"{person}word w{n % 2}", "queue": f"q{n % 2}"}
        for n in ids
    ]


def labels(events):
    return [{name: event[name] for name in ("id", "org", "queue")} for event in events]


def readable(project, roles=OWN_TOPICS):
    records = (record for role in roles for record in project.kafka.read(project.topic(role)))
    return b"".join(record.value() or b"" for record in records)


def current(project):
    records = [record for role in OWN_TOPICS for record in project.kafka.read(project.topic(role))]
    latest = {(r.topic(), r.partition(), r.key()): r.value() or b"" for r in records}
    return b"".join(latest.values())


def catch_up(project):
    for role in ("scorer", "joiner", "trainer"):
        project.run(role, "--until-idle")


@pytest.mark.parametrize(
    "settings",
    ["", pytest.param("tenant = 'org'\nhalf_life = 50\ntime = 'at'", marks=pytest.mark.slow)],
)
def test_a_person_is_taken_back_dropped_and_skipped(project, settings):
    project.configure(SCHEMA % settings)
    project.train(tickets("ann", range(10)) + tickets("bob", range(20)))
    project.run("retract", "--where", "id=ann0", "--yes")
    waiting = tickets("ann", [50]) + tickets("bob", [50])
    project.send("unlabeled", waiting)
    catch_up(project)
    assert b"annword" in current(project)
    assert "9 events" in project.run("erase", "--where", "email=Ann@x.org").stdout

    said = project.run("erase", "--where", "email=Ann@x.org", "--yes").stdout
    assert "The trainers have erased it.\nThe joiners have erased it." in said
    assert b"annword" not in current(project)
    assert b"ann" not in readable(project, ["labeled.erasures"]).replace(b"tenant", b"")

    project.send("labels", labels(waiting))
    project.send("labeled", [*tickets("ann", [60]), {"email": "ann@x.org", "org": "acme"}])
    project.send("unlabeled", tickets("ann", [61]) + tickets("bob", [61]))
    catch_up(project)
    assert project.json("model")["events"] == 21
    assert not project.dead_letters()
    shown = project.run("watch", "--from-beginning", "--until-idle").stdout
    assert "bob61" in shown and "ann" not in shown
    assert "2 predictions recomputed" in project.run("verify").stdout
    assert project.json("why", "bob50", *(["--tenant", "acme"] if settings else []))["evidence"]


@pytest.mark.slow
def test_events_that_lack_the_field_are_no_success(project):
    project.configure(SCHEMA % "")
    project.train(tickets("bob", range(4)))
    project.send("unlabeled", scored := tickets("ann", range(3)) + tickets("cy", range(2)))
    project.send("labels", labels(scored))
    catch_up(project)
    assert (
        "Nothing was erased" in project.run("erase", "--where", "mail=a", "--yes", status=1).stderr
    )
    done = project.run("erase", "--where", "email=ann@x.org", "--yes", status=1)
    assert "2 learned events lack the field 'email'" in done.stderr
    assert "have erased it" not in done.stdout
    assert project.json("model")["events"] == 6  # Ann's were found by their ids.
    project.run("verify")


@pytest.mark.slow
def test_new_partitions_a_first_joiner_and_other_models_obey(project, tmp_path):
    project.configure(SCHEMA % "tenant = 'org'")
    project.train(tickets("ann", range(6), "gone") + tickets("bob", range(6)))
    project.score(tickets("ann", [7], "gone") + tickets("bob", [7]))
    project.run("classes", "--tenant", "gone", "--rename", "q0", "Secret", "--yes")
    (tmp_path / "other").mkdir()
    with Project(tmp_path / "other", project.address) as other:
        other.configure(SCHEMA % "" + f"[topics]\nlabeled = '{project.topic('labeled')}'")
        other.run("trainer", "--until-idle")
        project.run("erase", "--tenant", "gone", "--yes")
        project.kafka.grow(project.topic("labeled"), 4)
        project.train(tickets("ann", range(10, 15), "gone"), partition=3)
        project.run("joiner", "--until-idle")
        other.run("trainer", "--until-idle")
        assert project.json("model")["events"] == other.json("model")["events"] == 6
        assert not any(word in current(project) for word in (b"gone", b"annword", b"Secret"))

        project.run("erase", "--tenant", "gone", "--let-in", "--yes")
        project.train(tickets("ann", [20, 21], "gone"), partition=3)
        other.run("trainer", "--until-idle")
        assert project.json("model")["events"] == other.json("model")["events"] == 8
        project.run("verify")
        other.run("verify")


@pytest.mark.slow
def test_serve_records_and_the_page_shows_nothing_of_an_erased_person(project):
    project.configure(SCHEMA % "")
    project.train(tickets("bob", range(4)))
    project.score([*tickets("ann", [1]), *tickets("bob", [9]), {"email": "ann@x.org"}])
    ports = {command: free_port() for command in ("serve", "dashboard")}
    for command, port in ports.items():
        project.start(command, "--port", port).wait_for("http")
    serve, page = (httpx.Client(base_url=f"http://127.0.0.1:{port}") for port in ports.values())

    def shown():
        return page.get("/api/predictions").text + page.get("/api/status").text

    eventually(
        lambda: serve.get("/readyz").is_success and "annword" in shown() and "ann@" in shown()
    )
    project.run("erase", "--where", "email=ann@x.org", "--yes")
    answers = serve.post("/predict", json=tickets("ann", [2]) + tickets("bob", [10])).json()
    assert [answer["recorded"] for answer in answers] == [False, True]
    assert {found["id"] for found in project.predictions()} == {"ann1", "bob9", "bob10"}
    eventually(lambda: "bob10" in shown() and "annword" not in shown() and "ann@" not in shown())
    assert page.get("/api/predictions/ann1").status_code == 404


@pytest.mark.slow
@pytest.mark.parametrize("services_run", [False, True])
def test_kafka_cleans_the_data_out_with_no_further_events(project, services_run):
    """The topics' limits are seconds here. Two erasures in a row need a running service."""
    project.configure(SCHEMA % "")
    quick = {"cleanup_policy": "compact", "max_compaction_lag_ms": 3000}
    for role in OWN_TOPICS:
        project.kafka.create(project.topic(role), 3 if "state" in role else 1, **quick)
    people = ["ann", "cy"] if services_run else ["ann"]
    project.train([event for name in (*people, "bob") for event in tickets(name, range(9))])
    project.send("unlabeled", [event for name in people for event in tickets(name, range(9, 20))])
    catch_up(project)
    for role in ("trainer", "joiner") if services_run else ():
        project.start(role).wait_for("Reading")
    for name in people:
        assert f"{name}word".encode() in readable(project, ["joiner-state"])
        project.run("erase", "--where", f"email={name}@x.org", "--yes")
    eventually(lambda: not any(f"{name}word".encode() in readable(project) for name in people))
    assert b"bobword" in readable(project)


@pytest.mark.slow
def test_topics_from_an_earlier_release_get_the_limits_that_an_erasure_needs(project):
    project.configure(SCHEMA % "")
    project.kafka.create(project.topic("model"), cleanup_policy="compact")
    project.kafka.create(project.topic("labeled"), retention_ms=86_400_000, segment_ms=3_600_000)
    project.train(tickets("ann", range(3)))
    said = project.run("erase", "--where", "email=ann@x.org", "--yes").stdout
    config = project.kafka.config(project.topic("model"))
    assert (config["segment.ms"], config["max.compaction.lag.ms"]) == ("600000", "1200000")
    assert "no age limit" in said  # The tests' broker keeps the dead letters for ever.
    assert said.count(" UTC") == 1


@pytest.mark.slow
def test_the_markers_of_release_1_2_still_hold(project):
    def mark(tenant, lets_in=False):
        marker = json.dumps({"digest": digest_of(tenant), "lets_in": lets_in})
        project.send("labeled", [{}], partition=0, headers=[("stream-nb-erase", marker)])

    project.configure(SCHEMA % "tenant = 'org'")
    project.kafka.create(project.topic("labeled"), retention_ms=-1)
    project.train(tickets("ann", range(4), "gone") + tickets("bob", range(4), "back"))
    mark("gone")
    mark("back")
    mark("back", lets_in=True)
    project.train(tickets("ann", [5], "gone") + tickets("bob", [5], "back"))
    assert project.json("model")["tenants"] == [{"tenant": "back", "events": 1, "classes": 1}]
    assert not project.dead_letters()
    project.run("verify")


def test_a_mistyped_value_is_not_reported_as_erased(project):
    project.configure(SCHEMA % "")
    project.train(tickets("ann", range(4)))
    said = project.run("erase", "--where", "email=anne@x.org", "--yes").stdout
    assert "check the spelling" in said
    assert "have erased it" not in said
    again = project.run("erase", "--where", "email=anne@x.org").stdout
    assert "in force already" in again
