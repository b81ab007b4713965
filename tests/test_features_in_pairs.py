"""Any two features work together, on a real broker.

Each run has every kind of attribute and every codec. It seeds, joins, corrects, retracts, exports
and explains. The runs differ in their switches, and hold every pair of those between them.
"""

import json
import random
from collections import Counter
from itertools import combinations, product
from typing import NamedTuple

import pytest

from tests.support import eventually
from tests.support.serializers import Serializers, avro_record, compile_protos
from tests.support.web import Server


class Switches(NamedTuple):
    envelope: str | None
    calibrate: bool
    pairs: bool
    forgetting: bool
    transform: bool
    tenants: bool
    delay: bool
    serve: bool
    trees: bool


RUNS = [
    Switches(envelope, *(digit == "1" for digit in digits))
    for envelope, some in {
        None: ("00000000", "11111110", "00001110", "11110001"),
        "debezium": ("01010100", "10101010", "10000111"),
        "connect": ("00110010", "11001100", "10010101"),
    }.items()
    for digits in some
]
KINDS = """
[attributes]
plan = "category"
size = "number"
calls = { kind = "number", bins = [2, 5] }
spend = "histogram"
tags = "set"
at = "time"
note = { kind = "text", ngrams = 2 }
look = { kind = "vector", size = 3 }
"""
TRANSFORM = """
def prepare(event):
    return event | {"size": float(event["size"]) + 1} if "size" in event else event
"""
TYPES = dict.fromkeys(["id", "plan", "at", "note", "org"], "string")
TYPES |= dict.fromkeys(["size", "calls", "spend"], "double")
PROTO = f"""syntax = "proto3";
message Row {{
  {" ".join(f"{kind} {name} = {n};" for n, (name, kind) in enumerate(TYPES.items(), 3))}
  repeated string tags = 1; optional string y = 2; repeated double look = 20;
}}
message Source {{ string table = 1; }}
message Change {{ string op = 1; Row before = 2; Row after = 3; Source source = 4; }}
"""


def test_the_runs_hold_every_pair_of_switches():
    refused = {("calibrate", "trees"): {(False, True)}, ("tenants", "trees"): {(True, True)}}
    for names, (one, other) in zip(combinations(Switches._fields, 2), combinations(zip(*RUNS), 2)):
        assert set(zip(one, other)) == set(product(one, other)) - refused.get(names, set())


def configuration(run):
    lines = {
        'label = "y"': True,
        f"calibrate = {json.dumps(run.calibrate)}": True,
        "trees = true": run.trees,
        'model = "aode"': run.pairs,
        'half_life = "20d"\ntime = "at"': run.forgetting,
        f'input.envelope = "{run.envelope}"': run.envelope,
        'input.transform = "features:prepare"': run.transform,
        'output.format = "avro"': run.calibrate != run.transform,
        'tenant = "org"': run.tenants,
        'label_delay = "2d"' if run.forgetting else "label_delay = 5": run.delay,
        KINDS: True,
    }
    return "\n".join(line for line, is_on in lines.items() if is_on)


def rows(prefix, size, chance):
    for number in range(size):
        lean = chance.randrange(3)
        yield {
            "id": f"{prefix}{number}",
            "plan": chance.choice(["free", "pro", f"plan{lean}"]),
            "size": round(chance.gauss(lean, 1), 3),
            "calls": float(chance.randrange(4 + 2 * lean)),
            "spend": round(chance.lognormvariate(lean, 1), 2),
            "tags": chance.sample(["a", "b", "c", f"tag{lean}"], 2),
            "at": f"2025-03-{chance.randint(1, 28):02}T{chance.randrange(24):02}:00:00Z",
            "note": " ".join(chance.choices(["the", "late", f"word{lean}"], k=4)),
            "look": [round(chance.gauss(at == lean, 1), 3) for at in range(3)],
            "org": "small" if number % 10 == 9 else "large",
            "y": f"class{lean}",
        }


def writers(run, registry, folder):
    """A function for each codec, from a new row to what is sent."""
    serializers, message = Serializers(registry.url), compile_protos(folder, {"row.proto": PROTO})
    tags = {"type": "array", "items": "string"}
    avro = avro_record(
        "Row", **TYPES, tags=tags, look=tags | {"items": "double"}, y=["null", "string"]
    )
    proto, wrap = "Row", dict
    if run.envelope == "debezium":
        parts = {"before": ["null", avro], "after": ["null", "Row"]}
        source = avro_record("Source", table="string")
        avro, proto = avro_record("Change", op="string", **parts, source=source), "Change"

        def wrap(row):
            return {"op": "c", "before": None, "after": row, "source": {"table": "t"}}

    framed = [serializers.avro("a", avro), serializers.protobuf("p", message(proto))]
    framed.append(serializers.json_schema("j"))
    if run.envelope == "connect":  # only Connect's JSON converter wraps a record
        schema = {"type": "struct", "fields": [{"field": "id", "type": "string"}]}
        return [*framed, lambda row: {"schema": schema, "payload": row}]
    return [lambda row, write=write: write(wrap(row)) for write in (*framed, dict)]


@pytest.mark.parametrize("run", RUNS, ids=lambda run: "-".join(map(str, run)))
@pytest.mark.slow
def test_they_work_together_and_pass_verify(project, registry, run):
    chance, codecs = random.Random(RUNS.index(run)), writers(run, registry, project.folder)
    project.env["STREAM_NB_REGISTRY__URL"] = registry.url
    project.configure(configuration(run))
    project.write("features.py", TRANSFORM)
    sizes = {"h": 300 if run.trees else 60, "s": 60, "u": 20}  # Trees need 200 events.
    history, live, late = (list(rows(*part, chance)) for part in sizes.items())

    def encoded(events):
        return [codecs[number % len(codecs)](event) for number, event in enumerate(events)]

    project.run("seed", project.write("history.jsonl", "\n".join(map(json.dumps, history))))
    project.train(encoded(live))
    unlabelled = [row | {"y": None} for row in late]
    if run.serve:
        called = [codecs[-1](row) for row in unlabelled[:10]]
        answers = (
            Server(project, "serve", "--port").ready().request("/predict", "POST", json=called)
        )
        assert [answer["id"] for answer in answers.json()] == [row["id"] for row in late[:10]]
        eventually(lambda: len(project.kafka.read(project.topic("predictions"))) == 10)
    project.send("unlabeled", encoded(unlabelled[10 * run.serve :]))
    project.run("scorer", "--until-idle")
    assert len(project.kafka.read(project.topic("predictions"))) == len(late)

    labels = [{name: row[name] for name in ("id", "org", "y")} for row in late]
    project.send("labels", [labels[0] | {"y": "mistaken"}, *labels], partition=0)
    project.run("joiner", "--until-idle")
    taken_back = [*history[:4], *live[:4], *late[:4]]
    whose = ("--tenant", "large") if run.tenants else ()
    project.run("retract", *whose, "--yes", "--id", *(row["id"] for row in taken_back))
    project.train()
    assert not project.dead_letters()
    project.run("verify")

    project.run("model", "--export", "model.json")
    stored = json.loads((project.folder / "model.json").read_text())
    assert ("trees" in stored["weights"]["terms"]) == run.trees
    ours = [row for row in (*history, *live, *late) if row["org"] == "large" or not run.tenants]
    kept = Counter(row["y"] for row in ours if row not in taken_back)
    assert project.json("model", *whose)["classes"] == kept
    why = project.json("why", "u7", *whose)
    assert {"plan", "size", "calls", "spend", "tags", "at", "note", "look"} <= why[
        "evidence"
    ].keys()
    event = late[7] | {"tags": "|".join(late[7]["tags"])}
    given = [f"{name}={value}" for name, value in event.items() if name not in ("id", "org", "y")]
    exported = project.json("predict", *given, *whose, "--model", "model.json")
    assert exported["probabilities"] == pytest.approx(why["today"]["probabilities"])
