"""A producer's first write to a partition is refused once. No later one may overtake it."""

import pytest

from stream_nb.common.records import Output
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.settings import KafkaSettings
from tests.faults.rig import CLIENTS
from tests.support import eventually
from tests.support.relay import RefusingRelay


def write(cluster, topic, outputs):
    with cluster.writer(10_000) as writer:
        writer.send(outputs)
        writer.flush()


def transact(cluster, topic, outputs):
    with cluster.writer(10_000, topic) as writer:
        writer.write_atomically(outputs)


def publish(cluster, topic, outputs):
    reports = []
    with cluster.publisher(topic, 10_000) as publisher:
        for output in outputs:
            publisher.send(output, reports.append)
        eventually(lambda: len(reports) == 2)
    assert reports == [None, None]


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("produce", [write, transact, publish])
def test_what_is_confirmed_is_in_the_log(project, client, produce):
    topic = project.name
    project.kafka.create(topic)
    with RefusingRelay(project.address, topic) as relay:

        def outputs():
            yield Output(topic, None, b"1")
            assert relay.is_holding.wait(60)
            yield Output(topic, None, b"2")

        with Cluster(KafkaSettings(bootstrap_servers=relay.address, client=client)) as cluster:
            produce(cluster, topic, outputs())
    assert relay.has_refused
    assert project.kafka.values(topic) == [1, 2]
