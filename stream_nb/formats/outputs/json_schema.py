"""`json-schema`: the same JSON, behind the id of its schema."""

from typing import Any

from msgspec.json import schema_components

from stream_nb.formats.outputs.base import OutputFormat
from stream_nb.formats.predictions import Prediction


class JsonSchema(OutputFormat):
    kind = "JSON"

    def schema(self) -> dict[str, Any]:
        """In draft 7, which every registry knows."""
        _, parts = schema_components([Prediction], ref_template="#/definitions/{name}")
        root = parts.pop(Prediction.__name__)
        return {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": parts}

    def payload(self, prediction: bytes) -> bytes:
        return prediction
