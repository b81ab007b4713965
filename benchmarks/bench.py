"""The broker, the filled topics and the timing that the speed measures share."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice

import msgspec
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, TopicPartition

from benchmarks.release import BASELINE, launcher
from benchmarks.workloads import PARTITIONS
from consumers.cli.views.configuration import assignment
from tests.support import eventually
from tests.support.kafka import PlainKafka
from tests.support.project import PROGRAM, Project

WARM_UP_SECONDS, TIMED_SECONDS = 1.0, 3.0
_TRAINING_SECONDS = 600


class Bench:
    def __init__(self, folder, address, data=None, release=BASELINE):
        self.folder, self.address, self.kafka = folder, address, PlainKafka(address)
        self._producer = self.kafka.producer(linger_ms=50, queue_buffering_max_messages=0)
        self.data = data
        """The folder of data sets, if one was given."""
        self.release = release
        """The git revision that today's code is compared with."""
        self.reached = {}
        """The figure that this run gave for each `Target`."""
        self._topics = 0
        self.filled, self.trained = cache(self._filled), cache(self._trained)
        self.training_file = cache(self._training_file)
        self._wait_for_groups()

    @contextmanager
    def project(self, workload, client="confluent", release=None, **topics):
        """Its services are killed and its own topics deleted afterwards."""
        project = Project(self.folder, self.address)
        project.program = release and (*launcher(self.folder, release), PROGRAM)
        project.set_kafka(client=client)
        lines = ['label = "y"', assignment("attributes", workload.attributes)]
        lines.append(assignment("calibrate", workload.calibrate))
        lines += [assignment(*setting) for setting in workload.settings.items()]
        if workload.registry:
            lines.append(assignment("registry", {"url": workload.registry}))
        project.env["STREAM_NB_CONFIG"] = project.write(
            f"{project.name}.toml", "\n".join([*lines, assignment("topics", topics)])
        )
        try:
            yield project
        finally:
            project.kill_services()
            own = [topic for topic in self.kafka.topics() if topic.startswith(project.name)]
            for topic in own:
                self.kafka.delete(topic)

    def new_topic(self, partitions=PARTITIONS, **config):
        self._topics += 1
        self.kafka.create(topic := f"input-{self._topics}", partitions, retention_ms=-1, **config)
        return topic

    def send(self, topic, events, encode=msgspec.json.encode):
        for number, event in enumerate(events, 1):
            self._producer.produce(topic, encode(event), event["id"].encode())
            if number % 100_000 == 0:
                self._producer.flush()
        assert self._producer.flush(60) == 0

    @contextmanager
    def feeding(self, topic, events, rate=1000):
        """Sends in the background. Yields the time of each event's sending, which grows."""
        producer, sent, stop = self.kafka.producer(linger_ms=0), [], threading.Event()

        def feed():
            began = time.time()
            while not stop.wait(0.002):
                for event in islice(events, int((time.time() - began) * rate) - len(sent)):
                    sent.append(time.time())
                    producer.produce(topic, msgspec.json.encode(event), event["id"].encode())
            producer.flush()

        thread = threading.Thread(target=feed)
        thread.start()
        try:
            yield sent
        finally:
            stop.set()
            thread.join()

    def committed(self, group):
        def partitions():
            asked = [ConsumerGroupTopicPartitions(group)]
            (found,) = self.kafka.admin.list_consumer_group_offsets(asked).values()
            with suppress(KafkaException):  # a new broker's coordinator is still loading
                return [found.result().topic_partitions]

        return sum(max(0, partition.offset) for partition in eventually(partitions)[0])

    def rate(self, service, group, backlog, warm_up=WARM_UP_SECONDS, seconds=TIMED_SECONDS):
        """Events a second from one commit to a later one, as the group's offsets show them."""
        commits = []

        def timed_enough():
            assert service.process.poll() is None, service.log
            done = self.committed(group)
            if done > (commits[-1][1] if commits else 0):
                commits.append((time.monotonic(), done))
            warm = [commit for commit in commits if commit[0] >= commits[0][0] + warm_up]
            over = done >= backlog or (len(warm) > 1 and warm[-1][0] - warm[0][0] >= seconds)
            return over and (warm if len(warm) > 2 else commits)

        (began, first), *_, (ended, last) = eventually(timed_enough, 180, pause=0.04)
        return (last - first) / (ended - began)

    def _wait_for_groups(self):
        """librdkafka's admin client can crash if it asks before a new broker has a coordinator."""
        consumer = Consumer(self.kafka.options | {"group.id": "benchmark"})
        consumer.committed([TopicPartition(self.new_topic(1), 0)], 60)
        consumer.close()

    def _filled(self, workload, size):
        topic = self.new_topic(workload.partitions)
        self.send(topic, workload.events(size, seed=2), workload.encode)
        return topic

    def _training_file(self, workload):
        """For the peers."""
        file = self.folder / f"training-{id(workload)}.jsonl"
        file.write_text("\n".join(map(json.dumps, workload.events(workload.training, seed=1))))
        return str(file)

    def _trained(self, workload, release=None):
        """A model topic that has learned the same events."""
        labeled = self.new_topic(workload.partitions)
        self.send(labeled, workload.events(workload.training, seed=1))
        topics = {"labeled": labeled, "model": f"{labeled}.model"}
        with self.project(workload, release=release, **topics) as project:
            trainer = project.start("trainer", "--until-idle")
            assert trainer.process.wait(_TRAINING_SECONDS) == 0, trainer.log
        return topics["model"]
