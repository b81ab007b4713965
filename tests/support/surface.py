"""What is public, read off the code. `python -m tests.support.surface` pins what is new."""

import inspect
import json
from itertools import chain

import msgspec
from pydantic import BaseModel

import stream_nb
from consumers.cli.arguments import build_parser
from consumers.dashboard.api import create_app
from consumers.dashboard.live import Live
from consumers.runtime.metrics import GAUGES, LoopMetrics
from consumers.serve.metrics import ServeMetrics
from stream_nb.formats.events.headers import (
    PREPARED_HEADER,
    RETRACT_HEADER,
    ROW_HEADER,
    SENT_HEADER,
    TIME_HEADER,
)
from stream_nb.formats.predictions.record import Prediction
from stream_nb.service.configuration import Configuration, layer_settings
from tests.support import ROOT

PINNED = ROOT / "tests/fixtures/public-surface.txt"
_SUFFIXES = {"counter": "_total", "info": "_info"}
SCHEMAS = ROOT / "docs/schemas"


def schemas():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        "prediction": dialect | msgspec.json.schema(Prediction),
        "configuration": dialect | Configuration.model_json_schema(),
    }


def surface():
    """Lines of a kind, a name and perhaps details."""
    for name in stream_nb.__all__:
        yield f"python {name}"
        for member, value in vars(getattr(stream_nb, name)).items():
            if member == "__init__" or not member.startswith("_"):
                yield f"python {name}.{member}{_parameters(getattr(value, '__func__', value))}"
    for command, parser in build_parser()._subparsers._group_actions[0].choices.items():
        flags = [flag for action in parser._actions[1:] for flag in action.option_strings]
        yield " ".join(["command", command, *flags])
    for name, field in Configuration.model_fields.items():
        is_table = isinstance(field.default, BaseModel)
        keys = [f"{name}.{key}" for key in type(field.default).model_fields] if is_table else [name]
        yield from (f"setting {key}" for key in keys)
    live = Live(layer_settings({"label": "y", "attributes": {"x": "text"}}, {}, ""))
    yield from (f"route {path}" for path in create_app(live, None, ["*"]).openapi()["paths"])
    for metric in chain(*(m.registry.collect() for m in (LoopMetrics("", ""), ServeMetrics("")))):
        if (name := metric.name.removeprefix("stream_nb_")) != metric.name:
            yield f"metric {name}{_SUFFIXES.get(metric.type, '')}"
    yield from (f"metric {name}" for name in GAUGES)
    yield from (
        f"header {name}"
        for name in (RETRACT_HEADER, TIME_HEADER, PREPARED_HEADER, SENT_HEADER, ROW_HEADER)
    )
    yield from (f"prediction {name}" for name in Prediction.__struct_fields__)


def _parameters(member):
    if not inspect.isfunction(member):
        return ""
    given = list(inspect.signature(member).parameters.values())[1:]
    return f" {inspect.Signature([p.replace(annotation=p.empty) for p in given])}"


if __name__ == "__main__":
    pinned = PINNED.read_text().splitlines()
    PINNED.write_text("".join(f"{line}\n" for line in dict.fromkeys([*pinned, *surface()])))
    for name, schema in schemas().items():
        (SCHEMAS / f"{name}.json").write_text(json.dumps(schema, indent=1) + "\n")
