"""How predictions are written to their topic, and read from it, by the settings."""

import json
from collections.abc import Sequence

from stream_nb.formats.outputs import FRAMED_FORMATS, PredictionReader
from stream_nb.service.inputs import codec_for, registry_for
from stream_nb.service.settings import Settings


class PredictionWriter:
    def __init__(self, settings: Settings) -> None:
        self._registry, self._subject = (
            registry_for(settings),
            f"{settings.topic('predictions')}-value",
        )
        kind = FRAMED_FORMATS.get(settings.output.format)
        self._format = kind() if kind else None
        self._schema_id: int | None = None

    def register(self) -> int | None:
        """The id of the schema, if the format has one. Only the first call asks the registry."""
        if self._format and self._registry and self._schema_id is None:
            schema = json.dumps(self._format.schema())
            self._schema_id = self._registry.register(self._subject, schema, self._format.kind)
        return self._schema_id

    def values(self, predictions: Sequence[bytes]) -> Sequence[bytes]:
        """From their JSON."""
        if self._format and (schema_id := self.register()) is not None:
            return self._format.framed(predictions, schema_id)
        return predictions


def prediction_reader(settings: Settings) -> PredictionReader:
    return PredictionReader(codec_for(settings))
