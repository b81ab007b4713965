"""A Kafka cluster: its topics, offsets and groups, and the clients that read and write it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Literal, TypeVar

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, OffsetSpec
from kafka.structs import TopicPartition

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed, Partition
from stream_nb.transport import kafka_python
from stream_nb.transport.deadline import close_quietly
from stream_nb.transport.interface import Closable, Member, Reader, Writer
from stream_nb.transport.kafka_python_guards import connect, within
from stream_nb.transport.settings import KafkaSettings

T = TypeVar("T")
Place = Literal["first", "stable", "end"] | int
"""The log start offset, the last stable offset, the high watermark, or a timestamp in ms."""

_RETRY_SECONDS = 8.0
_CLIENT_MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    size: int
    """The number of partitions."""

    @property
    def partitions(self) -> list[Partition]:
        return [Partition(self.name, number) for number in range(self.size)]


def _choose_adapter(client: str) -> ModuleType:
    installed = find_spec("confluent_kafka") is not None
    if client == "confluent" and not installed:
        raise StreamNBError(
            'kafka.client is "confluent", but confluent-kafka is not installed. '
            "Install stream-nb with its `fast` extra."
        )
    fast = installed and client != "kafka-python"
    return import_module("stream_nb.transport.confluent") if fast else kafka_python


class Cluster(Closable):
    """Records go through the configured client. Admin requests always use kafka-python."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._adapter = _choose_adapter(settings.client)
        self._admin = connect(KafkaAdminClient, settings)

    def reader(self, offsets: Mapping[Partition, int]) -> Reader:
        reader: Reader = self._adapter.Reader(self.settings, offsets)
        return reader

    def member(self, group: str, topics: Sequence[str]) -> Member:
        member: Member = self._adapter.Member(self.settings, group, topics)
        return member

    def writer(self, max_bytes: int, transactional_id: str | None = None) -> Writer:
        writer: Writer = self._adapter.Writer(self.settings, max_bytes, transactional_id)
        return writer

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those of the named topics that exist."""
        wanted = list(set(names))

        def describe() -> dict[str, Topic]:
            found = {}
            for topic in self._admin.describe_topics(wanted):
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    found[name] = Topic(name, str(topic["topic_id"]), len(topic["partitions"]))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(name)
            return found

        return self._request(describe)

    def partitions(self, names: Iterable[str]) -> list[Partition]:
        return [
            partition for topic in self.topics(names).values() for partition in topic.partitions
        ]

    def config(self, topic: str) -> dict[str, str]:
        def describe() -> dict[str, str]:
            resources = [ConfigResource("TOPIC", topic)]
            found = self._admin.describe_configs(resources, config_filter="all")
            return {key: entry["value"] for key, entry in found["topic"][topic].items()}

        if not (config := self._request(describe)):
            raise StreamNBError(
                f"Kafka does not show the settings of {topic}. Grant DescribeConfigs on it."
            )
        return config

    def max_bytes(self, topics: Iterable[str]) -> int:
        """The largest record that all these topics take."""
        limits = [int(self.config(topic)["max.message.bytes"]) for topic in topics]
        return min(_CLIENT_MAX_BYTES, *limits)

    def create(self, name: str, partitions: int, config: dict[str, str]) -> None:
        """Create a topic with the default replication, unless another process just did."""
        wanted = {"num_partitions": partitions, "replication_factor": -1, "configs": config}

        def create() -> None:
            try:
                self._admin.create_topics({name: wanted})
            except errors.TopicAlreadyExistsError:
                pass
            except (errors.AuthorizationError, errors.PolicyViolationError) as error:
                settings = ", ".join(f"{key}={value}" for key, value in config.items())
                raise StreamNBError(
                    f"The topic {name} is missing, and Kafka refuses to create it ({error}). Have "
                    f"it created with {partitions} partition(s) and {settings or 'any settings'}."
                ) from None

        self._request(create)
        self.offsets(Topic(name, "", 1).partitions, "end")  # answered once it has a leader

    def delete(self, topics: Sequence[str]) -> None:
        self._request(lambda: self._admin.delete_topics(list(topics)))
        deadline = time.monotonic() + _RETRY_SECONDS
        while self.topics(topics) and time.monotonic() < deadline:
            time.sleep(0.05)

    def trim(self, before: Mapping[Partition, int]) -> None:
        """Delete the records before these offsets."""
        wanted = {TopicPartition(*partition): offset for partition, offset in before.items()}
        self._request(lambda: self._admin.delete_records(wanted))

    def offsets(self, partitions: Iterable[Partition], place: Place) -> dict[Partition, int]:
        specs = {
            "first": OffsetSpec.EARLIEST,
            "stable": OffsetSpec.LATEST,
            "end": OffsetSpec.LATEST,
        }
        spec = place if isinstance(place, int) else specs[place]
        isolation = "read_uncommitted" if place == "end" else "read_committed"
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        found = self._request(lambda: self._admin.list_partition_offsets(wanted, isolation))
        offsets = {Partition(*partition): entry.offset for partition, entry in found.items()}
        if past_the_end := [partition for partition, offset in offsets.items() if offset < 0]:
            offsets |= self.offsets(past_the_end, "stable")
        return offsets

    def group_offsets(self, group: str) -> dict[Partition, Committed]:
        found = self._request(lambda: self._admin.list_group_offsets(group))[group]
        return {Partition(*p): kafka_python.to_committed(c) for p, c in found.items()}

    def members(self, group: str) -> int:
        found: dict[str, Any] = self._request(lambda: self._admin.describe_groups([group]))[group]
        return len(found["members"])

    def delete_group(self, group: str) -> None:
        outcome = self._request(lambda: self._admin.delete_groups([group]))[group]
        if outcome not in ("OK", "GroupIdNotFoundError"):
            raise StreamNBError(f"Kafka did not delete the group {group}: {outcome}.")

    def close(self) -> None:
        close_quietly(self._admin.close)

    def _request(self, request: Callable[[], T]) -> T:
        """Retry for a while: new topics and coordinators take a moment to appear."""
        deadline = time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                return within(_RETRY_SECONDS, request)
            except KafkaTrouble as trouble:
                if time.monotonic() > deadline:
                    address = self.settings.bootstrap_servers
                    raise KafkaTrouble(f"{trouble} Is the broker at {address} up?") from None
                time.sleep(0.1)
