"""Where it cannot be right, a consumer stops, names the cause and changes nothing."""

import pytest

from tests.support.project import COLOUR_SCHEMA, MODEL_F

both = pytest.mark.parametrize(
    ("role", "source"), [("trainer", "labeled"), ("scorer", "unlabeled")]
)


def refuses(project, role, *words):
    outputs = [project.topic(name) for name in ("model", "predictions", "dead-letters")]
    before = [sum(project.kafka.ends(topic).values()) for topic in outputs]
    message = project.run(role, "--until-idle", status=1).stderr
    assert all(word in message for word in words), message
    assert [sum(project.kafka.ends(topic).values()) for topic in outputs] == before


def processed(project, role):
    return project.json("model")["events"] if role == "trainer" else len(project.predictions())


def run_once(project, role):
    project.train(MODEL_F, partition=0)
    if role == "scorer":
        project.score(MODEL_F, partition=0)


@both
@pytest.mark.slow
def test_unread_input_removed_by_retention(colours, role, source):  # Quix Streams 1114
    run_once(colours, role)
    colours.send(source, MODEL_F, partition=0)
    colours.kafka.trim(colours.topic(source), 0, 7)
    refuses(colours, role, "offsets 4 to 6", "--accept-lost-input")
    colours.run(role, "--until-idle", "--accept-lost-input")
    colours.run(role, "--until-idle")
    assert processed(colours, role) == 5


@both
@pytest.mark.slow
def test_a_recreated_input_topic_while_running_and_at_a_start(colours, role, source):
    run_once(colours, role)
    service = colours.start(role).wait_for("Reading")
    colours.kafka.delete(colours.topic(source))
    colours.send(source, MODEL_F * 3, partition=0)
    assert service.wait() == 1
    assert "re-created" in service.log
    refuses(colours, role, "re-created")


def test_another_label_or_tenant_under_the_same_name(colours):
    colours.train(MODEL_F)
    colours.configure(COLOUR_SCHEMA.replace('"y"', '"z"'))
    refuses(colours, "trainer", "another label: it is z here and y there", "`name`", "reset")
    colours.configure('tenant = "org"' + COLOUR_SCHEMA)
    refuses(colours, "scorer", "another tenant: it is org here and not set there")


@pytest.mark.slow
def test_a_new_model_on_a_topic_that_has_lost_its_start(colours):
    colours.train(MODEL_F, partition=0)
    colours.kafka.trim(colours.topic("labeled"), 0, 3)
    colours.configure(COLOUR_SCHEMA + 'size = "number"')
    refuses(colours, "trainer", "has lost its start", "3 offsets", "--accept-lost-input")
    colours.run("trainer", "--until-idle", "--accept-lost-input")
    assert [model["events"] for model in colours.json("model", "--list")] == [4, 1]


@pytest.mark.parametrize(
    ("partitions", "policy", "cause"),
    [(1, "compact,delete", "cleanup.policy=compact"), (2, "compact", "must have one")],
)
def test_an_unfit_model_topic_is_not_altered(colours, partitions, policy, cause):
    colours.kafka.create(colours.topic("model"), partitions, cleanup_policy=policy)
    refuses(colours, "trainer", cause)
    assert colours.kafka.config(colours.topic("model"))["cleanup.policy"] == policy


def test_state_with_a_piece_missing(colours):
    colours.train(MODEL_F, partition=0)
    _, snapshot = colours.kafka.read(colours.topic("model"))
    header = snapshot.headers()[0][1].replace(b'"start":null,"end":4', b'"start":8,"end":9')
    colours.send("model", [snapshot.value()], key=b"0/delta/1", headers=[("stream-nb", header)])
    for role in ("trainer", "scorer"):
        refuses(colours, role, "corrupt", "partition 0")
