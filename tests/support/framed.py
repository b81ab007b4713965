"""What the tests of framed records share."""

import datetime as dt

import pytest

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record

MOMENT = dt.datetime(2024, 2, 29, 12, 30, 1, 500_000, dt.UTC)
ISO = "2024-02-29T12:30:01.500000+00:00"
HUGE = b"\xfe" + b"\xff" * 7 + b"\x7f"  # 2^62 - 1, as Avro writes a count
PROTOS = {
    "shop/place.proto": 'syntax = "proto3"; package shop; message Place { string city = 1; }',
    "order.proto": """
        syntax = "proto3";
        package shop;
        import "shop/place.proto";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        import "google/protobuf/struct.proto";
        message First { int32 n = 1; First next = 2; }
        message Outer {
          message Order {
            enum Size { SMALL = 0; LARGE = 1; }
            int64 order_id = 1; int32 item_count = 2; bool gift = 3; Size size = 4;
            optional string note = 5; Place place = 6; repeated Size sizes = 7;
            map<int32, Place> stops = 8; google.protobuf.Timestamp at = 9;
            google.protobuf.FloatValue weight = 10; bytes raw = 11;
            oneof payment { string card = 12; string iban = 13; }
            google.protobuf.Struct extra = 14;
          }
          repeated Order orders = 1;
        }
    """,
}


def record(value, headers=None, key=None):
    return Record("t", 0, 0, 0, key, value, headers)


def refusal(codec, value, headers=None):
    with pytest.raises(BadEvent) as caught:
        codec.decode(record(value, headers))
    return f"{caught.value.reason}: {caught.value}"


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}
