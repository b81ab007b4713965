"""Predictions behind a Schema Registry, read by Confluent's deserializers and by our readers."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import Client
from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Record
from stream_nb.formats.events.codecs.framed import frame
from stream_nb.service.codecs import PredictionWriter, prediction_reader
from stream_nb.service.configuration import layer_settings
from tests.support.driver import Driver
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.registry import MockRegistry

EVERYTHING = {
    "label": "y",
    "attributes": {"colour": "category", "tags": "set"},
    "calibrate": True,
    "positive": "a",
    "threshold": 0.5,
    "abstain_below": 0.6,
    "scorer": {"explain": True, "top": 1, "keep": ["trace"]},
}


@pytest.mark.parametrize("form", ["avro", "json-schema"])
@pytest.mark.parametrize(
    "given", [EVERYTHING, {"label": "y", "attributes": {"colour": "category"}}]
)
def test_each_format_holds_all_that_json_does(form, given):
    events = [{"id": 7, "colour": "red", "tags": ["x", 1.5], "trace": True}, {"colour": None}]
    with MockRegistry() as registry:
        values = {}
        for name in ("json", form):
            more = {"registry": {"url": registry.url}, "output": {"format": name}}
            driver = Driver(layer_settings(given | more, {}, ""))
            driver.run(Trainer, MODEL_F)
            values[name] = [output.value for output in driver.run(Scorer, events).outputs]
        client = SchemaRegistryClient({"url": registry.url})
        theirs = (
            AvroDeserializer(client) if form == "avro" else JSONDeserializer(None, None, client)
        )
        context = SerializationContext("stream-nb.predictions", MessageField.VALUE)
        for plain, framed in zip(values["json"], values[form], strict=True):
            ours = prediction_reader(driver.settings).as_json(Record("", 0, 0, 0, None, framed))
            assert json.loads(ours.value) == json.loads(plain)
            assert theirs(framed, context)["probabilities"] == json.loads(plain)["probabilities"]
        assert list(registry.subjects) == ["stream-nb.predictions-value"]


def test_a_format_needs_a_registry():
    with pytest.raises(StreamNBError, match=r"needs \[registry\] url"):
        layer_settings(EVERYTHING | {"output": {"format": "avro"}}, {}, "")


@pytest.mark.slow
def test_a_topic_of_mixed_formats_is_watched_joined_and_verified(colours):
    colours.train(MODEL_F)
    ids = {"json": "one", "avro": 2**70, "json-schema": 3}
    with MockRegistry() as registry:
        colours.env["STREAM_NB_REGISTRY__URL"] = registry.url
        for form, name in ids.items():
            colours.env["STREAM_NB_OUTPUT__FORMAT"] = form
            colours.send("unlabeled", [{"id": name, "colour": "red"}], partition=0)
            colours.run("scorer", "--until-idle")
        lines = colours.run("watch", "--from-beginning", "--until-idle", "--json").stdout
        watched = list(map(json.loads, lines.splitlines()))
        assert [prediction["id"] for prediction in watched] == ["one", str(2**70), 3]

        config = colours.write("client.toml", f'{COLOUR_SCHEMA}[registry]\nurl = "{registry.url}"')
        with Client(config, name=colours.name, bootstrap_servers=colours.address) as client:
            assert list(client.predictions(from_beginning=True, until_idle=True)) == watched
        colours.send("labels", [{"id": name, "y": "A"} for name in ids.values()])
        colours.run("joiner", "--until-idle")
        assert colours.json("status")["served"]["labelled"] == 3
        colours.run("verify")


def json_schema_writer(registry):
    more = {"registry": {"url": registry.url}, "output": {"format": "json-schema"}}
    return PredictionWriter(layer_settings(EVERYTHING | more, {}, ""))


def test_a_new_subject_gets_closed_objects_which_can_gain_fields(registry):
    schema = json.loads(registry.schemas[json_schema_writer(registry).register() - 1]["schema"])
    assert all(
        o["additionalProperties"] is False for o in [schema, *schema["definitions"].values()]
    )


@pytest.mark.parametrize(("more", "used"), [({}, 1), ({"additionalProperties": False}, 2)])
def test_only_an_open_schema_of_predictions_stays_in_use(registry, more, used):
    earlier = {"title": "Prediction", "type": "object", "properties": {"probabilities": {}}}
    registry.add("stream-nb.predictions-value", earlier | more, "JSON")
    assert json_schema_writer(registry).values([b"{}"]) == [frame(used) + b"{}"]
    assert len(registry.schemas) == used
