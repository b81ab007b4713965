"""A mirrored or restored cluster has the same topics under new ids."""

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.consumers.test_refusals import refuses
from tests.support.project import MODEL_F

FLAG = "--accept-copied-topics"


def copy(project, role, change=lambda value: value, keep=lambda record: True):
    """Make the topic anew, with the same records. Without transactions, they keep their offsets."""
    kafka, topic = project.kafka, project.topic(role)
    records, size, config = kafka.read(topic), len(kafka.partitions(topic)), kafka.config(topic)
    kafka.delete(topic)
    kafka.create(topic, size, cleanup_policy=config["cleanup.policy"], retention_ms=-1)
    producer = kafka.producer()
    for record in filter(keep, records):
        facts = {"key": record.key(), "headers": record.headers(), "partition": record.partition()}
        producer.produce(topic, change(record.value()), timestamp=record.timestamp()[1], **facts)
    assert producer.flush(60) == 0


@pytest.mark.slow
def test_a_trainer_goes_on_only_if_the_log_gives_its_counts(colours):
    colours.train(MODEL_F, partition=0)
    copy(colours, "labeled", lambda value: value.replace(b"red", b"RUBY"))
    assert "in the model and 0 in the log" in colours.run("trainer", FLAG, status=1).stderr
    copy(colours, "labeled", lambda value: value.replace(b"RUBY", b"red"), lambda r: r.offset() < 3)
    assert "the model is ahead" in colours.run("trainer", FLAG, status=1).stderr

    colours.send("labeled", MODEL_F[3:] + MODEL_F, partition=0)
    refuses(colours, "trainer", FLAG)
    assert FLAG in colours.run("verify", status=1).stdout
    assert "gives the model's counts" in colours.run("trainer", "--until-idle", FLAG).stderr
    colours.train(MODEL_F, partition=1)
    assert "12 labelled events counted" in colours.run("verify").stdout


@pytest.mark.slow
def test_a_scorer_and_a_joiner_go_on_where_they_were(colours):
    def copy_with_offsets(at):
        group = Consumer(colours.kafka.options | {"group.id": colours.topic("scorer")})
        copy(colours, "unlabeled")
        group.commit(offsets=[at], asynchronous=False)
        group.close()

    colours.train(MODEL_F)
    colours.score([{"id": n, "colour": "red"} for n in range(3)], partition=0)
    colours.send("labels", [{"id": 0, "y": "A"}], partition=0)
    colours.run("joiner", "--until-idle")
    topic = colours.topic("unlabeled")
    group = Consumer(colours.kafka.options | {"group.id": colours.topic("scorer")})
    (done,) = group.committed([TopicPartition(topic, 0)], 30)
    group.close()

    copy_with_offsets(TopicPartition(topic, 0, 2, done.metadata))  # a mirror's offsets lag
    assert "offset 2 has a prediction" in colours.run("scorer", FLAG, status=1).stderr
    copy_with_offsets(done)
    refuses(colours, "scorer", FLAG)
    colours.score([], FLAG)
    assert [p["id"] for p in colours.score([{"id": 3, "colour": "red"}], partition=0)] == [
        0,
        1,
        2,
        3,
    ]

    for role in ("labels", "joiner-state"):
        copy(colours, role)
    refuses(colours, "joiner", FLAG)
    used = colours.kafka.read(colours.topic("joiner-state"))[0].partition()
    colours.send("joiner-state", [None], key=b"999999", partition=used)
    assert "is ahead of" in colours.run("joiner", FLAG, status=1).stderr
    copy(colours, "joiner-state", keep=lambda record: record.key() != b"999999")
    colours.run("joiner", "--until-idle", FLAG)
    colours.send("labels", [{"id": 1, "y": "B"}], partition=0)
    colours.run("joiner", "--until-idle")
    colours.train()
    assert "6 labelled events counted" in colours.run("verify").stdout
