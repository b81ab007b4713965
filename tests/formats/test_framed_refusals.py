"""Broken, odd and hostile framed records."""

import random
import sys

import pytest

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.codecs.framed import frame
from stream_nb.formats.events.codecs.json import JSON, encode
from tests.support.framed import HUGE, MOMENT, logical, record, refusal
from tests.support.serializers import Serializers, avro_record


@pytest.mark.parametrize(
    ("kind", "payload", "why"),
    [
        ("string", b"\x08ab", "it ends too soon"),
        ("string", HUGE, "bad-payload"),
        ("string", b"\x02\xff", "utf-8"),
        ("int", b"\x02\x02", "bytes are left over"),
        ({"type": "array", "items": "int"}, HUGE, "it ends too soon"),
        ({"type": "array", "items": "null"}, HUGE, "over 10,000 empty items"),
        ({"type": "array", "items": avro_record("Empty", a="null")}, HUGE, "10,000 empty items"),
        (["null", "Event"], b"\x02" * 400_000, "nested over 100 deep"),
        ("Event", b"", "nested over 100 deep"),
        ("string", b"a" * 600_000, "too-large"),
        ("Unknown", b"", "bad-schema: schema 1 cannot be used"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_avro_is_refused(registry, codec, kind, payload, why):
    value = frame(registry.add("t", avro_record("Event", field=kind))) + payload
    assert why in refusal(codec, value)


def test_avro_that_only_java_would_write_is_read(registry, codec):
    schema = avro_record("A", until=logical("long", "timestamp-millis"))
    schema["fields"][0]["default"] = None
    assert codec.decode(record(frame(registry.add("t", schema)) + HUGE)) == {"until": None}


def test_recursive_avro_is_read_after_a_refusal(registry, codec):
    prefix = frame(registry.add("t", avro_record("Link", next=["null", "Link"])))
    refusal(codec, prefix + b"\x02" * 200)
    assert codec.decode(record(prefix + b"\x02\x00")) == {"next": {"next": None}}


def test_other_broken_records_are_refused(registry, codec, messages):
    serializers = Serializers(registry.url)
    prefix = serializers.protobuf("t", messages("shop.First"))({})[:5]
    assert "no message at [9]" in refusal(codec, prefix + b"\x02\x12")
    assert "indexes are broken" in refusal(codec, prefix + b"\xff" * 1000)
    assert "over 524,288 values" in refusal(codec, prefix + b"\x02\x02" + b"\x0a\x00" * 100_000)
    deep = link = messages("shop.First")()
    for _ in range(300):
        link = link.next
    link.n = 1
    assert "bad-payload" in refusal(codec, prefix + b"\x00" + deep.SerializeToString())
    assert "bad-schema" in refusal(codec, frame(registry.add("t", "message {", "PROTOBUF")))
    assert "not-an-object" in refusal(codec, serializers.avro("t", {"type": "long"})(8))
    assert "neither a schema's id nor its GUID" in refusal(codec, b"\x00\x01")
    assert "neither" in refusal(codec, b"{}", [("__value_schema_id", b"\x01short")])


def test_damaged_payloads_give_json_values_or_a_dead_letter(registry, codec, messages):
    serializers, chance = Serializers(registry.url), random.Random(1)
    kinds = {"a": ["null", "string"], "b": {"type": "map", "values": logical("int", "date")}}
    order = {"stops": {3: {"city": "Graz"}}, "at": MOMENT, "extra": {"a": 1}}
    for value in (
        serializers.avro("t", avro_record("A", **kinds))({"a": "text", "b": {"c": 1}}),
        serializers.protobuf("t", messages("shop.Outer.Order"))(order),
    ):
        events = []
        for _ in range(1000):
            damaged = bytearray(value)
            damaged[chance.randrange(5, len(value))] = chance.randrange(256)
            try:
                events.append(codec.decode(record(bytes(damaged))))
            except BadEvent as error:
                assert error.reason == "bad-payload"
        assert 0 < len(list(map(encode, events))) < 1000


def test_what_is_missing_is_named(registry, codec, monkeypatch):
    value = frame(registry.add("t", avro_record("A", n="int"))) + b"\x02"
    assert "set url in [registry]" in refusal(JSON, value)
    monkeypatch.delitem(sys.modules, "stream_nb.formats.events.codecs.avro", raising=False)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(StreamNBError, match=r"pip install 'stream-nb\[registry\]'") as caught:
        codec.decode(record(value))
    assert not isinstance(caught.value, BadEvent)
