"""Records as Confluent's own serializers write them. Nothing here imports the product."""

import json
import subprocess
import sys

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass


def avro_record(name, /, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def compile_protos(folder, files):
    """From {file name: text} to a function that gives a message's class by its full name."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports", "-oall"]
    subprocess.run([*command, *files], cwd=folder, check=True)
    pool = DescriptorPool()
    for file in FileDescriptorSet.FromString((folder / "all").read_bytes()).file:
        pool.Add(file)
    return lambda name: GetMessageClass(pool.FindMessageTypeByName(name))


class Serializers:
    """Each method registers a schema, and returns a function from an event to its bytes.

    With `by_guid`, the function returns the bytes and the headers.
    """

    def __init__(self, url, by_guid=False):
        self.client, self._by_guid = SchemaRegistryClient({"url": url}), by_guid
        self._conf = {"subject.name.strategy.type": "TOPIC"}
        if by_guid:
            self._conf["schema.id.serializer"] = header_schema_id_serializer

    def avro(self, topic, schema, *referred):
        references = []
        for each in referred:
            self.client.register_schema(each["name"], Schema(json.dumps(each), "AVRO"))
            references.append(SchemaReference(each["name"], each["name"], 1))
        schema = Schema(json.dumps(schema), "AVRO", references)
        return self._writer(topic, AvroSerializer(self.client, schema, conf=self._conf))

    def json_schema(self, topic, **properties):
        schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Event"}
        schema |= {"type": "object", "properties": {k: {"type": v} for k, v in properties.items()}}
        return self._writer(topic, JSONSerializer(json.dumps(schema), self.client, conf=self._conf))

    def protobuf(self, topic, kind):
        write = self._writer(topic, ProtobufSerializer(kind, self.client, self._conf))
        return lambda event: write(kind(**event))

    def _writer(self, topic, serializer):
        def write(event):
            context = SerializationContext(topic, "value", [])
            value = serializer(event, context)
            return (value, context.headers) if self._by_guid else value

        return write
