"""What the fault tests and the long run share."""

import sys
from pathlib import Path

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException

from tests.faults import checker
from tests.support import eventually

CLIENTS = ("kafka-python", "confluent")
ROLES = {"trainer": ("labeled", "model.trainer"), "scorer": ("unlabeled", "scorer")}


def sabotaged(project, fault, *command):
    saboteur = (sys.executable, str(Path(__file__).with_name("saboteur.py")), fault)
    return project.start(*command, program=saboteur)


def backlog(project, role):
    """Offsets that the role's group has yet to commit; None if the broker cannot say now."""
    topic, group = map(project.topic, ROLES[role])
    try:
        ends = project.kafka.ends(topic)
        request = [ConsumerGroupTopicPartitions(group)]
        found = project.kafka.admin.list_consumer_group_offsets(request, request_timeout=2)
        done = [p.offset for p in found[group].result(5).topic_partitions if p.topic == topic]
    except (KafkaException, TimeoutError):
        project.kafka.reconnect()
        return None
    return sum(ends.values()) - sum(done) if ends else None


def drained(project, *roles, seconds=60):
    eventually(lambda: all(backlog(project, role) == 0 for role in roles or ROLES), seconds)


def anomalies(project):
    return checker.check(project.kafka, project.name)
