"""Both adapters keep the same contract, on a real broker. These are the guards' tests."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from kafka.partitioner import murmur2
from kafka.record import default_records

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Committed, Output, Partition
from stream_nb.transport import kafka_python
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import OutOfRange
from stream_nb.transport.kafka_python_guards import GuardedRecords
from stream_nb.transport.scan import scan
from stream_nb.transport.settings import KafkaSettings
from tests.faults.rig import CLIENTS
from tests.support import eventually

only_kafka_python = pytest.mark.parametrize("bench", ["kafka-python"], indirect=True)


class Bench:
    def __init__(self, project, client, opened):
        self.kafka, self.topic, self.opened = project.kafka, project.name, opened
        self.partition = Partition(self.topic, 0)
        self.settings = KafkaSettings(
            bootstrap_servers=project.address,
            client=client,
            transaction_timeout=1,
            session_timeout=5,
        )
        self.cluster = opened.enter_context(Cluster(self.settings))

    def member(self, cluster=None):
        member = (cluster or self.cluster).member(self.topic, [self.topic])
        return self.opened.enter_context(member)

    def writer(self):
        return self.opened.enter_context(self.cluster.writer(10_000, self.topic))

    def values(self):
        return [record.value for record in scan(self.cluster, {self.partition: 0})]


@pytest.fixture(params=CLIENTS)
def bench(project, request):
    with ExitStack() as opened:
        yield Bench(project, request.param, opened)


def transact(writer, outputs, offsets, assignment):
    writer.begin()
    writer.send(outputs)
    writer.commit(offsets, assignment)


def test_each_client_reads_what_the_other_committed(bench):
    bench.kafka.create(bench.topic)
    member, offsets = bench.member(), {bench.partition: Committed(1, "x" * 23)}
    output = Output(bench.topic, b"k", b"v", [("h", b"1")])
    transact(bench.writer(), [output], offsets, eventually(member.poll, pause=0))
    for client in CLIENTS:
        with Cluster(bench.settings.model_copy(update={"client": client})) as cluster:
            # The log ends in a marker, which a reader must get past (Quix Streams 1017).
            (record,) = scan(cluster, {bench.partition: 0}, {bench.partition: 2})
            assert (record.key, record.value, record.header("h")) == (b"k", b"v", b"1")
            assert bench.member(cluster).committed([bench.partition]) == offsets
            assert cluster.group_offsets(bench.topic) == offsets


@pytest.mark.parametrize("failure", ["refused record", "stale epoch", "stale generation"])
def test_a_failed_transaction_commits_nothing_and_retires_its_producer(bench, failure):
    bench.kafka.create(bench.topic, max_message_bytes=1000)
    member, writer = bench.member(), bench.writer()
    assignment, offsets = eventually(member.poll, pause=0), {bench.partition: Committed(5)}
    value = b"x" * (2000 if failure == "refused record" else 1)
    if failure == "stale epoch":
        bench.writer()
    if failure == "stale generation":
        member.close()
        member = bench.member()
        eventually(member.poll, pause=0)
    for message in (None, "cannot be used again"):
        with pytest.raises(KafkaTrouble, match=message):
            transact(writer, [Output(bench.topic, None, value)], offsets, assignment)
    writer.close()
    assert (member.committed([bench.partition]), bench.values()) == ({}, [])


@only_kafka_python
def test_an_evicted_member_offers_no_generation(bench):
    bench.kafka.create(bench.topic)
    member = bench.member()
    before = eventually(member.poll, pause=0)
    member._consumer._coordinator.reset_generation()  # as its heartbeat does on eviction
    member._consumer.poll = lambda _: {}
    assert before.generation.generation_id > 0
    assert member.poll() is None


def test_members_that_join_together_settle(bench):
    bench.kafka.create(bench.topic, 3)
    members, latest = [bench.member() for _ in range(3)], {}

    def settle(member):
        def shared_out():
            latest[member] = member.poll()
            shares = [assignment and assignment.partitions for assignment in latest.values()]
            return len({share for share in shares if share and len(share) == 1}) == 3

        return eventually(shared_out, pause=0.001)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(settle, members))


@only_kafka_python
def test_a_commit_has_a_deadline(bench, kafka_node):
    bench.kafka.create(bench.topic)
    assignment, writer = eventually(bench.member().poll, pause=0), bench.writer()
    writer._timeout = 1
    kafka_node[1].send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(KafkaTrouble, match="did not answer"):
            transact(writer, [], {bench.partition: Committed(0)}, assignment)
    finally:
        kafka_node[1].send_signal(signal.SIGCONT)


@only_kafka_python
def test_a_control_batch_that_compaction_emptied(bench, monkeypatch):
    eager = {"segment_ms": 1, "min_cleanable_dirty_ratio": 0, "delete_retention_ms": 0}
    bench.kafka.create(bench.topic, cleanup_policy="compact", **eager)
    producer = bench.kafka.producer(transactional_id=bench.topic)
    producer.init_transactions(30)
    producer.begin_transaction()
    bench.kafka.send(bench.topic, [b"old"], producer, key=b"k")
    bench.kafka.producer(transactional_id=bench.topic).init_transactions(30)  # as after a crash

    guard, emptied, plain = GuardedRecords._contains_abort_marker, [], bench.kafka.producer()

    def watched(records, batch):
        emptied.append(batch.is_control_batch and batch.records_count == 0)
        return guard(records, batch)

    def read_past_an_empty_one():
        bench.kafka.send(bench.topic, [b"new"], plain, key=b"k")
        assert bench.values()[-1] == b"new"
        return any(emptied)

    monkeypatch.setattr(GuardedRecords, "_contains_abort_marker", watched)
    eventually(read_past_an_empty_one, 20)


@only_kafka_python
def test_a_failing_codec_is_trouble_and_a_new_reader_recovers(bench, monkeypatch):
    bench.kafka.create(bench.topic)
    bench.kafka.send(bench.topic, [b"x" * 500], bench.kafka.producer(compression_type="gzip"))
    with monkeypatch.context() as patch:
        patch.setattr(default_records, "gzip_decode", lambda _: 1 / 0)
        with pytest.raises(KafkaTrouble, match="Cannot decode"):
            bench.values()
    assert bench.values() == [b"x" * 500]


def test_every_codec_is_read(bench):
    bench.kafka.create(bench.topic)
    values = {codec: codec.encode() * 200 for codec in ("gzip", "snappy", "lz4", "zstd")}
    for codec, value in values.items():
        bench.kafka.send(bench.topic, [value], bench.kafka.producer(compression_type=codec))
    assert bench.values() == list(values.values())


def test_a_header_name_that_is_not_utf8_does_not_wedge_a_reader(bench):
    bench.kafka.create(bench.topic)

    class Name(str):
        def encode(self, *_):
            return b"\xff"

    with kafka_python.Writer(bench.settings, 10_000, None) as writer:
        writer.send([Output(bench.topic, None, b"v", [(Name("x"), b"1")])])
        writer.flush()
    assert bench.values() == [b"v"]


def test_removed_records_are_never_skipped_silently(bench):
    bench.kafka.create(bench.topic)
    bench.kafka.send(bench.topic, [1, 2, 3])
    bench.kafka.trim(bench.topic, 0, 2)
    with pytest.raises(OutOfRange):
        bench.values()


def test_keys_go_where_java_would_put_them(bench):
    bench.kafka.create(bench.topic, 7)
    keys = [str(n).encode() for n in range(30)]
    with bench.cluster.writer(10_000) as writer:
        writer.send([Output(bench.topic, key, b"") for key in keys])
        writer.flush()
    found = {record.key(): record.partition() for record in bench.kafka.read(bench.topic)}
    assert found == {key: (murmur2(key) & 0x7FFFFFFF) % 7 for key in keys}


@pytest.mark.slow
def test_no_client_creates_a_topic(bench):
    reader = bench.opened.enter_context(bench.cluster.reader({bench.partition: 0}))
    writer = bench.writer()
    with suppress(KafkaTrouble):
        reader.poll(0.5, 1)
    with suppress(KafkaTrouble):
        bench.member().poll()
    with pytest.raises(KafkaTrouble):
        writer.write_atomically([Output(bench.topic, None, b"1")])
    assert bench.topic not in bench.kafka.topics()
