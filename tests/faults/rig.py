"""What the fault tests and the long run share."""

import sys
from pathlib import Path

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException

from tests.faults import checker
from tests.support import eventually

CLIENTS = ("kafka-python", "confluent")
ROLES = {"trainer": (["labeled"], "model.trainer"), "scorer": (["unlabeled"], "scorer")}
ALL_ROLES = ROLES | {"joiner": (["predictions", "labels", "joiner-queue"], "joiner")}


def sabotaged(project, fault, *command):
    saboteur = (sys.executable, str(Path(__file__).with_name("saboteur.py")), fault)
    return project.start(*command, program=saboteur)


def backlog(project, role):
    """Offsets that the role's group has yet to commit; None if the broker cannot say now."""
    topics, group = ALL_ROLES[role]
    group = project.topic(group)
    try:
        ends = [project.kafka.ends(project.topic(topic)) for topic in topics]
        request = [ConsumerGroupTopicPartitions(group)]
        found = project.kafka.admin.list_consumer_group_offsets(request, request_timeout=2)
        done = [p.offset for p in found[group].result(5).topic_partitions]
    except (KafkaException, TimeoutError):
        project.kafka.reconnect()
        return None
    return sum(sum(topic.values()) for topic in ends) - sum(done) if all(ends) else None


def drained(project, *roles, seconds=60):
    eventually(lambda: all(backlog(project, role) == 0 for role in roles or ROLES), seconds)


def anomalies(project, **variant):
    return checker.check(project.kafka, project.name, **variant)
