"""The long fault run: `./run faults`. Three replicated brokers, two of each consumer."""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from confluent_kafka import KafkaException

from stream_nb.broker.node import HOST, Node, free_port, new_cluster_id
from tests.faults.rig import ALL_ROLES, CLIENTS, anomalies, backlog, drained, sabotaged
from tests.faults.workload import SCHEMA, Workload
from tests.support import eventually
from tests.support.project import QUICK_BROKER, Project

FAULTS = {"kill": 30, "kill at a point": 25, "freeze": 10, "leave": 20, "abort": 12, "broker": 3}
SESSION_TIMEOUT = 2


def three_nodes(folder):
    controllers = {number: f"{HOST}:{free_port()}" for number in (1, 2, 3)}
    shared = QUICK_BROKER | {
        "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
        "default.replication.factor": 3,
        "min.insync.replicas": 2,
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
        "transaction.state.log.min.isr": 2,
        "broker.session.timeout.ms": 4000,
        "broker.heartbeat.interval.ms": 500,
    }
    cluster_id = new_cluster_id()
    for number, controller in controllers.items():
        port = free_port()
        own = {
            "node.id": number,
            "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{controller}",
        }
        yield Node(folder / f"broker-{number}", port, shared | own, cluster_id)


class Chaos:
    def __init__(self, project, brokers, running, seed):
        self.project, self.brokers, self.running = project, brokers, running
        self.random, self.workload = random.Random(seed), Workload(project, seed, 2000, 4)
        self.services = {(role, seat): self.start(role) for role in ALL_ROLES for seat in (0, 1)}
        self.struck = Counter()

    def start(self, role, fault=None):
        self.project.set_kafka(client=self.random.choice(CLIENTS))
        return sabotaged(self.project, fault, role) if fault else self.project.start(role)

    def strike(self, fault, events):
        """It counts only if the victim's group had work left at that moment."""
        seat = role, _ = self.random.choice(list(self.services))
        victim = self.services[seat].wait_for("Reading")
        assert victim.process.poll() is None, victim.log
        if fault == "kill at a point":
            victim.stop()
            point = self.random.choice(["restore", "begin", "offsets", "commit"])
            victim = self.start(role, f"{point}:{self.random.randint(1, 2)}:SIGKILL")
            while victim.process.poll() is None:
                self.workload.send(200)
                self.workload.send_labels(50)
                time.sleep(0.3)
            assert "STRUCK" in victim.log, victim.log
        else:
            self.workload.send(events)
            self.workload.send_labels(events // 2)
            time.sleep(self.random.random() / 10)

        if fault == "kill":
            victim.stop(signal.SIGKILL)
        elif fault == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
        elif fault == "leave":
            victim.process.terminate()
        elif fault == "abort":
            with suppress(KafkaException):  # if the abort fails, the transaction's timeout does it
                self.workload.open_transaction(200, "aborted").abort_transaction(30)
        had_work = bool(backlog(self.project, role))
        if fault == "broker":
            self.restart_a_broker()

        if fault == "freeze":
            time.sleep(SESSION_TIMEOUT + 1.5)
            victim.process.send_signal(signal.SIGCONT)
        elif fault not in ("abort", "broker"):
            victim.wait()
            self.services[seat] = self.start(role)
        self.struck[fault] += had_work

    def restart_a_broker(self):
        node = self.random.choice(list(self.brokers))
        self.brokers[node].kill()
        self.workload.send(1000)  # which waits for new leaders
        self.brokers[node] = self.running.enter_context(node.running())

        def in_sync():
            topics = self.project.kafka.topics().values()
            return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())

        eventually(in_sync, 180)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plain", action="store_true", help="without calibration")
    args, began = parser.parse_args(), time.monotonic()

    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        brokers = {node: running.enter_context(node.launched()) for node in three_nodes(folder)}
        for node, process in brokers.items():
            node.wait_until_ready(process)
        project = Project(folder, ",".join(node.address for node in brokers))
        running.callback(project.kill_services)
        project.configure(SCHEMA if args.plain else "calibrate = true" + SCHEMA)
        project.set_kafka(session_timeout=SESSION_TIMEOUT, transaction_timeout=3)
        project.kafka.create(project.topic("model"), cleanup_policy="compact", segment_ms=5000)

        chaos = Chaos(project, brokers, running, args.seed)
        while chaos.struck.total() < args.faults or chaos.workload.sent < args.events:
            (fault,) = chaos.random.choices(list(FAULTS), list(FAULTS.values()))
            chaos.strike(fault, args.events // args.faults // 2)
            progress = f"{chaos.struck.total()} faults, {chaos.workload.sent:,} events: {fault}"
            print(f"{time.monotonic() - began:.0f} s, {progress}", file=sys.stderr)
        for role in ("scorer", "joiner", "trainer"):
            drained(project, role, seconds=600)
        for service in project.services:
            assert "Traceback" not in service.log, service.log

        found = anomalies(project)
        print(f"Faults that struck while work remained: {dict(chaos.struck)}")
        print(f"{chaos.workload.sent:,} events. Anomalies: {dict(found) or 'none'}")
        verified = project.start("verify")
        verified.process.wait()
        print(verified.log, f"{time.monotonic() - began:.0f} s", sep="")
        return 1 if found or verified.process.returncode else 0


if __name__ == "__main__":
    sys.exit(main())
