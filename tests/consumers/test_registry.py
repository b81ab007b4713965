"""The services on topics whose schemas are in a registry."""

import tomllib
from decimal import Decimal

import pytest

from stream_nb.formats.events.codecs.framed import frame
from tests.support.kafka import headers
from tests.support.project import MODEL_F
from tests.support.serializers import Serializers, avro_record, compile_protos

COLOUR = {"type": "enum", "name": "paint.Colour", "symbols": ["red", "blue"]}
EVENT = avro_record("Event", id="string", colour="string", y=["null", "string"])
PROTOS = {
    "colour.proto": 'syntax = "proto3"; enum Colour { red = 0; blue = 1; }',
    "event.proto": """
        syntax = "proto3";
        import "colour.proto";
        message Event { string id = 1; Colour colour = 2; optional string y = 3; }
    """,
}


@pytest.mark.slow
def test_every_format_through_a_real_registry(colours, apicurio, tmp_path):
    colours.env["STREAM_NB_REGISTRY__URL"] = apicurio
    serializers = Serializers(apicurio)
    with_enum = avro_record("Event", id="string", colour="paint.Colour", y=["null", "string"])
    writers = [
        serializers.protobuf("proto", compile_protos(tmp_path, PROTOS)("Event")),
        serializers.avro("avro", with_enum, COLOUR),
        serializers.json_schema("json", id="string", colour="string"),
        dict,
    ]
    labeled = [write({"id": "x"} | event) for write, event in zip(writers, MODEL_F)]
    colours.train([*labeled, frame(999) + b"\x00", labeled[1][:-1]], partition=0)
    reasons = [headers(letter)["reason"] for letter in colours.dead_letters()]
    assert sorted(reasons) == ["bad-payload", "unknown-schema"]

    events = [write({"id": str(n), "colour": "red"}) for n, write in enumerate(writers)]
    scored = {p["id"]: p["probabilities"]["A"] for p in colours.score(events)}
    assert scored == dict.fromkeys("0123", pytest.approx(27 / 32))
    colours.run("verify")

    colours.env["STREAM_NB_REGISTRY__URL"] = apicurio.removesuffix("/apis/ccompat/v6")
    colours.send("labeled", labeled)
    assert "Check registry.url" in colours.run("trainer", "--until-idle", status=1).stderr
    assert len(colours.dead_letters()) == 2


def test_init_and_the_trainer_follow_a_table_in_avro(project, registry):
    project.env["STREAM_NB_REGISTRY__URL"] = registry.url
    price = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    row, source = avro_record("Value", price=price, y="string"), avro_record("Source", db="string")
    fields = {"before": ["null", row], "after": ["null", "Value"], "source": source, "op": "string"}
    write = Serializers(registry.url).avro("t", avro_record("shop.Envelope", **fields))

    def change(op, before, after):
        return write({"before": before, "after": after, "source": {"db": "shop"}, "op": op})

    rows = [{"price": Decimal(n) / 4, "y": "ab"[n >= 40]} for n in range(80)]
    project.send("labeled", [change("c", None, row) for row in rows], partition=0)
    proposed = project.run("init", "--topic", project.topic("labeled"), "--label", "y").stdout
    assert list(tomllib.loads(proposed)["attributes"]) == ["price"]
    project.configure(proposed)
    changes = [change("u", rows[0], rows[0] | {"y": "b"}), change("d", rows[1], None), None]
    project.train(changes, partition=0)
    assert project.json("model")["classes"] == {"a": 38, "b": 41}


@pytest.mark.slow
def test_an_outage_is_waited_out_or_named_and_makes_no_dead_letter(colours, registry):
    colours.env["STREAM_NB_REGISTRY__URL"] = registry.url
    write = Serializers(registry.url).avro("t", EVENT)
    colours.send("labeled", [write({"id": "x"} | event) for event in MODEL_F])
    label, label_headers = Serializers(registry.url, by_guid=True).avro(
        "labels", avro_record("Label", id="string", y="string")
    )({"id": "late", "y": "B"})
    colours.send("labels", [label], headers=label_headers)

    registry.failure, cause = 503, f"The Schema Registry at {registry.url} is not available"
    trainer = colours.start("trainer", "--until-idle").wait_for(cause, times=2)
    registry.failure = None
    assert trainer.wait() == 0
    (prediction,) = colours.score([write({"id": "late", "colour": "red"})])
    assert prediction["probabilities"]["A"] == pytest.approx(27 / 32)

    registry.failure = 503
    joiner = colours.start("joiner", "--until-idle").wait_for(cause)
    wrong = colours.write("wrong.jsonl", '{"colour": "red", "y": "A"}')
    init = ["init", "--topic", colours.topic("labeled"), "--label", "y"]
    for command in (["verify"], ["replay", wrong, "--retract"], init):
        assert cause in colours.run(*command, status=1).stderr
    registry.failure = None
    assert joiner.wait() == 0

    registry.failure = 401
    colours.send("unlabeled", [write({"id": "next", "colour": "red"})])
    assert "refused access" in colours.run("scorer", "--until-idle", status=1).stderr
    registry.failure = None
    colours.train()
    assert colours.json("model")["classes"] == {"A": 3, "B": 2}
    assert not colours.dead_letters()
