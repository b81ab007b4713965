"""Where a scorer without group offsets begins, and what it waits for."""

import time
from datetime import UTC, datetime

import pytest
from confluent_kafka import Consumer

from consumers.cli.arguments import build_parser
from consumers.runtime import backlog
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from tests.support import eventually
from tests.support.project import MODEL_F


def reds(ids):
    return [{"id": name, "colour": "red"} for name in ids]


def expire_offsets(project):
    group = project.topic("scorer")
    project.kafka.admin.delete_consumer_groups([group])[group].result()


def idle_trainer(project):
    """A member of the trainers' group that learns nothing."""
    group = project.topic("model.trainer")
    member = Consumer(project.kafka.options | {"group.id": group, "enable.auto.commit": False})
    member.subscribe([project.topic("labeled")])
    eventually(lambda: (member.poll(0.1), member.assignment())[1])
    return member


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--start", "latest")])
def test_scorers_go_on_after_their_last_outcomes(colours, flags):
    colours.kafka.create(colours.topic("predictions"), 1)
    colours.kafka.create(colours.topic("unlabeled"), 4)
    colours.train(MODEL_F)
    colours.score([*reds(["quiet"]), b"bad"], partition=0)
    colours.send("unlabeled", [b"bad too"], partition=2)
    colours.score([b"bad first", *reds(range(1500))], partition=1)  # These bury the quiet one.
    expire_offsets(colours)

    for partition in range(4):
        colours.send("unlabeled", reds([f"new {partition}"]), partition=partition)
    ids = [prediction["id"] for prediction in colours.score([], *flags)]
    assert len(ids) == len(set(ids)) == 1505
    assert len(colours.dead_letters()) == 3
    colours.run("verify")


@pytest.mark.slow
def test_outcomes_of_a_deleted_topic_do_not_count(colours):
    colours.train(MODEL_F)
    colours.score([*reds(range(5)), b"bad"], partition=0)
    colours.kafka.delete(colours.topic("unlabeled"))
    assert len(colours.score(reds("ab"), "--accept-lost-input", partition=0)) == 7
    expire_offsets(colours)
    assert len(colours.score(reds("cdefgh"), partition=0)) == 13


@pytest.mark.slow
def test_a_first_scorer_waits_for_the_trainers_backlog(colours):
    colours.train(MODEL_F)
    colours.send("labeled", MODEL_F * 500)
    colours.send("unlabeled", reds(range(10)))
    member = idle_trainer(colours)
    colours.start("scorer").wait_for("Waiting for the trainer")
    colours.start("trainer")
    eventually(lambda: len(colours.kafka.members(colours.topic("model.trainer"))) == 2)
    member.close()
    assert {p["model"]["events"] for p in colours.predictions(10)} == {2004}


@pytest.mark.slow
def test_the_wait_for_a_backlog_has_an_end(colours, monkeypatch):
    colours.send("labeled", MODEL_F, partition=0)
    kafka = {"bootstrap_servers": colours.address}
    settings = Settings(
        name=colours.name, kafka=kafka, label="y", attributes={"colour": "category"}
    )
    store, learned = ModelStore(settings), {0: 0}
    monkeypatch.setattr(store, "offset", lambda partition: learned.get(partition, 0))
    with Cluster(settings.kafka) as cluster:
        assert not backlog.TrainerBacklog(settings, store).is_being_worked_off(cluster)

        member, waiting = idle_trainer(colours), backlog.TrainerBacklog(settings, store)
        assert waiting.is_being_worked_off(cluster)
        colours.send("labeled", MODEL_F, partition=0)  # The stream never pauses.
        learned[0] = 4
        assert not waiting.is_being_worked_off(cluster)

        stuck = backlog.TrainerBacklog(settings, store)
        assert stuck.is_being_worked_off(cluster)
        monkeypatch.setattr(backlog, "_PATIENCE_SECONDS", 0)
        assert not stuck.is_being_worked_off(cluster)
        member.close()


def test_a_start_without_a_zone_is_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        start = build_parser().parse_args(["scorer", "--start", "2026-01-31T12:00"]).start
    time.tzset()
    assert start == datetime(2026, 1, 31, 12, tzinfo=UTC).timestamp() * 1000
