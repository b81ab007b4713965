"""Our guards change our own kafka-python clients, and nothing else in the user's process."""

import logging
import subprocess
import sys
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError

from stream_nb.broker.node import HOST, free_port
from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Output, Partition
from stream_nb.transport import kafka_python_guards
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.settings import KafkaSettings
from tests.support import eventually

# A process of its own, because this one has imported stream_nb already.
BEFORE_AND_AFTER = """
import logging, sys
import kafka

def functions_and_classes(owner, path):
    for name, value in list(vars(owner).items()):
        if callable(value) or isinstance(value, property):
            yield f"{path}.{name}", value
        if isinstance(value, type) and path.startswith(value.__module__) and name == value.__name__:
            yield from functions_and_classes(value, f"{path}.{name}")

def snapshot():
    logger = logging.getLogger("kafka")
    found = {"logger": (logger.handlers[:], logger.filters[:], logger.level, logger.propagate)}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "kafka":
            found.update(functions_and_classes(module, name))
    return found

before = snapshot()
assert "kafka.consumer.fetcher.Fetcher.PartitionRecords._contains_abort_marker" in before

import stream_nb
from stream_nb.common.records import Output, Partition
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan
from stream_nb.transport.settings import KafkaSettings

address, topic = sys.argv[1:]
with Cluster(KafkaSettings(bootstrap_servers=address, client="kafka-python")) as cluster:
    with cluster.writer(10_000) as writer:
        writer.send([Output(topic, None, b"v")])
        writer.flush()
    assert [record.value for record in scan(cluster, {Partition(topic, 0): 0})] == [b"v"]
    after = snapshot()
print([name for name, value in before.items() if after[name] != value])
"""


def test_kafka_pythons_classes_and_logger_stay_as_they_were(project):
    project.kafka.create(project.name)
    command = [sys.executable, "-c", BEFORE_AND_AFTER, project.address, project.name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "[]\n"), done.stderr


def test_a_users_consumer_has_none_of_our_guards(project):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff"

    topic = project.name
    project.kafka.create(topic)
    settings = KafkaSettings(bootstrap_servers=project.address, client="kafka-python")
    with (
        Cluster(settings) as cluster,
        cluster.writer(10_000) as writer,
        cluster.reader({Partition(topic, 0): 0}) as ours,
        closing(KafkaConsumer(bootstrap_servers=project.address)) as theirs,
    ):
        writer.send([Output(topic, None, b"v", [(NotUtf8("x"), b"1")])])
        writer.flush()
        (record,) = eventually(lambda: ours.poll(0.1, 10))
        assert record.headers == [("\N{REPLACEMENT CHARACTER}", b"1")]

        assert theirs._fetcher.PartitionRecords is Fetcher.PartitionRecords
        theirs.assign([TopicPartition(topic, 0)])
        theirs.seek(TopicPartition(topic, 0), 0)
        with pytest.raises(CorruptRecordError, match="UnicodeDecodeError"):
            eventually(lambda: theirs.poll(100), 20)


def test_a_failed_connection_names_its_cause_whatever_the_user_logs(monkeypatch, caplog):
    monkeypatch.setattr(kafka_python_guards, "CONNECT_SECONDS", 1)
    caplog.set_level(logging.CRITICAL, "kafka")
    with pytest.raises(KafkaTrouble, match=r"Cannot reach Kafka .*KafkaConnectionError"):
        Cluster(KafkaSettings(bootstrap_servers=f"{HOST}:{free_port()}"))
