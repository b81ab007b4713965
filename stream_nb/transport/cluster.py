"""A Kafka cluster: its topics, offsets and groups, and the clients that read and write it."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
from stream_nb.transport.interface import Closable, Member, Publisher, Reader, Writer, close_quietly
from stream_nb.transport.kafka_python_guards import connect, describe_config, within
from stream_nb.transport.properties import require_known_to_kafka_python
from stream_nb.transport.settings import KafkaSettings

log = logging.getLogger(__name__)

T = TypeVar("T")
Place = Literal["first", "stable", "end"] | int
"""A place in a log: its start, last stable offset, high watermark, or a timestamp in ms."""

_RETRY_SECONDS = 8.0
_CLIENT_MAX_BYTES = 1_000_000
_ESSENTIAL = ("cleanup.policy", "retention.ms", "retention.bytes")
_REFUSED_SETTINGS = (errors.PolicyViolationError, errors.InvalidConfigurationError)
_OTHER_SETTINGS = " Or change kafka.replication_factor, kafka.partitions or kafka.retention."


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    """The topic's id, or the text "None" on a cluster that gives its topics no ids."""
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
            "Run `pip install 'stream-nb[fast]'`."
        )
    fast = installed and client != "kafka-python"
    return import_module("stream_nb.transport.confluent") if fast else kafka_python


class Cluster(Closable):
    """A connection to Kafka. Records use the configured client, admin requests kafka-python."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._adapter = _choose_adapter(settings.client)
        if self._adapter is kafka_python:
            require_known_to_kafka_python(settings.properties)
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

    def publisher(self, topic: str, max_bytes: int) -> Publisher:
        publisher: Publisher = self._adapter.Publisher(self.settings, topic, max_bytes)
        return publisher

    def topics(self, names: Iterable[str]) -> dict[str, Topic]:
        """Describe the named topics, leaving out those that do not exist."""
        wanted = list(set(names))

        def describe() -> dict[str, Topic]:
            found = {}
            for topic in self._admin.describe_topics(wanted):
                name, error = topic["name"], errors.for_code(topic["error_code"])
                if error is errors.NoError:
                    found[name] = Topic(name, str(topic.get("topic_id")), len(topic["partitions"]))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(name)
            return found

        return self._request(describe)

    def partitions(self, names: Iterable[str]) -> list[Partition]:
        return [
            partition for topic in self.topics(names).values() for partition in topic.partitions
        ]

    def config(self, topic: str) -> dict[str, str]:
        """The topic's settings. A managed cluster may show only some of them."""
        return self._request(lambda: describe_config(self._admin, topic))

    def set_config(self, topic: str, config: Mapping[str, int]) -> None:
        resource = ConfigResource("TOPIC", topic, {key: str(n) for key, n in config.items()})
        outcome = self._request(lambda: self._admin.alter_configs([resource]))["topic"][topic]
        if outcome != "OK":
            raise StreamNBError(f"Kafka did not change the settings of {topic}: {outcome}.")

    def max_bytes(self, topics: Iterable[str]) -> int:
        """The largest record that all these topics take."""
        limits = [int(self.config(t).get("max.message.bytes", _CLIENT_MAX_BYTES)) for t in topics]
        return min(_CLIENT_MAX_BYTES, *limits)

    def create(self, name: str, partitions: int, config: dict[str, str]) -> None:
        """Create a topic, unless another process just did. Tuning that is refused is left out."""
        essentials = {key: value for key, value in config.items() if key in _ESSENTIAL}
        refusal = self._request(lambda: self._try_to_create(name, partitions, config))
        if isinstance(refusal, _REFUSED_SETTINGS) and essentials != config:
            log.info("Kafka refuses the tuning of %s (%s). Trying without it.", name, refusal)
            refusal = self._request(lambda: self._try_to_create(name, partitions, essentials))
        if refusal:
            settings = ", ".join(f"{key}={value}" for key, value in essentials.items())
            by_rights = isinstance(refusal, errors.AuthorizationError)
            hint = "" if by_rights else _OTHER_SETTINGS
            raise StreamNBError(
                f"The topic {name} is missing, and Kafka refuses to create it ({refusal}). Have it "
                f"created with {partitions} partition(s) and {settings or 'any settings'}.{hint}"
            )
        self.offsets(Topic(name, "", 1).partitions, "end")  # answered once it has a leader

    def default_retention_ms(self, name: str) -> int | None:
        """The retention that a new topic would get, if Kafka tells it. For ever is -1."""
        replicas = self.settings.replication_factor or -1
        wanted = {name: {"num_partitions": 1, "replication_factor": replicas}}
        # A dry run needs no rights on the cluster, as reading a broker's settings would.
        dry_run = partial(self._admin.create_topics, wanted, validate_only=True, raise_errors=False)
        (result,) = self._request(dry_run)["topics"]
        retention = result.get("configs", {}).get("retention.ms")
        return int(retention["value"]) if retention else None

    def _try_to_create(self, name: str, size: int, config: dict[str, str]) -> Exception | None:
        """Return the error if Kafka refuses for good. An error worth a retry is raised instead."""
        replicas = self.settings.replication_factor
        wanted = {"num_partitions": size, "replication_factor": replicas or -1, "configs": config}
        (result,) = self._admin.create_topics({name: wanted}, raise_errors=False)["topics"]
        kind = errors.for_code(result["error_code"])
        if kind in (errors.NoError, errors.TopicAlreadyExistsError):
            return None
        error: Exception = kind(result.get("error_message") or name)
        final = (*_REFUSED_SETTINGS, errors.AuthorizationError, errors.InvalidPartitionsError)
        # The cluster's own default is too high only while its brokers are starting.
        if isinstance(error, final) or (replicas and kind is errors.InvalidReplicationFactorError):
            return error
        raise error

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
        edge = OffsetSpec.EARLIEST if place == "first" else OffsetSpec.LATEST
        spec = place if isinstance(place, int) else edge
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

    def groups(self) -> list[str]:
        """The consumer groups that this client is allowed to describe."""
        return [group["group_id"] for group in self._request(self._admin.list_groups)]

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
        """Make an admin request, with retries: new topics and coordinators are slow to appear."""
        deadline = time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                return within(_RETRY_SECONDS, request)
            except KafkaTrouble as trouble:
                if time.monotonic() > deadline:
                    address = self.settings.bootstrap_servers
                    raise KafkaTrouble(f"{trouble} Is the broker at {address} up?") from None
                time.sleep(0.1)
