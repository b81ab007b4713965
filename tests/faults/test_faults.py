"""Each fault strikes while work remains. Then the system heals, and the checker judges."""

import signal

import pytest

from stream_nb.broker.node import Node, free_port
from tests.faults.rig import (
    CLIENTS,
    ROLES,
    anomalies,
    backlog,
    drained,
    sabotaged,
    start_both,
)
from tests.faults.workload import PLAIN_SCHEMA, Workload
from tests.support import eventually
from tests.support.project import Project


@pytest.mark.slow
def test_kill_during_restore_and_at_each_point_of_a_commit(rigged):
    workload = Workload(rigged)
    for fault in ("commit:3", "offsets:1", "restore:2"):
        workload.send(4000)
        victims = {role: sabotaged(rigged, f"{fault}:SIGKILL", role) for role in ROLES}
        for role, victim in victims.items():
            assert victim.wait_for("STRUCK").wait() == -signal.SIGKILL
            assert backlog(rigged, role) > 0
    start_both(rigged)
    drained(rigged)
    assert not anomalies(rigged)


def zombies(project, fault):
    """Each is stopped with a batch in hand, and wakes after another has done that work."""
    workload = Workload(project)
    workload.send(3000)
    sleepers = [sabotaged(project, fault, role) for role in ROLES]
    for role, sleeper in zip(ROLES, sleepers):
        sleeper.wait_for("STRUCK")
        assert backlog(project, role) > 0
    start_both(project)
    drained(project)
    for sleeper in sleepers:
        sleeper.process.send_signal(signal.SIGCONT)
    return workload, sleepers


@pytest.mark.slow
def test_a_zombie_commits_nothing(rigged):
    workload, sleepers = zombies(rigged, "begin:3:SIGSTOP")
    for sleeper in sleepers:
        assert "Restoring from Kafka" in sleeper.wait_for("Reading", times=2).log
    workload.send(500)
    drained(rigged)
    assert not anomalies(rigged)


@pytest.mark.parametrize("rigged", ["kafka-python"], indirect=True)
@pytest.mark.slow
def test_the_checker_fails_when_fencing_is_removed(rigged):
    zombies(rigged, "begin:3:SIGSTOP:unfenced")
    eventually(lambda: anomalies(rigged)["duplicated"])
    eventually(lambda: anomalies(rigged).keys() & {"duplicated count", "lost count"})


@pytest.mark.slow
def test_joins_and_leaves_during_a_restore(rigged):  # Quix Streams 1146
    rigged.set_kafka(session_timeout=30)  # the stopped member is not to be evicted
    workload = Workload(rigged)
    workload.send(1000)
    rigged.run("trainer", "--until-idle")
    workload.send(1000)
    restoring = [sabotaged(rigged, "assigned:1:SIGSTOP", role) for role in ROLES]
    for service in restoring:
        service.wait_for("STRUCK")
    joining = start_both(rigged)
    for role, (_, group) in ROLES.items():
        eventually(lambda group=group: len(rigged.kafka.members(rigged.topic(group))) == 2)
        assert backlog(rigged, role) > 0
    for service in restoring:
        service.process.send_signal(signal.SIGCONT)
    for service in joining:
        service.wait_for("Reading")
    workload.send(3000)
    assert [service.stop() for service in joining] == [0, 0]
    workload.send(1000)
    drained(rigged)
    assert not anomalies(rigged)


@pytest.mark.slow
def test_aborted_and_open_transactions_and_added_partitions(rigged):
    workload = Workload(rigged)
    workload.send(200)
    workload.open_transaction(200, "aborted").abort_transaction(30)
    pending = workload.open_transaction(200, "open")
    workload.send(200)
    start_both(rigged)
    assert len(rigged.predictions(at_least=190)) < 400
    assert backlog(rigged, "trainer") >= 200
    pending.commit_transaction(30)
    for role in ("labeled", "unlabeled"):
        rigged.kafka.grow(rigged.topic(role), 5)
        rigged.send(role, [workload.event() for _ in range(50)], partition=4)
    drained(rigged)
    assert not anomalies(rigged)
    assert "OK" in rigged.run("verify").stdout


@pytest.mark.slow
def test_a_large_model_is_compacted_while_a_scorer_reads_it(rigged):
    model = rigged.topic("model")
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0.01, "delete_retention_ms": 100}
    rigged.kafka.create(model, cleanup_policy="compact", **eager)
    workload = Workload(rigged, shapes=10**40)
    workload.send(50_000, "labeled")
    rigged.run("trainer", "--until-idle")
    written = {record.offset(): len(record.value()) for record in rigged.kafka.read(model)}
    assert sum(written.values()) > 2_500_000

    workload.send(300, "unlabeled")
    scorer = sabotaged(rigged, "restore:2:SIGSTOP", "scorer").wait_for("STRUCK")
    large = {offset for offset, size in written.items() if size > 100_000}

    def compacted():  # a new trainer begins with snapshots, which replace the older ones
        workload.send(30, "labeled")
        rigged.run("trainer", "--until-idle")
        return large - {record.offset() for record in rigged.kafka.read(model)}

    eventually(compacted)
    assert backlog(rigged, "scorer") > 0
    scorer.process.send_signal(signal.SIGCONT)
    drained(rigged)
    assert not anomalies(rigged)
    assert min(p["model"]["events"] for p in rigged.predictions()) > 49_000


@pytest.mark.slow
def test_the_trainers_group_offsets_are_deleted(rigged):
    workload, group = Workload(rigged), rigged.topic("model.trainer")
    workload.send(500, "labeled")
    rigged.run("trainer", "--until-idle")
    workload.send(500, "labeled")
    rigged.kafka.admin.delete_consumer_groups([group])[group].result()
    assert backlog(rigged, "trainer") == 1000
    rigged.run("trainer", "--until-idle")
    assert backlog(rigged, "trainer") == 0
    assert not anomalies(rigged)


@pytest.mark.slow
def test_the_broker_is_killed_and_restarted(tmp_path):
    node = Node(
        tmp_path / "broker",
        free_port(),
        {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500},
    )
    with Project(tmp_path, node.address) as project:
        project.configure(PLAIN_SCHEMA)
        with node.running() as broker:
            workload, services = Workload(project), []
            for client in CLIENTS:
                project.set_kafka(client=client, session_timeout=3, transaction_timeout=3)
                services += [service.wait_for("Reading") for service in start_both(project)]
            workload.send(30_000)
            assert backlog(project, "scorer") > 0
            broker.kill()
        for service in services:
            service.wait_for("Restoring from Kafka in")
        with node.running():
            project.kafka.reconnect()
            workload.send(1000)
            drained(project)
            assert not anomalies(project)
            assert [service.stop() for service in services] == [0] * 4
