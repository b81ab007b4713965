"""What Avro through a Schema Registry costs the scorer, beside the same events in JSON."""

from dataclasses import replace
from io import BytesIO
from statistics import median

from fastavro import parse_schema, schemaless_writer

from benchmarks.contenders import Contender
from benchmarks.tables import print_table, spread
from benchmarks.throughput import take_turns
from benchmarks.workloads import PASSENGERS
from stream_nb.formats.events.codecs.framed import frame
from tests.support.registry import MockRegistry
from tests.support.serializers import avro_record

# Nullable, as most fields of real schemas are.
SCHEMA = avro_record(
    "Passenger", id="string", **{name: ["null", "string"] for name in (*PASSENGERS.attributes, "y")}
)


def avro_encoder(schema_id):
    prefix, parsed = frame(schema_id), parse_schema(SCHEMA)

    def encode(event):
        schemaless_writer(stream := BytesIO(), parsed, event)
        return prefix + stream.getvalue()

    return encode


def avro(bench, repeats):
    """The registry is a mock, which does not matter, as a scorer asks it only once."""
    with MockRegistry() as registry:
        encode = avro_encoder(registry.add("passengers-value", SCHEMA))
        framed = replace(PASSENGERS, backlog=600_000, encode=encode, registry=registry.url)
        contenders = [Contender(each, "score", "confluent") for each in (PASSENGERS, framed)]
        rates = list(take_turns(bench, repeats, contenders).values())
    print_table(
        ["Passengers as", "Events a second", "Share of JSON"],
        (
            [name, spread(rate), f"{median(rate) / median(rates[0]):.2f}"]
            for name, rate in zip(("JSON", "Avro"), rates)
        ),
    )
