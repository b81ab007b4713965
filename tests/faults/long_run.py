"""The long fault run: `./run faults`. Three replicated brokers, and two of each service.

Its last third has a merge of classes, an erasure and a switch of models.
"""

import argparse
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle, product
from pathlib import Path

import httpx
from confluent_kafka import KafkaException

from stream_nb.broker.node import HOST, Node, free_port, new_cluster_id
from tests.faults.rig import (
    ALL_ROLES,
    CLIENTS,
    anomalies,
    backlog,
    drained,
    keep_working_until,
    sabotaged,
)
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
    def __init__(self, project, brokers, running, seed, tenants):
        self.project, self.brokers, self.running = project, brokers, running
        self.random, self.workload = random.Random(seed), Workload(project, seed, 2000, 4, tenants)
        self.ports, self.calls, self.caller = [free_port(), free_port()], {}, ThreadPoolExecutor(1)
        self.services = {seat: self.start(*seat) for seat in product([*ALL_ROLES, "serve"], (0, 1))}
        self.struck, self.victims = Counter(), Counter()
        self.workload.send(200)  # A server has no answer without a model.

    def call(self, events):
        """Sends them ten at a time. A call that fails is repeated at the other server."""

        def is_answered(some, port):
            with suppress(httpx.TransportError):
                answer = client.post(f"http://{HOST}:{port}/predict", json=some)
                assert answer.status_code in (200, 503), answer.text
                return answer.is_success and answer.json()

        ports = cycle(self.ports)
        with httpx.Client(trust_env=False, timeout=2) as client:
            for some in (events[start : start + 10] for start in range(0, len(events), 10)):
                answers = eventually(lambda s=some: is_answered(s, next(ports)), 120, pause=0.01)
                self.calls |= {e["id"]: (e, a["recorded"]) for e, a in zip(some, answers)}

    def start(self, role, seat, fault=None):
        self.project.set_kafka(client=self.random.choice(CLIENTS))
        if role == "serve":
            return self.project.start(role, "--port", self.ports[seat])
        return sabotaged(self.project, fault, role) if fault else self.project.start(role)

    def strike(self, fault, events):
        """It counts only if the victim's group had work left at that moment."""
        seats = [s for s in self.services if s[0] != "serve" or fault != "kill at a point"]
        seat = role, _ = self.random.choice(seats)
        victim = self.services[seat].wait_for("Scoring with" if role == "serve" else "Reading")
        assert victim.process.poll() is None, victim.log
        calling = self.caller.submit(self.call, self.workload.for_calls(300))
        if fault == "kill at a point":
            victim.stop()
            point = self.random.choice(["restore", "begin", "offsets", "commit"])
            victim = self.start(*seat, f"{point}:{self.random.randint(1, 2)}:SIGKILL")
            keep_working_until(victim.process.poll, self.send_a_little)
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
        had_work = not calling.done() if role == "serve" else bool(backlog(self.project, role))
        if fault == "broker":
            self.restart_a_broker()

        if fault == "freeze":
            time.sleep(SESSION_TIMEOUT + 1.5)
            victim.process.send_signal(signal.SIGCONT)
        elif fault not in ("abort", "broker"):
            victim.wait()
            self.services[seat] = self.start(*seat)
        calling.result()
        self.struck[fault] += had_work
        self.victims[role] += had_work

    def strike_for(self, minutes, faults, events):
        """Stops early once so many faults have struck, and so many events were sent."""
        began = time.monotonic()
        while self.struck.total() < faults or self.workload.sent < events:
            if time.monotonic() - began > 60 * minutes:
                break
            (fault,) = self.random.choices(list(FAULTS), list(FAULTS.values()))
            self.strike(fault, events // faults // 2)
            progress = f"{self.struck.total()} faults, {self.workload.sent:,} events: {fault}"
            print(f"{time.monotonic() - began:.0f} s, {progress}", file=sys.stderr)

    def restart(self, *seats):
        for seat in seats:
            self.services[seat].stop()
            self.services[seat] = self.start(*seat)

    def send_a_little(self):
        self.workload.send(200)
        self.workload.send_labels(50)

    def restart_a_broker(self):
        node = self.random.choice(list(self.brokers))
        self.brokers[node].kill()
        self.workload.send(1000)  # which waits for new leaders
        self.brokers[node] = self.running.enter_context(node.running())

        def in_sync():
            topics = self.project.kafka.topics().values()
            return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())

        eventually(in_sync, 180)


def second_week(chaos, settings, args):
    """A merge, an erasure and a new model, while the faults go on. Returns the anomalies."""
    project, tenant = chaos.project, ("--tenant", "t1") if args.tenants else ()
    chaos.restart(("serve", 0), ("serve", 1))
    project.run("classes", "--rename", "c", "b", *tenant, "--yes")
    project.configure('model = "aode"\n' + settings + SCHEMA)
    chaos.restart(("trainer", 0))  # The others get the new settings when a fault restarts them.
    erased = ("--tenant", "t0") if args.tenants else ("--where", "shape=s0")
    erasing = project.start("erase", *erased, "--yes")
    chaos.strike_for(args.minutes / 3, args.faults * 3 // 2, args.events * 3 // 2)
    assert erasing.wait() == 0, erasing.log
    for service in chaos.services.values():
        service.stop()
    for role in ("trainer", "scorer", "joiner", "trainer"):
        assert project.start(role, "--until-idle").process.wait() == 0

    def kept(role):
        records = project.kafka.read(project.topic(role))
        values = (json.loads(r.value()) for r in records if r.value().startswith(b"{"))
        return [value for value in values if not _is_erased(value, args.tenants)]

    asked = Counter(event["id"] for event in kept("unlabeled"))
    scored = Counter(p["id"] for p in kept("predictions") if p["source"]["offset"] >= 0)
    found = Counter(unscored=(asked - scored).total(), scored_twice=(scored - asked).total())
    found["class that was merged"] = "c" in project.json("model", *tenant)["classes"]
    if args.tenants:
        found["erased tenant"] = "t0" in [own["tenant"] for own in project.json("model")["tenants"]]
    return +found


def _is_erased(value, has_tenants):
    """The value is an event or a prediction."""
    if has_tenants:
        return value.get("org", value.get("tenant")) == "t0"
    return value.get("attributes", value)["shape"] == "s0"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=60, help="stop early after so long")
    parser.add_argument("--tenants", type=int, default=5, help="0 for none")
    parser.add_argument("--plain", action="store_true", help="without calibration")
    args, began = parser.parse_args(), time.monotonic()

    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        brokers = {node: running.enter_context(node.launched()) for node in three_nodes(folder)}
        for node, process in brokers.items():
            node.wait_until_ready(process)
        project = Project(folder, ",".join(node.address for node in brokers))
        running.callback(project.kill_services)
        switches = {"calibrate = false\n": args.plain, 'tenant = "org"\n': args.tenants}
        settings = "".join(line for line, is_on in switches.items() if is_on)
        project.configure(settings + SCHEMA)
        project.set_kafka(session_timeout=SESSION_TIMEOUT, transaction_timeout=3)
        project.kafka.create(project.topic("model"), cleanup_policy="compact", segment_ms=5000)

        chaos = Chaos(project, brokers, running, args.seed, args.tenants)
        chaos.strike_for(args.minutes * 2 / 3, args.faults, args.events)
        for seat in (0, 1):  # What they still hold is written before the joiners are awaited.
            assert chaos.services["serve", seat].stop() == 0
        for role in ("scorer", "joiner", "trainer"):
            drained(project, role, seconds=600)
        found = anomalies(project, calls=chaos.calls)
        print(f"Before the changes: {chaos.struck.total()} faults, and anomalies: {dict(found)}")
        found += second_week(chaos, settings, args)
        for service in project.services:
            assert "Traceback" not in service.log, service.log

        print(f"Faults that struck while work remained: {dict(chaos.struck)}")
        unrecorded = sum(not is_recorded for _, is_recorded in chaos.calls.values())
        print(f"By role: {dict(chaos.victims)}")
        print(f"{len(chaos.calls):,} events went to serve; {unrecorded:,} came back unrecorded.")
        print(f"{chaos.workload.sent:,} events. Anomalies: {dict(found) or 'none'}")
        verified = project.start("verify")
        verified.process.wait()
        print(verified.log, f"{time.monotonic() - began:.0f} s", sep="")
        return 1 if found or verified.process.returncode else 0


if __name__ == "__main__":
    sys.exit(main())
