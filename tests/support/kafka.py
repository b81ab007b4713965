"""Plain Kafka clients, as any user's program would have. Nothing here imports the product."""

import json
import time

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic, OffsetSpec

from tests.support import eventually


class PlainKafka:
    def __init__(self, address, **options):
        self.options = {"bootstrap.servers": address, "log_level": 0, **options}
        self._admins, self._observers = [], {}
        self.reconnect()

    def reconnect(self):
        """An admin client does not find a group's coordinator again after a broker's restart."""
        self.admin = AdminClient(self.options)
        self._admins.append(self.admin)  # destroying one that is stuck would block

    def create(self, topic, partitions=1, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        eventually(lambda: self.ends(topic))

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        eventually(lambda: not self.partitions(topic))

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        eventually(lambda: len(self.ends(topic)) == partitions)

    def trim(self, topic, partition, offset):
        """Remove the records before `offset`, as retention would."""
        for done in self.admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            done.result()

    def topics(self):
        return self.admin.list_topics(timeout=30).topics

    def partitions(self, topic):
        found = self.topics().get(topic)
        return sorted(found.partitions) if found else []

    def config(self, topic):
        (found,) = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in found.result().items()}

    def members(self, group):
        return self.admin.describe_consumer_groups([group])[group].result().members

    def commit(self, group, topic, partition, offset):
        moved = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, partition, offset)])
        self.admin.alter_consumer_group_offsets([moved])[group].result()

    def ends(self, topic, committed=False):
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        wanted = {TopicPartition(topic, p): OffsetSpec.latest() for p in self.partitions(topic)}
        found = self.admin.list_offsets(wanted, isolation_level=level) if wanted else {}
        if any(end.exception(30) for end in found.values()):  # a new partition has no leader yet
            return {}
        return {place.partition: end.result().offset for place, end in found.items()}

    def lag(self, group, topics):
        """Asked by a consumer, since librdkafka's admin client can crash when a broker dies."""
        if group not in self._observers:
            options = {"group.id": group, "enable.auto.commit": False}
            options["isolation.level"] = "read_uncommitted"
            self._observers[group] = Consumer(self.options | options)
        observer = self._observers[group]
        found = observer.list_topics(timeout=3).topics
        if not found.keys() >= set(topics):
            return None
        partitions = [TopicPartition(t, p) for t in topics for p in found[t].partitions]
        done = sum(max(0, at.offset) for at in observer.committed(partitions, 3))
        ends = [observer.get_watermark_offsets(partition, 3) for partition in partitions]
        return sum(end for _, end in ends) - done if all(ends) else None

    def producer(self, **options):
        options = {key.replace("_", "."): value for key, value in options.items()}
        return Producer(self.options | {"enable.idempotence": True, "max.in.flight": 1} | options)

    def send(self, topic, events, producer=None, **record):
        """Events are bytes, None for a tombstone, or anything to be written as JSON."""
        producer = self.producer() if producer is None else producer
        failures = []
        for event in events:
            value = event if isinstance(event, bytes | None) else json.dumps(event).encode()
            producer.produce(topic, value, on_delivery=lambda e, _: failures.append(e), **record)
        assert producer.flush(120) == 0
        assert not any(failures), failures

    def read(self, topic, isolation="read_committed", settled=True):
        """Every record that is there now, by default once open transactions have ended."""
        ends = self.ends(topic) if settled else {}
        eventually(lambda: all(self.ends(topic, True).get(p, 0) >= at for p, at in ends.items()))
        unread = set(self.partitions(topic))
        consumer = Consumer(
            self.options
            | {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
            | {"isolation.level": isolation, "fetch.wait.max.ms": 10}
            | {"fetch.queue.backoff.ms": 10, "auto.offset.reset": "earliest"}
        )
        consumer.assign([TopicPartition(topic, partition, -2) for partition in unread])
        records, deadline = [], time.monotonic() + 600
        while unread:
            assert time.monotonic() < deadline
            for message in consumer.consume(10_000, 0.02):
                if not message.error():
                    records.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
        consumer.close()
        return records

    def values(self, topic):
        return [json.loads(record.value(), parse_constant=_not_json) for record in self.read(topic)]


def headers(record):
    return {name: (value or b"").decode() for name, value in record.headers() or ()}


def _not_json(constant):
    raise AssertionError(f"{constant} is not strict JSON")
