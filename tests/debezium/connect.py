"""Kafka Connect with Debezium's PostgreSQL connector, both from Maven Central."""

import os
from contextlib import contextmanager

from platformdirs import user_cache_path

from stream_nb.broker.node import HOST, free_port
from stream_nb.broker.processes import child
from stream_nb.broker.runtime import KAFKA_VERSION, download, find_jars, find_java
from tests.debezium.postgres import USER

DEBEZIUM_VERSION = "3.7.1.Final"
PREFIX = "shop"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def class_path():
    """Kafka's own jars come first, so that they win over the versions that Debezium names."""
    repository = user_cache_path("stream-nb", ensure_exists=True) / "debezium-repository"
    connect = download(repository, f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}")
    debezium = download(repository, f"io.debezium:debezium-connector-postgres:{DEBEZIUM_VERSION}")
    return os.pathsep.join(map(str, [find_jars() / "*", *connect, *debezium]))


@contextmanager
def capturing(folder, jars, kafka_address, postgres):
    """Send the changes of each table to the topic `shop.public.TABLE`, with Debezium's defaults."""
    worker = {
        "bootstrap.servers": kafka_address,
        "listeners": f"http://{HOST}:{free_port()}",
        "key.converter": JSON_CONVERTER,
        "value.converter": JSON_CONVERTER,
        # Or a null becomes the column's default.
        "value.converter.replace.null.with.default": "false",
        "offset.storage.file.filename": folder / "connect.offsets",
        "plugin.discovery": "service_load",
    }
    connector = {
        "name": PREFIX,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "topic.prefix": PREFIX,
        "database.hostname": HOST,
        "database.port": postgres.port,
        "database.user": USER,
        "database.dbname": "postgres",
    }
    files = {folder / "worker.properties": worker, folder / "connector.properties": connector}
    for path, properties in files.items():
        path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    java = [find_java(), "-Xmx512m", "-XX:+UseSerialGC", "-Dlog4j2.level=WARN", "-cp", jars]
    command = [*java, "org.apache.kafka.connect.cli.ConnectStandalone", *files]
    with (folder / "connect.log").open("wb") as log, child(command, stdout=log, stderr=log):
        yield
