"""The peers' loops: exactly-once, with large batches and a commit about three times a second.

`handle` turns an event into a result or None. Without one, a loop copies bytes: the limit.
"""

import time

from msgspec import json

COMMIT_SECONDS = 0.3
_LIBRDKAFKA_CONSUMER = {"fetch.queue.backoff.ms": 10, "queued.min.messages": 100_000}
_LIBRDKAFKA_PRODUCER = {"linger.ms": 100, "batch.size": 1_000_000, "retry.backoff.ms": 10}


def confluent(job, handle):
    output = job["output"]
    for messages, produce in _confluent_batches(job):
        for message in messages:
            value = message.value()
            if handle:
                result = handle(json.decode(value), message.timestamp()[1])
                value = result and json.encode(result)
            if value:
                produce(output, value, message.key(), message.partition())


def confluent_many(job, handle):
    """`handle` takes a list of events and a list of their times, and gives a result for each."""
    output = job["output"]
    for messages, produce in _confluent_batches(job):
        events = [json.decode(message.value()) for message in messages]
        results = handle(events, [message.timestamp()[1] for message in messages])
        for message, result in zip(messages, results):
            produce(output, json.encode(result), message.key(), message.partition())


def ready_made(job):
    """Writes the same prediction for each event: the limit for a scorer's output."""
    output, prediction = job["output"], job["prediction"].encode()
    for messages, produce in _confluent_batches(job):
        for message in messages if job["task"] == "decode" else ():
            json.decode(message.value())
        for message in messages:
            produce(output, prediction, message.key(), message.partition())


def _confluent_batches(job):
    """Yields messages and `produce`, inside a transaction."""
    from confluent_kafka import Consumer, Producer, TopicPartition

    common = {"bootstrap.servers": job["address"], "socket.nagle.disable": True}
    group = {"group.id": job["group"], "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    consumer = Consumer(common | group | _LIBRDKAFKA_CONSUMER)
    unbounded = {"queue.buffering.max.messages": 0, "delivery.report.only.error": True}
    producer = Producer(
        common | _LIBRDKAFKA_PRODUCER | unbounded | {"transactional.id": job["group"]}
    )
    producer.init_transactions()
    consumer.subscribe([job["input"]])
    while True:
        producer.begin_transaction()
        deadline = time.monotonic() + COMMIT_SECONDS
        while time.monotonic() < deadline:
            if messages := consumer.consume(job["batch"], 0.05):
                yield messages, producer.produce
        producer.flush()
        read = consumer.position(consumer.assignment())
        if offsets := [
            TopicPartition(p.topic, p.partition, p.offset) for p in read if p.offset > 0
        ]:
            producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()


def kafka_python(job, handle):
    from kafka import KafkaConsumer, KafkaProducer
    from kafka.structs import OffsetAndMetadata

    common = {"bootstrap_servers": job["address"], "retry_backoff_ms": 10, "metrics_enabled": False}
    consumer = KafkaConsumer(
        group_id=job["group"],
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        **common,
    )
    producer = KafkaProducer(
        transactional_id=job["group"], batch_size=512 * 1024, linger_ms=100, **common
    )
    producer.init_transactions()
    consumer.subscribe([job["input"]])
    consumer.partitions_for_topic(job["input"])
    while True:
        offsets, deadline = {}, time.monotonic() + COMMIT_SECONDS
        producer.begin_transaction()
        while time.monotonic() < deadline or not offsets:
            for partition, records in consumer.poll(100, job["batch"]).items():
                for record in records:
                    value = record.value
                    if handle:
                        result = handle(json.decode(value), record.timestamp)
                        value = result and json.encode(result)
                    if value:
                        producer.send(job["output"], value, record.key, None, record.partition)
                offsets[partition] = OffsetAndMetadata(records[-1].offset + 1, "", -1)
        producer.flush()
        producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
        producer.commit_transaction()


def quix(job, handle):
    from quixstreams import Application

    app = Application(
        job["address"],
        consumer_group=job["group"],
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=COMMIT_SECONDS,
        consumer_extra_config=_LIBRDKAFKA_CONSUMER,
        producer_extra_config=_LIBRDKAFKA_PRODUCER,
        state_dir=job["group"],
        loglevel="WARNING",
    )
    events = app.dataframe(app.topic(job["input"]))
    results = events.apply(lambda event, key, time, headers: handle(event, time), metadata=True)
    results.filter(bool).to_topic(app.topic(job["output"]))
    app.run()
