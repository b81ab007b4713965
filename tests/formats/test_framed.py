"""Avro, Protobuf and JSON Schema, from Confluent's serializers and through the mock registry."""

import uuid
from decimal import Decimal

import pytest

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.codecs.framed import frame
from stream_nb.formats.events.source import EventSource
from tests.support.framed import ISO, MOMENT, PROTOS, logical, record
from tests.support.serializers import Serializers, avro_record


def test_avro_gives_plain_values(registry, codec):
    name = uuid.UUID(int=7)
    exact = {"type": "bytes", "connect.name": "org.apache.kafka.connect.data.Decimal"}
    variable = avro_record("Variable", scale="int", value="bytes")
    variable["connect.name"] = "io.debezium.data.VariableScaleDecimal"
    cases = {
        "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.50"), -12.5),
        "serial": (logical("bytes", "decimal", precision=30), Decimal(10**25 + 1), 10**25 + 1),
        "day": (["null", logical("int", "date")], MOMENT.date(), "2024-02-29"),
        "clock": (logical("long", "time-micros"), MOMENT.time(), "12:30:01.500000"),
        "at": (logical("long", "timestamp-millis"), MOMENT, ISO),
        "local": (logical("long", "local-timestamp-micros"), MOMENT.replace(tzinfo=None), ISO),
        "name": (logical("string", "uuid"), name, str(name)),
        "size": ({"type": "enum", "name": "Size", "symbols": ["S", "L"]}, "L", "L"),
        "raw": ({"type": "map", "values": "bytes"}, {"a": b"\xff"}, {"a": "/w=="}),
        "weights": ({"type": "array", "items": "float"}, [0.1], [0.1]),
        "nothing": ({"type": "array", "items": "null"}, [None] * 2, [None] * 2),
        "odd": (logical("int", "of-their-own"), 3, 3),
        "born": ({"type": "int", "connect.name": "io.debezium.time.Date"}, 1, "1970-01-02"),
        "cost": (exact | {"connect.parameters": {"scale": "2"}}, b"\x30\x39", 123.45),
        "rate": (variable, {"scale": 1, "value": b"\x0f"}, 1.5),
        "again": (["null", "Variable"], {"scale": 0, "value": b"\x02"}, 2),
    }
    kinds, given, plain = ({name: case[at] for name, case in cases.items()} for at in range(3))
    write = Serializers(registry.url).avro("t", avro_record("shop.Order", **kinds))
    assert codec.decode(record(write(given))) == plain


@pytest.mark.parametrize("by_guid", [False, True])
def test_formats_versions_and_references_mix_in_one_topic(registry, codec, messages, by_guid):
    serializers, place = Serializers(registry.url, by_guid), avro_record("geo.Place", city="string")
    new = avro_record("A", n="long", place="geo.Place", other=["null", "geo.Place"])
    written = [
        serializers.avro("t", avro_record("A", n="int"))({"n": 1}),
        serializers.avro("t", new, place)({"n": 2, "place": {"city": "Graz"}, "other": None}),
        serializers.json_schema("t", n="integer")({"n": 3}),
        serializers.protobuf("t", messages("shop.First"))({"n": 4}),
        serializers.protobuf("t", messages("shop.Outer.Order"))({"place": {"city": "Linz"}}),
    ]
    records = [record(*each) if by_guid else record(each) for each in written]
    records.append(record(b'{"n": 6}'))
    columns, _ = codec.columns(records, ["n", "place.city"])
    assert [n for n in columns["n"] if n] == [1, 2, 3, 4, 6]
    assert [city for city in columns["place.city"] if city] == ["Graz", "Linz"]
    asked = len(registry.requests)
    assert codec.columns(records, ["n"])[0]["n"] == columns["n"]
    assert len(registry.requests) == asked


@pytest.mark.parametrize("as_text", [False, True])
def test_protobuf_keeps_zeros_and_field_names(registry, codec, messages, as_text):
    order = {"order_id": 2**60, "sizes": [1, 7], "stops": {3: {"city": "Graz"}}, "at": MOMENT}
    order |= {"weight": {"value": 0.1}, "raw": b"\xff", "card": "", "extra": {"a": ["b"]}}
    value = Serializers(registry.url).protobuf("t", messages("shop.Outer.Order"))(order)
    if as_text:
        registry.add("place", PROTOS["shop/place.proto"], "PROTOBUF")
        reference = {"name": "shop/place.proto", "subject": "place", "version": 1}
        value = frame(registry.add("t", PROTOS["order.proto"], "PROTOBUF", [reference])) + value[5:]
    assert codec.decode(record(value)) == {
        "order_id": 2**60,
        "item_count": 0,
        "gift": False,
        "size": "SMALL",
        "note": None,
        "place": None,
        "sizes": ["LARGE", "7"],
        "stops": {"3": {"city": "Graz"}},
        "at": ISO,
        "weight": 0.1,
        "raw": "/w==",
        "card": "",
        "iban": None,
        "extra": {"a": ["b"]},
    }


def test_protobuf_imports_what_the_registry_has_built_in(registry, codec):
    text = """
        syntax = "proto3";
        import "confluent/meta.proto";
        import "confluent/type/decimal.proto";
        import "google/type/date.proto";
        message Row {
          confluent.type.Decimal price = 1 [(confluent.field_meta) = {doc: "In euros"}];
          google.type.Date day = 2;
        }
    """
    payload = bytes.fromhex("00 0a06 0a023039 1802 1207 08e80f 1002 181d")
    value = frame(registry.add("t", text, "PROTOBUF")) + payload
    assert codec.decode(record(value)) == {"price": 123.45, "day": "2024-02-29"}


def test_a_framed_key_is_an_id(registry, codec):
    source, serializers = EventSource(codec), Serializers(registry.url)
    row = serializers.avro("k", avro_record("Key", shop="string", n="int"))({"shop": "a", "n": 7})
    bare, ((_, guid),) = Serializers(registry.url, by_guid=True).avro("k", {"type": "long"})(8)
    assert source.key(record(b"", key=row)) == "a|7"
    assert source.key(record(b"", [("__key_schema_id", guid)], bare)) == 8
    assert source.key(record(b"", key=b"plain")) == "plain"
    with pytest.raises(BadEvent, match="in the key, the registry has no schema 99"):
        source.key(record(b"", key=frame(99)))
