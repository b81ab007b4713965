"""The interface of an output format that a Schema Registry knows, and JSON Schema as one."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from msgspec.json import schema_components

from stream_nb.formats.events.codecs.framed import frame
from stream_nb.formats.predictions.record import Prediction


class OutputFormat(ABC):
    kind: ClassVar[Literal["AVRO", "JSON"]]
    """The registry's name for the type of its schema."""

    @abstractmethod
    def schema(self) -> dict[str, Any]: ...

    @abstractmethod
    def payload(self, prediction: bytes) -> bytes:
        """Convert a prediction from JSON to this format."""

    def can_keep(self, registered: str) -> bool:
        """Whether a subject's latest schema should stay in use, in place of `schema()`."""
        return False

    def framed(self, predictions: Sequence[bytes], schema_id: int) -> list[bytes]:
        prefix = frame(schema_id)
        return [prefix + self.payload(prediction) for prediction in predictions]


class JsonSchema(OutputFormat):
    kind = "JSON"

    def schema(self) -> dict[str, Any]:
        """The schema of a prediction in draft 7, which every registry knows.

        Its objects are closed, since a registry lets only a closed object gain a field.
        """
        _, parts = schema_components([Prediction], ref_template="#/definitions/{name}")
        parts = {name: part | {"additionalProperties": False} for name, part in parts.items()}
        root = parts.pop(Prediction.__name__)
        return {"$schema": "http://json-schema.org/draft-07/schema#", **root, "definitions": parts}

    def can_keep(self, registered: str) -> bool:
        """Keep an open schema of predictions. It admits new fields, and cannot be closed."""
        try:
            schema = json.loads(registered)
            ours = (
                schema["title"] == Prediction.__name__ and "probabilities" in schema["properties"]
            )
        except (ValueError, LookupError, TypeError):
            return False
        return ours and schema.get("additionalProperties", True) is True

    def payload(self, prediction: bytes) -> bytes:
        return prediction
