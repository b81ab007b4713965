"""`avro`: one schema for all models, so the classes and attributes are keys of maps."""

from io import BytesIO
from typing import Any

from msgspec import json

from stream_nb.formats.predictions.framed import OutputFormat

_SCALAR = ["null", "boolean", "long", "double", "string"]
_VALUE = [*_SCALAR, {"type": "array", "items": _SCALAR}]


def _map(values: Any) -> dict[str, Any]:
    return {"type": "map", "values": values}


def _record(name: str, required: dict[str, Any], optional: dict[str, list[Any]]) -> dict[str, Any]:
    fields = [{"name": key, "type": kind} for key, kind in required.items()]
    fields += [
        {"name": k, "type": ["null", *kinds], "default": None} for k, kinds in optional.items()
    ]
    return {"type": "record", "name": name, "namespace": "stream_nb", "fields": fields}


_LOG_SCORES = _map(["null", "double"])
_MODEL = _record(
    "ModelVersion",
    {
        "id": "string",
        "alpha": "double",
        "events": "long",
        "offsets": {"type": "array", "items": "long"},
    },
    {
        "positive": ["boolean", "long", "string"],
        "threshold": ["double"],
        "weights": ["string"],
        "abstain_below": ["double"],
        "top": ["long"],
        "classes": ["long"],
        "pinned": ["string"],
        "class_map": ["long"],
        "erasures": [{"type": "array", "items": "long"}],
    },
)
_OPTIONAL: dict[str, list[Any]] = {
    "kept": [_map(_VALUE)],
    "scores": [_LOG_SCORES],
    "prior": [_LOG_SCORES],
    "evidence": [_map(_LOG_SCORES)],
    "weights": [_map("double")],
    "tenant": ["string"],
}
_PREDICTION = _record(
    "Prediction",
    {
        "id": _SCALAR,
        "prediction": ["null", "string"],
        "probabilities": _map("double"),
        "attributes": _map(_VALUE),
        "skipped": {"type": "array", "items": "string"},
        "time": "long",
        "model": _MODEL,
        "source": _record("Source", {"partition": "int", "offset": "long"}, {}),
    },
    _OPTIONAL,
)


class Avro(OutputFormat):
    kind = "AVRO"

    def __init__(self) -> None:
        import fastavro  # of an extra, which the registry's codec has asked for by now

        self._write, self._parsed = fastavro.schemaless_writer, fastavro.parse_schema(_PREDICTION)

    def schema(self) -> dict[str, Any]:
        return _PREDICTION

    def payload(self, prediction: bytes) -> bytes:
        fields = json.decode(prediction)
        fields["id"] = _scalar(fields["id"])
        for name in fields.keys() & {"attributes", "kept"}:
            fields[name] = {key: avro_value(raw) for key, raw in fields[name].items()}
        self._write(written := BytesIO(), self._parsed, fields)
        return written.getvalue()


def from_avro(fields: dict[str, Any]) -> dict[str, Any]:
    """A decoded prediction without the nulls that stand for absent fields."""
    present = {k: v for k, v in fields.items() if v is not None or k not in _OPTIONAL}
    if isinstance(model := present.get("model"), dict):
        present["model"] = {key: value for key, value in model.items() if value is not None}
    return present


def avro_value(raw: Any) -> Any:
    """A value as the Avro schema can hold it. One that it has no type for becomes JSON text.

    >>> avro_value([1, 2**64, {"a": 1}])
    [1, '18446744073709551616', '{"a":1}']
    """
    return list(map(_scalar, raw)) if isinstance(raw, list) else _scalar(raw)


def _scalar(raw: Any) -> Any:
    fits = -(2**63) <= raw < 2**63 if isinstance(raw, int) else not isinstance(raw, list | dict)
    return raw if fits else json.encode(raw).decode()
