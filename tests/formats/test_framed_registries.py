"""The ways in which registries and their producers differ."""

import base64
import json

import pytest
from msgspec.structs import replace

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.formats.events.codecs.framed import Framed, frame
from stream_nb.transport.registry import Registry
from stream_nb.transport.registry_settings import RegistrySettings
from tests.support.framed import logical, record, refusal
from tests.support.serializers import avro_record

NESTED = 'syntax = "proto3"; message M { map<string,string> m = 2; message In { string a = 1; } }'
SPELLED = """
    syntax = "proto3";
    message M {
      repeated .M.MEntry m = 2;
      message MEntry { option map_entry = true; string key = 1; string value = 2; }
      message In { string a = 1; }
      message Last { string z = 1; }
    }
"""
MISSING = 404, {"error_code": 40403}


def codec_with(registry, **settings):
    return Framed(Registry(RegistrySettings(url=registry.url, **settings)))


@pytest.mark.parametrize("text", [NESTED, SPELLED], ids=["map", "entry"])
@pytest.mark.parametrize("serialized", [(500, {}), (200, {"schema": "\n\x07M.proto"})])
def test_protobuf_is_read_from_its_text(registry, codec, text, serialized):
    registry.quirk = lambda _, query: "format" in query and serialized
    prefix = frame(registry.add("t", text, "PROTOBUF"))
    assert codec.decode(record(prefix + b"\0\x12\x06\n\x01k\x12\x01v")) == {"m": {"k": "v"}}
    for indexes in (b"\x04\0\0", b"\x04\0\x02"):  # without the map's entry, and with it
        assert codec.decode(record(prefix + indexes + b"\n\x01x")) == {"a": "x"}
    assert "bad-schema" in refusal(codec, frame(registry.add("t", "message {", "PROTOBUF")))


def test_java_decides_where_the_indexes_fit_both_ways(registry, codec):
    text = NESTED[:-1] + "message Last { string z = 1; } }"
    value = frame(registry.add("t", text, "PROTOBUF")) + b"\x04\0\x02\n\x01x"
    assert codec.decode(record(value)) == {"z": "x"}


def test_text_that_protoc_refuses_is_read_from_its_descriptor(registry, codec, messages):
    value = frame(registry.add("t", "message {", "PROTOBUF")) + b"\0\n\x01x"

    def go_down(*_):
        registry.failure = 503

    registry.quirk = go_down
    with pytest.raises(KafkaTrouble):
        codec.decode(record(value))
    text = base64.b64encode(messages("shop.Place").DESCRIPTOR.file.serialized_pb).decode()
    answer = 200, {"schemaType": "PROTOBUF", "schema": text}
    registry.failure, registry.quirk = None, lambda _, query: "format" in query and answer
    assert codec.decode(record(value)) == {"city": "x"}


def test_an_id_is_read_in_the_context_of_its_topic(registry, codec):
    value = frame(registry.add("other", avro_record("A", default="int"))) + b"\x02"
    registry.add("part", avro_record("Part", wrong="int"))
    registry.add(":.sales:part", avro_record("Part", n="int"))
    sales = {
        "subject": ":.sales:sales-value",
        "schema": json.dumps(avro_record("A", part="Part")),
        "references": [{"name": "Part", "subject": "part", "version": 1}],
    }
    answers = {"sales-value": (200, sales), ":.sales:": (200, sales), "t-value": MISSING}
    registry.quirk = lambda _, query: answers.get(query.get("subject"))
    sale = replace(record(value, key=value), topic="sales")
    assert codec.decode(record(value)) == {"default": 1}
    assert codec.decode(sale) == {"part": {"n": 1}}
    assert codec.decode_key(sale) == {"default": 1}
    del sales["subject"]
    assert codec_with(registry, context="sales").decode(record(value)) == {"part": {"n": 1}}
    Registry(RegistrySettings(url=registry.url, context=".sales")).register("p", "{}", "JSON")
    assert ":.sales:p" in registry.subjects


def test_a_schema_that_is_hidden_for_lack_of_permission_stops_the_reader(registry):
    codec = codec_with(registry, username="me", password="word")
    registry.quirk = lambda path, _: (403, {}) if path.startswith("/subjects/") else MISSING
    for _ in range(2):
        with pytest.raises(StreamNBError, match="refused access to /subjects/t-value") as caught:
            codec.decode(record(frame(1)))
        assert type(caught.value) is StreamNBError


def test_credentials_that_see_no_subject_stop_the_reader(registry):
    registry.quirk = lambda path, _: (200, []) if path == "/subjects" else MISSING
    with pytest.raises(StreamNBError, match="shows these credentials no subjects"):
        codec_with(registry, token="t").decode(record(frame(1)))


def test_the_first_unknown_schema_of_a_topic_is_logged(registry, caplog):
    codec = codec_with(registry, username="me", password="word")
    assert all("unknown-schema" in refusal(codec, frame(n)) for n in (1, 2))
    (warning,) = caplog.messages
    assert "t-value" in warning and "permission" in warning


def test_confluent_clouds_headers_go_with_a_token(registry):
    codec = codec_with(registry, token="t", logical_cluster="lsrc-1", identity_pool_id="pool-2")
    assert codec.decode(record(frame(registry.add("t", "{}", "JSON")) + b"{}")) == {}
    assert registry.headers["target-sr-cluster"] == "lsrc-1"
    assert registry.headers["Confluent-Identity-Pool-Id"] == "pool-2"


@pytest.mark.parametrize(
    "kind",
    [
        logical("bytes", "decimal", precision=2, scale=3),
        logical("bytes", "decimal", precision=2, scale=-1),
        logical("bytes", "decimal", precision="2"),
        logical("fixed", "decimal", size=2, precision=5) | {"name": "F"},
        logical("bytes", ["decimal"]),
    ],
)
def test_an_invalid_logical_type_is_ignored(registry, codec, kind):
    payload = b"\x02\x01" if kind["type"] == "bytes" else b"\x00\x01"
    event = codec.decode(record(frame(registry.add("t", avro_record("A", x=kind))) + payload))
    assert event == {"x": "AQ==" if kind["type"] == "bytes" else "AAE="}
