"""What the fault tests and the long run share."""

from confluent_kafka import KafkaException

from tests.faults import checker
from tests.support import eventually

CLIENTS = ("kafka-python", "confluent")
ROLES = {"trainer": (["labeled"], "model.trainer"), "scorer": (["unlabeled"], "scorer")}
ALL_ROLES = ROLES | {"joiner": (["predictions", "labels", "joiner-queue"], "joiner")}


def start_both(project):
    return [project.start(role) for role in ROLES]


def sabotaged(project, fault, *command):
    return project.start(fault, *command, module="tests.faults.saboteur")


def backlog(project, role):
    """Offsets that the role's group has yet to commit; None if the broker cannot say now."""
    topics, group = ALL_ROLES[role]
    try:
        return project.kafka.lag(project.topic(group), list(map(project.topic, topics)))
    except KafkaException:
        return None


def drained(project, *roles, seconds=60):
    eventually(lambda: all(backlog(project, role) == 0 for role in roles or ROLES), seconds)


def anomalies(project, **variant):
    return checker.check(project.kafka, project.name, **variant)


def keep_working_until(condition, work):
    """Does `work` again and again, since a saboteur strikes only at a step of some work."""

    def is_over():
        if not (holds := condition()):
            work()
        return holds

    eventually(is_over, 120, pause=0.25)
