"""Vectors in every format, from an event to a late label, its retraction and the page."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.support.serializers import Serializers, avro_record, compile_protos
from tests.support.web import Server

SCHEMA = """
label = "y"
calibrate = true
[attributes]
e = { kind = "vector", size = 3 }
"""
EVENTS = [{"id": f"e{n}", "e": [n % 2 - 0.25, n % 5 / 8, 0.5], "y": "ab"[n % 2]} for n in range(60)]
PROTO = 'syntax = "proto3"; message E { string id = 1; repeated float e = 2; string y = 3; }'


@pytest.mark.slow
def test_json_avro_protobuf_and_parquet_give_one_model(project, registry, tmp_path):
    project.configure(SCHEMA)
    project.env["STREAM_NB_REGISTRY__URL"] = registry.url
    serializers, floats = Serializers(registry.url), {"type": "array", "items": "float"}
    avro = serializers.avro("vectors-a", avro_record("E", id="string", e=floats, y="string"))
    protobuf = serializers.protobuf("vectors-p", compile_protos(tmp_path, {"e.proto": PROTO})("E"))
    framed = [*map(avro, EVENTS[20:40]), *map(protobuf, EVENTS[40:])]
    project.train([*EVENTS[:20], *framed, {"e": [1, 2], "y": "a"}])
    assert len(project.dead_letters()) == 1
    project.run("model", "--export", "served.json")

    types = pa.schema({"id": pa.string(), "e": pa.list_(pa.float32(), 3), "y": pa.string()})
    pq.write_table(pa.Table.from_pylist(EVENTS, types), project.folder / "events.parquet")
    assert 'e = {kind = "vector", size = 3}' in (
        project.run("init", "events.parquet", "--label", "y").stdout
    )
    project.run("evaluate", "events.parquet", "--save", "file.json")
    served, from_file = (
        project.json("predict", "e=[0.3, 0, 0.5]", "--model", name)["probabilities"]
        for name in ("served.json", "file.json")
    )
    assert abs(served["a"] - from_file["a"]) < 1e-6
    assert "events with one" in project.run("model").stdout


@pytest.mark.slow
def test_a_packed_vector_is_joined_learned_shown_and_taken_back(project, page):
    project.configure(SCHEMA)
    project.train(EVENTS)
    before = project.json("predict", "e=[0.3, 0, 0.5]")["probabilities"]
    (prediction,) = project.score([{"id": "new", "e": [0.7, 0.1, 0.4]}])
    assert prediction["prediction"] == "b"
    project.send("labels", [{"id": "new", "y": "a"}])
    project.run("joiner", "--until-idle")
    project.train()
    assert project.json("model")["attributes"]["e"]["observed"] == {"a": 31, "b": 30}
    learned = {event["id"]: event["e"] for event in project.kafka.values(project.topic("labeled"))}
    assert learned["new"] == prediction["attributes"]["e"] == "float16:mjlmLmY2"

    page.goto(Server(project, "dashboard", "--port").ready().url)
    expect(page.locator("#model")).to_contain_text("a mean vector for each class")
    page.locator("#feed button").filter(has_text="e = (3 numbers)").click()
    expect(page.locator("#why .main-terms")).to_contain_text("e = (3 numbers)")

    project.run("retract", "--id", "new", "--yes")
    project.train()
    after = project.json("predict", "e=[0.3, 0, 0.5]")["probabilities"]
    assert abs(after["a"] - before["a"]) < 1e-6
    project.run("verify")
